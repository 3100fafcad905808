package work

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// Workspace is the Tree of a session: its clones, and what lies beside them.
type Workspace struct {
	dirs   store.Dirs
	record store.Session
	at     []store.Checkpoint // nil: as it is now
}

// Of returns a session's workspace. Of a damaged record, the name will do.
func Of(dirs store.Dirs, record store.Session) Workspace {
	for _, folder := range ownFolders(record) {
		dirs.Data = filepath.Join(folder, "..", "..", "..") // data-dir may have changed since
	}
	return Workspace{dirs: dirs, record: record}
}

// ownFolders are those that go with the session, in its folder of the area Work.
func ownFolders(record store.Session) (paths []string) {
	for _, folder := range []store.Folder{record.Workspace, record.AgentState} {
		if folder.Volume == "" && folder.Path != "" {
			paths = append(paths, folder.Path)
		}
	}
	return paths
}

// Name is the session's.
func (w Workspace) Name() string { return w.record.Name }

// Folder is where the session's own files are.
func (w Workspace) Folder() string { return w.dirs.Work().Path(w.record.Name) }

// Make makes the session's own folders. A new session does not take over what one
// of the same name left when its record was lost.
func (w Workspace) Make() error {
	if _, err := w.dirs.Session(w.record.Name).Read(); err != nil && w.dirs.Work().Owns(w.record.Name) && store.HoldsFiles(w.Folder()) {
		return text.Hint(fmt.Errorf("%s holds the files of a session whose record is gone", text.Path(w.Folder())),
			"move or remove them, or pick another --name")
	}
	for _, folder := range ownFolders(w.record) {
		if err := w.dirs.Work().Make(w.record.Name); err != nil {
			return err
		}
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (w Workspace) checkout(index int) workspace.Checkout {
	clone := w.record.Clones[index]
	c := workspace.Checkout{
		Clone: clone, Dirs: w.dirs, Path: filepath.Join(w.record.Workspace.Path, clone.Dir),
		History: filepath.Join(w.Folder(), "history", fmt.Sprint(index)),
	}
	if index < len(w.at) {
		c.At = &w.at[index]
	}
	return c
}

func (w Workspace) checkouts() (ready []workspace.Checkout) {
	for i, clone := range w.record.Clones {
		if clone.Ready {
			ready = append(ready, w.checkout(i))
		}
	}
	return ready
}

// shown starts a path with its clone's name if there are several.
func (w Workspace) shown(clone store.Clone, path string) string {
	if len(w.record.Clones) > 1 {
		return clone.Dir + "/" + path
	}
	return path
}

func (w Workspace) survey(ctx context.Context, clone workspace.Checkout) (workspace.Survey, error) {
	survey, err := clone.Survey(ctx)
	if err == nil && clone.Here {
		survey.Ignored = w.writtenSinceStart(survey.Ignored)
	}
	return survey, err
}

// Diff starts each path with its clone's name if there are several.
func (w Workspace) Diff(ctx context.Context, options DiffOptions, out io.Writer) (notes []string, err error) {
	if w.record.Workspace.Path == "" {
		return nil, w.damaged()
	}
	if options.Ignored && w.isHere() {
		return nil, errors.New("--ignored cannot tell what an agent wrote from what the checkout had, with --here")
	}
	if w, err = w.At(options.Step); err != nil {
		return nil, err
	}
	if len(w.record.Clones) == 0 {
		return []string{fmt.Sprintf("%s has no clone; its files are in %s", w.record.Name, text.Path(w.record.Workspace.Path))}, nil
	}
	for _, clone := range w.checkouts() {
		asked := workspace.DiffOptions{Stat: options.Stat, Ignored: options.Ignored}
		if len(w.record.Clones) > 1 {
			asked.Prefix = clone.Dir
		}
		more, err := clone.Diff(ctx, asked, out)
		if notes = append(notes, more...); err != nil {
			return notes, err
		}
	}
	return notes, nil
}

func (w Workspace) damaged() error {
	return fmt.Errorf("its record is damaged, and its files are in %s", text.Path(w.Folder()))
}

// Fingerprint tells one state of the clones from another. It is empty if they hold
// nothing for a person to look at, as one that cannot be read does.
func (w Workspace) Fingerprint(ctx context.Context) (state string) {
	for _, clone := range w.checkouts() {
		survey, err := w.survey(ctx, clone)
		if survey.Tree == "" && (err != nil || len(survey.Unsaved)+len(survey.Ignored) > 0) {
			survey.Tree = "other"
		}
		state += survey.Tree
	}
	return state
}

// Unsaved counts what lies beside the clones too, since no handoff takes that. A
// volume stays, so it has nothing to lose.
func (w Workspace) Unsaved(ctx context.Context) (unsaved Unsaved, err error) {
	folder := w.record.Workspace
	if folder.Path == "" {
		return unsaved, w.damaged()
	}
	entries, err := os.ReadDir(folder.Path)
	if _, noDisk := os.Stat(w.dirs.Work().Dir); folder.Volume != "" || errors.Is(err, fs.ErrNotExist) && noDisk == nil {
		return unsaved, nil
	}
	if err != nil {
		return unsaved, err
	}
	for _, clone := range w.checkouts() {
		survey, err := w.survey(ctx, clone)
		if err != nil {
			return unsaved, err
		}
		unsaved.Work = append(unsaved.Work, survey.Unsaved...)
		for _, path := range survey.Ignored {
			unsaved.Ignored = append(unsaved.Ignored, w.shown(clone.Clone, path))
		}
	}
	for _, entry := range entries {
		if !slices.ContainsFunc(w.record.Clones, func(clone store.Clone) bool { return clone.Dir == entry.Name() || clone.Dir == "." }) {
			unsaved.Work = append(unsaved.Work, filepath.Join(folder.Dest, entry.Name()))
		}
	}
	return unsaved, nil
}

// Remove takes the session's own folders and its caches, but no volume, and no
// folder that is not known to be ours.
func (w Workspace) Remove() error {
	if folder := w.record.Workspace; folder.Volume == "" && folder.Path != "" {
		cache.Forget(w.dirs, folder.Path) // a hook's, if the clone failed
		cache.Forget(w.dirs, w.project())
	}
	area := w.dirs.Work()
	if area.Owns(w.record.Name) {
		if err := area.Remove(w.record.Name); err != nil {
			return err
		}
	}
	_ = area.Sweep() // clean tells of what stays
	return nil
}
