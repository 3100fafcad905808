package changes

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/untrusted"
)

// copiedFile lists what fill copied. It lasts only as long as the job, in place
// of the overlay that would know.
const copiedFile = "copied.json"

type copied struct {
	Path name  `json:"path"`
	Host state `json:"host"`
	Copy state `json:"copy"`
}

// fill adds to the layer all of the project that it has no entry for. What this
// user cannot read is left out, as are pipes, sockets and devices.
func (r *Run) fill() error {
	// On record first, so that a copy cut short is listed and can be discarded.
	if err := r.save(); err != nil {
		return err
	}
	entries, copies := r.byPath(), []copied{}
	err := walk(r.Project, ".", func(path name, file state) (bool, error) {
		from, to := path.in(r.Project), path.in(r.upper())
		if e, changed := entries[path]; changed {
			return e.Mode.isDir() && canList(from), nil
		}
		var err error
		switch {
		case file.Mode.isDir():
			err = os.Mkdir(to, 0o700)
		case hasContent(file.Mode):
			err = copyEntry(from, to, file.Mode, file.Mtime) // with its time, a warm build folder stays warm
		default:
			return false, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return false, nil
		}
		if err == nil {
			copies = append(copies, copied{path, file, lstat(to)})
		}
		return file.Mode.isDir() && canList(from), err
	})
	for _, c := range slices.Backward(copies) {
		if to := c.Path.in(r.upper()); c.Host.Mode.isDir() {
			err = cmp.Or(err, setMtime(to, c.Host.Mtime), syscall.Chmod(to, c.Host.Mode.perm()))
		}
	}
	if err != nil {
		return err
	}
	return store.WriteRecord(r.file(copiedFile), copies)
}

// copyEntry makes a new file or symlink.
func copyEntry(from, to string, m mode, mtime int64) error {
	if m.isLink() {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := untrusted.Open(untrusted.NoLinks, from) // a job may be at work there
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(copyContent(target, source), unix.Fchmod(int(target.Fd()), m.carried().perm()), target.Close(), setMtime(to, mtime))
}

// copyContent leaves the holes of a sparse file out, and shares blocks where the
// file system can: io.CopyN between two files is copy_file_range.
func copyContent(target, source *os.File) error {
	for end := int64(0); ; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // nothing but a hole is left
			size, err := source.Seek(0, io.SeekEnd)
			return cmp.Or(err, target.Truncate(size))
		} else if err != nil {
			return err
		}
		if end, err = source.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		for _, file := range []*os.File{source, target} {
			if _, err := file.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		if _, err := io.CopyN(target, source, end-start); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
}

func setMtime(path string, nanoseconds int64) error {
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(nanoseconds)}, unix.AT_SYMLINK_NOFOLLOW)
}
