package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// namesInMessage is how many paths a message lists.
const namesInMessage = 50

// Applied is what Apply did.
type Applied struct {
	Summary  Summary
	Left     Summary  // what the run still holds
	Warnings []string // as lines for the user
}

// Apply brings the changes at or below the absolute paths into the project, or
// all changes if there is no path. It writes nothing if the host has changed any
// of the same files, and passes over one that the host changes meanwhile. If it
// is cut short, it can be called again. The run is removed once nothing is left in it.
func (r *Run) Apply(paths []string, notice func(string)) (Applied, error) {
	chosen, err := r.choose(paths)
	if err != nil {
		return Applied{}, err
	}
	w, err := r.lockProject(notice)
	if err != nil {
		return Applied{}, err
	}
	defer w.top.Close()
	survey := gitdir.Survey(r.Project)
	if err := cmp.Or(survey.Err(), w.clearLeftovers()); err != nil {
		return Applied{}, err
	}
	allowed, withheld := r.withhold(chosen, survey)
	pending, err := w.check(allowed)
	if err != nil {
		return Applied{}, err
	}
	r.Applying = true
	if err := r.save(); err != nil && !store.IsFull(err) {
		return Applied{}, err
	}
	w.announceDeletions(pending, notice)
	if err := w.write(pending); err != nil {
		return Applied{}, text.Hint(fmt.Errorf("the run %s is partly applied: %w", r.Name, err),
			"mend that, then run the same command again to finish")
	}
	allowed = slices.DeleteFunc(allowed, func(e entry) bool { return w.conflicts[e.Path] })
	applied := Applied{Summary: summarize(allowed), Warnings: survey.Warnings()}
	if len(withheld) > 0 {
		applied.Warnings = append(applied.Warnings,
			"warning: not applied, as they tell git what to run: "+text.Some(withheld, namesInMessage, text.Path, ", "),
			"hint: to take them all the same, copy them from "+text.Path(r.upper()))
	}
	err = r.forget(allowed)
	applied.Left = summarize(r.Entries)
	if len(w.conflicts) > 0 {
		err = errors.Join(err, w.conflict("the rest was applied, but meanwhile the host has changed, or has open for writing"))
	}
	return applied, err
}

// lockProject makes applies to one project take turns.
func (r *Run) lockProject(notice func(string)) (*writer, error) {
	path, _ := filepath.EvalSymlinks(r.Project)
	top, err := filelock.Try(path, filelock.Exclusive, time.Second)
	if errors.Is(err, filelock.ErrBusy) {
		notice("waiting for another apply, or another holder of a lock on " + text.Path(r.Project))
		top, err = filelock.Wait(context.Background(), path, filelock.Exclusive)
	}
	if err != nil { // where folders take no lock, each file is still safe by itself
		top, err = os.Open(path)
	}
	if err != nil || !lstat(path).Mode.isDir() {
		top.Close()
		return nil, fmt.Errorf("the project %s is gone; the run's files are in %s", text.Path(r.Project), text.Path(r.upper()))
	}
	return &writer{Run: r, top: top, expected: map[name]state{}, isTwin: r.twins(), conflicts: map[name]bool{}}, nil
}

// twins returns the files of the host that are hard links of one another.
func (r *Run) twins() map[name]bool {
	first, isTwin := map[uint64]name{}, map[name]bool{}
	for _, e := range r.Entries {
		if other, seen := first[e.Host.Inode]; seen && e.Host.Mode.isFile() {
			isTwin[other], isTwin[e.Path] = true, true
		}
		first[e.Host.Inode] = e.Path
	}
	return isTwin
}

func (w *writer) announceDeletions(entries []entry, notice func(string)) {
	var deleted []name
	for _, e := range entries {
		if e.deletesFile() && w.removes(e) {
			deleted = append(deleted, e.Path)
		}
	}
	if len(deleted) > 0 {
		notice("deleting:" + w.nameDeletions(deleted))
	}
}

// choose returns the entries at or below the paths, and the folders above them.
func (r *Run) choose(paths []string) ([]entry, error) {
	if len(paths) == 0 {
		return r.Entries, nil
	}
	chosen := map[name]entry{}
	for _, path := range paths {
		matched := false
		for _, e := range r.Entries {
			if overlay.Within(path, e.Path.in(r.Project)) {
				chosen[e.Path], matched = e, true
			}
		}
		if !matched || !overlay.Within(r.Project, path) {
			return nil, text.Hint(fmt.Errorf("the run %s has no change at %s", r.Name, text.Path(path)),
				"see what it has with sylph-sbx diff --stat --ignored %s", r.Name)
		}
	}
	// A folder that the job removed stays unless it was chosen, as it may hold more.
	all := r.byPath()
	return slices.DeleteFunc(withAncestors(maps.Clone(chosen), all), func(e entry) bool {
		_, asked := chosen[e.Path]
		return !asked && !e.Mode.isDir()
	}), nil
}

// withhold takes out the changes to git's config and hooks, and those that would
// replace a folder on the way to them.
func (r *Run) withhold(entries []entry, survey *gitdir.Project) (allowed []entry, withheld []string) {
	controls, onTheWay := survey.Controls()
	held := map[name]bool{}
	for _, e := range entries {
		path, addsFolder := e.Path.in(r.Project), e.Mode.isDir() && (e.Host.Mode == 0 || e.isPassage())
		switch {
		case held[e.Path.parent()]:
			held[e.Path] = true
		case addsFolder:
			allowed = append(allowed, e)
		case controls(path), onTheWay(path) && (e.Mode.isLink() || e.Host.Mode.isLink()),
			e.Mode != 0 && gitdir.Plants(string(e.Path), e.Path.in(r.upper())):
			held[e.Path], withheld = true, append(withheld, string(e.Path))
		default:
			allowed = append(allowed, e)
		}
	}
	// A folder cannot go while it holds one of them.
	stays := map[name]bool{}
	for path := range held {
		for dir := range path.ancestors() {
			stays[dir] = true
		}
	}
	return slices.DeleteFunc(allowed, func(e entry) bool { return stays[e.Path] && !e.Mode.isDir() }), withheld
}

// check returns the entries that the host does not have yet, with every folder,
// or an error that names the conflicts.
func (w *writer) check(entries []entry) (pending []entry, err error) {
	host, known := newHostTree(w.Project), w.byPath()
	for _, e := range entries {
		now := host.lstat(e.Path)
		changed := w.hostChanged(e, now, w.Applying && w.isTwin[e.Path])
		changed = changed || now.Mode.isFile() && isOpenForWriting(e.Path.in(w.Project))
		if e.Touched && changed || !e.Touched && !e.Mode.isDir() && host.has(e, w.upper()) {
			continue
		}
		pending, w.expected[e.Path] = append(pending, e), now
		if changed {
			w.conflicts[e.Path] = true
		}
		if now.Mode.isDir() && !e.Mode.isDir() {
			children, _ := os.ReadDir(e.Path.in(w.Project))
			for _, child := range children {
				if path := e.Path.child(child.Name()); known[path].Path == "" {
					w.conflicts[path] = true
				}
			}
		}
	}
	if len(w.conflicts) > 0 {
		err = text.Hint(w.conflict("nothing was applied: the host has changed, or has open for writing"),
			"apply the others by name (sylph-sbx apply %s PATH...), or run the job again", w.Name)
	}
	return pending, err
}

func (w *writer) conflict(what string) error {
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(w.conflicts)) {
		paths = append(paths, string(path))
	}
	return text.Hint(fmt.Errorf("%s, what the run %s changed too:\n  %s", what, w.Name, text.Some(paths, namesInMessage, text.Path, "\n  ")),
		"the job's files are in %s", text.Path(w.upper()))
}

// hostChanged reports whether now is not the file that the job started from.
// Replacing a file changes the ctime of its other hard links.
func (r *Run) hostChanged(e entry, now state, anyCtime bool) bool {
	switch {
	case now.Mode.isDir():
		return !e.Host.Mode.isDir() && !e.Mode.isDir()
	case e.Staged != "" && now != e.Host && now.Mode.isFile():
		return e.Staged != gitdir.Survey(r.Project).IndexDigest(e.Path.in(r.Project))
	case now.Mode == 0 && e.Host.Mode != 0 && e.Host.Mode.isDir() != e.Mode.isDir():
		return false // the job removed it too, to put a folder in a file's place or the reverse
	case anyCtime:
		now.Ctime = e.Host.Ctime
	}
	return e.Raced || now != e.Host
}

// forget drops applied entries from the run, and the run with its last one.
func (r *Run) forget(applied []entry) error {
	all, left, host := r.byPath(), r.byPath(), newHostTree(r.Project)
	for _, e := range applied {
		delete(left, e.Path)
		e.Host, e.Raced = host.lstat(e.Path), false
		all[e.Path] = e
	}
	maps.DeleteFunc(left, func(_ name, e entry) bool { return e.isPassage() })
	r.Entries, r.Applying = withAncestors(left, all), false
	if r.foreign != "" {
		return nil
	}
	if !slices.ContainsFunc(r.Entries, entry.isChange) {
		return r.remove()
	}
	return r.keep()
}
