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
		var files []name
		for _, child := range children {
			switch path := queue[0].child(child.Name()); {
			case !take(string(path)):
			case child.IsDir():
				queue, folders = append(queue, path), append(folders, copied{Path: path, Host: lstat(path.in(from))})
				err = cmp.Or(err, os.Mkdir(path.in(to), 0o700))
			default:
				files = append(files, path)
			}
		}
		copies.Go(func() (err error) {
			for _, path := range files {
				if file := lstat(path.in(from)); hasContent(file.Mode) && err == nil {
					err = settle(path, copyEntry(path.in(from), path.in(to), file.Mode, file.Mtime))
				}
			}
			return err
		})
	}
	err = cmp.Or(copies.Wait(), err)
	for _, c := range slices.Backward(folders) {
		err = cmp.Or(err, setMtime(c.Path.in(to), c.Host.Mtime), syscall.Chmod(c.Path.in(to), c.Host.Mode.perm()|0o700))
	}
	return unread, err
}
