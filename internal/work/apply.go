package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
	"sylph-sbx/overlay"
)

// appliedFile is a file that an earlier apply has written to the checkout.
type appliedFile struct {
	Path []byte            `json:"path"` // it need not be UTF-8
	Base workspace.Version `json:"base"`
	Now  workspace.Version `json:"now"`
}

// Apply writes the files of Diff, and no others, into the checkout that the session
// views. A file that an earlier apply has written is the user's until the agent
// changes it again.
func (w Workspace) Apply(ctx context.Context, paths []string, notice func(string)) (applied changes.Applied, err error) {
	const handoff = "sylph-sbx handoff %s makes a branch of its work, which git can merge"
	if !w.isHere() {
		return applied, text.Hint(fmt.Errorf("%s was not spawned with --here", w.record.Name), handoff, w.record.Name)
	}
	clone, record := w.checkout(0), filepath.Join(w.Folder(), "applied.json")
	commit, list, err := clone.Changes(ctx, notice)
	if err != nil {
		return applied, err
	}
	earlier, err := store.ReadRecord[[]appliedFile](record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return applied, err
	}
	files, wanted, whole := map[string]appliedFile{}, map[string]workspace.Version{}, true
	for _, file := range earlier {
		files[string(file.Path)], wanted[string(file.Path)] = file, file.Base
	}
	for _, change := range list {
		if change.IsSubmodule() {
			whole = false
			notice("not applied: the repository in " + text.Path(change.Path))
			continue
		}
		if _, known := files[change.Path]; !known {
			files[change.Path] = appliedFile{[]byte(change.Path), change.Old, change.Old}
		}
		wanted[change.Path] = change.New
	}
	expected := map[string]workspace.Version{}
	for path, file := range files {
		if file.Now != wanted[path] {
			expected[path] = file.Now
		}
	}
	due := slices.Sorted(maps.Keys(expected))
	for _, path := range paths {
		if !slices.ContainsFunc(due, func(file string) bool { return overlay.Within(path, filepath.Join(clone.Source, file)) }) {
			return applied, fmt.Errorf("%s has nothing to apply at %s; it has: %s", w.record.Name, text.Path(path), cmp.Or(Some(due), "nothing"))
		}
	}
	applied, done, err := changes.Files{
		Name: w.record.Name, From: clone.Path, Project: clone.Source, Paths: due,
		AreOriginal: func() (map[string]bool, error) { return clone.SourceHas(ctx, expected) },
	}.Apply(paths, notice)
	for _, path := range done {
		files[path] = appliedFile{[]byte(path), files[path].Base, wanted[path]}
	}
	// A full disk refuses these records, and the files are in place all the same.
	_ = store.WriteRecord(record, slices.Collect(maps.Values(files)))
	if err != nil {
		return applied, text.Hint(err, handoff, w.record.Name)
	}
	if whole && len(done) == len(expected) && commit != "" {
		clone.Applied = commit
		_ = w.save(0, clone.Clone)
	}
	return applied, nil
}
