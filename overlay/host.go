package overlay

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Files is as much of a file system as a view depends on. Its methods take
// absolute paths, and act as those of package os do.
type Files interface {
	Lstat(path string) (fs.FileInfo, error)
	Readlink(path string) (string, error)
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Host is a machine to compose a view for.
type Host struct{ Files }

// Local is this machine's file system.
type Local struct{}

// Lstat is os.Lstat.
func (Local) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }

// Readlink is os.Readlink with a bare errno. Most paths are no links, and a start asks of hundreds.
func (Local) Readlink(path string) (string, error) {
	var target [syscall.PathMax]byte
	n, err := syscall.Readlink(path, target[:])
	return string(target[:max(n, 0)]), err
}

// ReadDir is os.ReadDir.
func (Local) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Compose is Host.Compose for this machine.
func Compose(mounts []Mount, untrusted ...string) (*View, error) {
	return Host{Local{}}.Compose(mounts, untrusted...)
}

// Resolve is Host.Resolve for this machine.
func Resolve(path string, untrusted ...string) (string, error) {
	return Host{Local{}}.Resolve(path, untrusted...)
}

// Links is Host.Links for this machine.
func Links(path string) (resolved string, places []string, err error) {
	return Host{Local{}}.Links(path)
}

func (h Host) link(path string) string {
	target, _ := h.Readlink(path)
	return target
}

func (h Host) exists(path string) bool {
	_, err := h.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
