package changes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/untrusted"
)

// CopyTree copies what is below from into the folder to, with modes and times, and
// follows no link. It leaves out what take refuses, and pipes, sockets and devices.
// It returns the paths that it could not read.
func CopyTree(from, to string, take func(path string) bool) (unread []string, err error) {
	var folders []copied
	var copies errgroup.Group
	var mu sync.Mutex
	copies.SetLimit(2 * runtime.GOMAXPROCS(0))
	settle := func(path name, err error) error {
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, fs.ErrPermission) {
			unread = append(unread, string(path))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	// Each folder's files go to one goroutine: files made side by side in one folder wait for each other.
	for queue := []name{"."}; len(queue) > 0 && err == nil; queue = queue[1:] {
		children, listErr := os.ReadDir(queue[0].in(from))
		err = settle(queue[0], listErr)
		var files []fs.DirEntry
		for _, child := range children {
			switch path := queue[0].child(child.Name()); {
			case !take(string(path)):
			case child.IsDir():
				queue, folders = append(queue, path), append(folders, copied{Path: path, Host: lstat(path.in(from))})
				err = cmp.Or(err, os.Mkdir(path.in(to), 0o700))
			default:
				files = append(files, child)
			}
		}
		if dir := queue[0]; len(files) > 0 {
			copies.Go(func() error {
				return copyFiles(dir.in(from), dir.in(to), files, func(base string, err error) error { return settle(dir.child(base), err) })
			})
		}
	}
	err = cmp.Or(copies.Wait(), err)
	for _, c := range slices.Backward(folders) {
		err = cmp.Or(err, setMtime(c.Path.in(to), c.Host.Mtime), syscall.Chmod(c.Path.in(to), c.Host.Mode.perm()|0o700))
	}
	return unread, err
}

// copyFiles copies some entries of one folder, and lets settle judge each error.
func copyFiles(from, to string, files []fs.DirEntry, settle func(base string, err error) error) error {
	source, err := untrusted.NoLinks(from, unix.O_PATH|unix.O_DIRECTORY, 0) // a job may be at work there
	if err != nil {
		return settle(".", err)
	}
	defer source.Close()
	target, err := untrusted.NoFollow(to, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	buffer := make([]byte, smallFile)
	for _, entry := range files {
		base := entry.Name()
		if entry.Type().IsRegular() && copySmall(int(source.Fd()), int(target.Fd()), base, buffer) {
			continue
		}
		if file := lstat(from + "/" + base); hasContent(file.Mode) {
			if err := settle(base, copyEntry(from+"/"+base, to+"/"+base, file.Mode, file.Mtime)); err != nil {
				return err
			}
		}
	}
	return nil
}

const smallFile = 32 << 10

// copySmall is copyEntry in a third of the calls, for most of a checkout's files. If
// it reports false, it has left nothing behind.
func copySmall(from, to int, base string, buffer []byte) bool {
	source, err := unix.Openat(from, base, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(source)
	var original, made unix.Stat_t
	if unix.Fstat(source, &original) != nil || original.Mode&unix.S_IFMT != unix.S_IFREG || original.Size >= smallFile {
		return false
	}
	size, err := unix.Read(source, buffer)
	if err != nil || int64(size) != original.Size {
		return false
	}
	perm := mode(original.Mode).carried().perm()
	target, err := unix.Openat(to, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, perm)
	if err != nil {
		return false
	}
	written, err := unix.Write(target, buffer[:size])
	if unix.Fstat(target, &made) != nil || mode(made.Mode).perm() != perm { // by the umask
		err = cmp.Or(err, unix.Fchmod(target, perm))
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, original.Mtim}
	if cmp.Or(err, unix.Close(target), unix.UtimesNanoAt(to, base, times, unix.AT_SYMLINK_NOFOLLOW)) != nil || written != size {
		_ = unix.Unlinkat(to, base, 0) // copyEntry meets the same error
		return false
	}
	return true
}
