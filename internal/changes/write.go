package changes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// partialName is where a file is written before it takes its place. It is fixed,
// so that an apply that is run again reuses what one cut short has left.
const partialName = ".sylph-sbx-apply"

// writer changes the project, and through os.Root nothing outside it.
type writer struct {
	root  *os.Root
	upper string
}

// write makes the project match entries that check has passed. Every step can be
// repeated, and a file is replaced whole or not at all.
func (r *Run) write(entries []entry) error {
	root, err := os.OpenRoot(r.Project)
	if err != nil {
		return err
	}
	defer root.Close()
	w := writer{root, r.upper()}
	for _, step := range []func([]entry) error{w.openFolders, w.remove, w.makeFolders, w.putFiles, w.closeFolders} {
		if err := step(entries); err != nil {
			return err
		}
	}
	// The layer may be the only other copy, and it goes next.
	top, err := root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	return unix.Syncfs(int(top.Fd()))
}

// hostMode is 0 below a symlink, which must be a file that the run replaces.
func (w writer) hostMode(path name) mode { return newHostTree(w.root.Name()).lstat(path).Mode }

func (w writer) chmod(path name, m mode) error {
	perm := fs.FileMode(m) & fs.ModePerm
	if m&unix.S_ISGID != 0 {
		perm |= fs.ModeSetgid
	}
	if m&unix.S_ISVTX != 0 {
		perm |= fs.ModeSticky
	}
	return w.root.Chmod(string(path), perm)
}

// openFolders makes read-only folders writable until closeFolders.
func (w writer) openFolders(entries []entry) error {
	for _, e := range entries {
		if !e.Host.Mode.isDir() && !e.Mode.isDir() {
			continue
		}
		if now := w.hostMode(e.Path); now.isDir() && now&0o700 != 0o700 {
			if err := w.chmod(e.Path, now|0o700); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove takes away what was deleted, or what a rename cannot replace.
func (w writer) remove(entries []entry) error {
	for _, e := range slices.Backward(entries) {
		if e.Host.Mode == 0 {
			continue
		}
		if now := w.hostMode(e.Path); now != 0 && (e.Mode == 0 || now.isDir() != e.Mode.isDir()) {
			if err := w.root.Remove(string(e.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w writer) makeFolders(entries []entry) error {
	for _, e := range entries {
		if e.Mode.isDir() && !w.hostMode(e.Path).isDir() {
			if err := w.root.Mkdir(string(e.Path), 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}

// putFiles gives files new modification times, so that a build sees them as
// changed, but in the job's order, so that what the job built stays up to date.
func (w writer) putFiles(entries []entry) error {
	written := map[name]int64{}
	files := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.Mode == 0 || e.Mode.isDir() })
	for _, e := range files {
		written[e.Path] = lstat(e.Path.in(w.upper)).Mtime
	}
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(written[a.Path], written[b.Path]) })
	mtime := time.Now()
	for i, e := range files {
		if i > 0 && written[e.Path] > written[files[i-1].Path] {
			mtime = mtime.Add(time.Nanosecond)
		}
		partial := string(e.Path.parent().child(partialName))
		if err := w.root.Remove(partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := w.put(e, partial, mtime); err != nil {
			return errors.Join(err, w.root.RemoveAll(partial))
		}
		if err := w.root.Rename(partial, string(e.Path)); err != nil {
			return err
		}
	}
	return nil
}

func (w writer) put(e entry, path string, mtime time.Time) error {
	if e.Mode.isLink() {
		target, err := os.Readlink(e.Path.in(w.upper))
		if err != nil {
			return err
		}
		return w.root.Symlink(target, path)
	}
	source, err := openFile(e.Path.in(w.upper))
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := w.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(copyContent(target, source, e.Mode), target.Close(), w.root.Chtimes(path, time.Time{}, mtime))
}

// closeFolders sets the modes of folders, but keeps one that only the host has changed.
func (w writer) closeFolders(entries []entry) error {
	for _, e := range slices.Backward(entries) {
		if !e.Mode.isDir() {
			continue
		}
		if now := w.hostMode(e.Path); now != e.Mode && (!e.isPassage() || now == e.Mode|0o700) {
			if err := w.chmod(e.Path, e.Mode); err != nil {
				return err
			}
		}
	}
	return nil
}
