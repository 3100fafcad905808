package work

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
)

// maxWatched leaves most of the user's inotify watches to editors.
const maxWatched = 4096

// An envWatch hides the .env* files that the host gets below a view's overlays. An
// overlay cannot filter names, so each is deleted in the sandbox as soon as it is made.
type envWatch struct {
	Workspace
	open    func(path string) (*os.File, error)
	since   int64
	events  int // the descriptor
	folders map[int32]layerPath
	later   []layerPath // installed code, which no start waits for

	outOfWatches func()
}

// layerPath is relative to the overlay with that index.
type layerPath struct {
	layer int
	path  string
}

// HideLaterEnvFiles hides those that were made since the view was fixed, and goes on
// until stop is called. Open opens a path in the sandbox, and failed hears of later errors.
func (w Workspace) HideLaterEnvFiles(open func(string) (*os.File, error), failed func(error)) (stop func(), err error) {
	if !w.isHere() || len(w.record.Clones[0].Layers) == 0 {
		return func() {}, nil
	}
	start, err := os.Stat(filepath.Dir(w.checkout(0).History)) // the first thing that a copy makes
	if err != nil {
		return nil, err
	}
	e := &envWatch{Workspace: w, open: open, since: start.ModTime().UnixNano(), folders: map[int32]layerPath{}}
	e.outOfWatches = sync.OnceFunc(func() {
		failed(errors.New("a new .env in a large ignored folder may show to the session; raise fs.inotify.max_user_watches"))
	})
	if e.events, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return nil, text.Hint(fmt.Errorf("--here cannot watch for new .env files: %w", err), "raise fs.inotify.max_user_instances")
	}
	events, done := os.NewFile(uintptr(e.events), "inotify"), make(chan struct{})
	if err := e.searchAll(); err != nil {
		events.Close()
		return nil, err
	}
	go func() {
		defer close(done)
		for buffer := make([]byte, 64<<10); ; {
			if err := e.searchInstalled(); err != nil {
				failed(err)
			}
			n, err := events.Read(buffer)
			if err != nil {
				return
			}
			if err := e.take(buffer[:n]); err != nil {
				failed(err)
			}
		}
	}()
	return func() {
		_ = events.SetReadDeadline(start.ModTime()) // a time past, which ends the reader
		<-done
		events.Close()
	}, nil
}

func (e *envWatch) take(events []byte) (err error) {
	for len(events) > 0 {
		id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name, at := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]), e.folders[id]
		at.path, events = filepath.Join(at.path, name), events[end:]
		switch {
		case mask&unix.IN_Q_OVERFLOW != 0:
			err = cmp.Or(err, e.searchAll())
		case mask&unix.IN_IGNORED != 0:
			delete(e.folders, id)
		case mask&unix.IN_ISDIR != 0:
			err = cmp.Or(err, e.search(true, at))
		case gitdir.IsEnvName(name):
			err = cmp.Or(err, e.hide(at))
		}
	}
	return err
}

func (e *envWatch) searchAll() error {
	var tops []layerPath
	for i := range e.record.Clones[0].Layers {
		tops = append(tops, layerPath{i, "."})
	}
	return e.search(false, tops...)
}

func (e *envWatch) searchInstalled() error {
	queue := e.later
	e.later = nil
	return e.search(false, queue...)
}

// search watches folders, the nearest first, and hides what they have got. A folder
// that has just come may bring others of any age.
func (e *envWatch) search(anyAge bool, queue ...layerPath) (err error) {
	for ; len(queue) > 0; queue = queue[1:] {
		at, dir := queue[0], e.onHost(queue[0])
		if len(e.folders) < maxWatched {
			if id, err := unix.InotifyAddWatch(e.events, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW); err == nil {
				e.folders[int32(id)] = at
			} else if errors.Is(err, unix.ENOSPC) {
				e.outOfWatches()
			}
		} else if isInstalled(dir) {
			continue
		}
		// Most files lie in folders that hold no other, which their count of links tells.
		var stat unix.Stat_t
		if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || !anyAge && stat.Nlink == 2 && stat.Ctim.Nano() < e.since {
			continue
		}
		entries, _ := os.ReadDir(dir) // the sandbox cannot read it either
		for _, entry := range entries {
			switch next := (layerPath{at.layer, filepath.Join(at.path, entry.Name())}); {
			case entry.IsDir() && !isInstalled(dir) && isInstalled(e.onHost(next)):
				e.later = append(e.later, next)
			case entry.IsDir():
				queue = append(queue, next)
			case gitdir.IsEnvName(entry.Name()) && (!isInstalled(dir) || e.isNew(entry)):
				err = cmp.Or(err, e.hide(next))
			}
		}
	}
	return err
}

// isInstalled reports whether a package manager fills a folder. The .env files that
// were in one at the start are the packages' own.
func isInstalled(dir string) bool {
	return strings.Contains(dir, "/node_modules/") || strings.Contains(dir, "/site-packages/")
}

func (e *envWatch) isNew(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Sys().(*syscall.Stat_t).Ctim.Nano() >= e.since
}

func (e *envWatch) onHost(at layerPath) string {
	clone := e.record.Clones[0]
	return filepath.Join(clone.Source, clone.Layers[at.layer], at.path)
}

// hide leaves alone a name that the agent has taken, or that is hidden already.
func (e *envWatch) hide(at layerPath) error {
	if _, err := os.Lstat(filepath.Join(e.layer(at.layer), "upper", at.path)); err == nil {
		return nil
	}
	err := e.deleteInside(at)
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("cannot hide %s from the session: %w", text.Path(e.onHost(at)), err)
	}
	return nil
}

func (e *envWatch) deleteInside(at layerPath) error {
	top, err := e.open(e.onHost(layerPath{at.layer, "."}) + "/")
	if err != nil {
		return err
	}
	defer top.Close()
	root, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", top.Fd()))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(at.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The overlay remembers that there was no such file, but only for a while.
	return cmp.Or(root.MkdirAll(filepath.Dir(at.path), 0o755), root.Symlink("hidden", at.path), root.Remove(at.path))
}
