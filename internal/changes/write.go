package changes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// writer changes the project, and nothing outside it. Every step can be repeated.
type writer struct {
	*Run
	top *os.File // the project, locked, at a path with no symlink
	// expected has the host's files as they were checked.
	expected map[name]state
	// isTwin has those that are hard links of one another.
	isTwin map[name]bool
	// conflicts are the paths that the host has changed since.
	conflicts map[name]bool
}

// at does one step for an entry. A conflict stops that entry and those below it.
func (w *writer) at(e entry, step func(*place) error) error {
	if w.conflicts[e.Path] || w.conflicts[e.Path.parent()] {
		w.conflicts[e.Path] = true
		return nil
	}
	p, err := w.openPlace(w.top.Name(), e)
	if err = conflictIfGone(err); err == nil {
		defer p.folder.Close()
		err = step(p)
	}
	if errors.Is(err, errHostChanged) {
		w.conflicts[e.Path] = true
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", text.Path(string(e.Path)), cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// clearLeftovers finishes what an apply that was killed has begun.
func (w *writer) clearLeftovers() error {
	host, seen := newHostTree(w.Project), map[name]bool{}
	for _, e := range w.Entries {
		dir := e.Path.parent()
		hasPartial := !seen[dir] && host.lstat(dir.child(string(w.spareName("")))).Mode != 0
		if seen[dir] = true; !hasPartial && host.lstat(dir.child(string(w.spareName(e.Path)))).Mode == 0 {
			continue
		}
		err := w.at(e, func(p *place) error { return cmp.Or(os.RemoveAll(p.partial), p.judgeAside(e.Host)) })
		if err != nil {
			return err
		}
	}
	clear(w.conflicts) // check finds them again
	return nil
}

// write makes the project match entries that check has passed.
func (w *writer) write(entries []entry) error {
	for _, step := range []func([]entry) error{w.openFolders, w.remove, w.makeFolders, w.putFiles, w.closeFolders} {
		if err := step(entries); err != nil {
			return err
		}
	}
	// The layer may be the only other copy, and it goes next.
	return unix.Syncfs(int(w.top.Fd()))
}

// setFolderMode calls choose with the mode of the folder at path, if there is one.
func (w *writer) setFolderMode(path name, choose func(now mode) mode) error {
	folder, err := untrusted.NoLinks(path.in(w.top.Name()), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil // the steps that need it tell
	}
	defer folder.Close()
	through := fmt.Sprintf("/proc/self/fd/%d", folder.Fd())
	var stat unix.Stat_t
	if err = unix.Stat(through, &stat); err == nil && choose(mode(stat.Mode)) != mode(stat.Mode) {
		err = unix.Chmod(through, choose(mode(stat.Mode)).perm())
	}
	if err != nil {
		return fmt.Errorf("cannot set the mode of %s: %w", text.Path(string(path)), err)
	}
	return nil
}

// openFolders makes read-only folders writable until closeFolders.
func (w *writer) openFolders(entries []entry) error {
	for _, e := range entries {
		if e.Host.Mode.isDir() || e.Mode.isDir() {
			if err := w.setFolderMode(e.Path, func(now mode) mode { return now | 0o700 }); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove takes away what was deleted, or what a rename cannot replace.
func (w *writer) remove(entries []entry) error {
	for _, e := range slices.Backward(entries) {
		if w.removes(e) {
			if err := w.at(e, func(p *place) error { return p.delete(w.current(p)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) removes(e entry) bool {
	now := w.expected[e.Path].Mode
	return now != 0 && (e.Mode == 0 || now.isDir() != e.Mode.isDir())
}

// current is the state that the host's file must have. Replacing one of its hard
// links has changed its ctime.
func (w *writer) current(p *place) state {
	expected := w.expected[p.Path]
	if w.removes(p.entry) && lstat(p.target).Mode == 0 {
		return state{}
	}
	if w.isTwin[p.Path] {
		expected.Ctime = lstat(p.target).Ctime
	}
	return expected
}

func (w *writer) makeFolders(entries []entry) error {
	for _, e := range entries {
		if !e.Mode.isDir() || w.expected[e.Path].Mode.isDir() {
			continue
		}
		err := w.at(e, func(p *place) error {
			err := os.Mkdir(p.target, 0o700)
			if errors.Is(err, fs.ErrExist) && !lstat(p.target).Mode.isDir() {
				return errHostChanged
			} else if errors.Is(err, fs.ErrExist) {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// putFiles gives files new modification times, so that a build sees them as
// changed, but in the job's order, so that what the job built stays up to date.
func (w *writer) putFiles(entries []entry) error {
	written := map[name]int64{}
	files := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.Mode == 0 || e.Mode.isDir() })
	for _, e := range files {
		written[e.Path] = lstat(e.Path.in(w.upper())).Mtime
	}
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(written[a.Path], written[b.Path]) })
	mtime := time.Now().UnixNano()
	upper, _ := filepath.EvalSymlinks(w.upper())
	for i, e := range files {
		if i > 0 && written[e.Path] > written[files[i-1].Path] {
			mtime++
		}
		err := w.at(e, func(p *place) error {
			err := copyEntry(e.Path.in(cmp.Or(upper, w.upper())), p.partial, e.Mode, mtime)
			if err == nil {
				err = p.replace(w.current(p))
			}
			if err != nil {
				_ = os.Remove(p.partial) // else the next apply does
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// closeFolders sets the modes of folders, but keeps one that only the host has changed.
func (w *writer) closeFolders(entries []entry) error {
	for _, e := range slices.Backward(entries) {
		if !e.Mode.isDir() {
			continue
		}
		err := w.setFolderMode(e.Path, func(now mode) mode {
			if e.isPassage() && now != e.Mode|0o700 {
				return now
			}
			return e.Mode
		})
		if err != nil {
			return err
		}
	}
	return nil
}
