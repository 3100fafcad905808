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
		case file.Mode.isLink():
			err = copyLink(from, to)
		case file.Mode.isFile():
			err = copyFile(from, to, file)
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

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

// copyFile keeps the modification time, so that a warm build folder stays warm.
func copyFile(from, to string, file state) error {
	source, err := openFile(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(copyContent(target, source, file.Mode), target.Close(), setMtime(to, file.Mtime))
}

// copyContent shares the blocks where the file system can: io.Copy between two
// files is copy_file_range.
func copyContent(target, source *os.File, m mode) error {
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	return unix.Fchmod(int(target.Fd()), m.carried().perm())
}

func setMtime(path string, nanoseconds int64) error {
	return unix.UtimesNano(path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(nanoseconds)})
}
