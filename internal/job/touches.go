package job

import (
	"context"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/overlay"
)

// lockWatchDelay spares a short job the watch for lock files, which every checkout has.
const lockWatchDelay = 50 * time.Millisecond

// touchWatch learns which of the spec's watched files the job tried to use: a
// masked one that it opened, or a config file of git's that it locked, to rewrite it.
// Nothing reads the events until the end. They only serve hints, so errors are dropped.
type touchWatch struct {
	sync.Mutex
	inotify int
	targets map[int]string // by watch: a masked file, or the folder of a config file
	touched []string
	ended   bool
}

func (j *Job) watchTouches(context.Context) error {
	w := &j.touches
	j.beforeEnd = append(j.beforeEnd, func() { w.end(j.spec.WatchLocks) })
	if len(j.spec.WatchLocks) > 0 {
		j.whileRunning(lockWatchDelay, func(context.Context) {
			for _, file := range j.spec.WatchLocks {
				w.add(filepath.Dir(file), filepath.Dir(file), unix.IN_CREATE)
			}
		})
	}
	for _, guard := range j.config.View.Guards() {
		if guard.Kind == overlay.Hide && guard.Phase == overlay.Masks && slices.Contains(j.spec.WatchOpens, guard.Source) {
			w.add(j.sandbox.Root()+guard.Dest, guard.Source, unix.IN_OPEN|unix.IN_ONESHOT)
		}
	}
	return nil
}

func (w *touchWatch) add(path, target string, events uint32) {
	w.Lock()
	defer w.Unlock()
	if w.ended {
		return
	}
	if w.targets == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return
		}
		w.inotify, w.targets = fd, map[int]string{}
	}
	if watch, err := unix.InotifyAddWatch(w.inotify, path, events|unix.IN_DONT_FOLLOW); err == nil {
		w.targets[watch] = target
	}
}

func (w *touchWatch) end(configs []string) {
	w.Lock()
	defer w.Unlock()
	if w.ended = true; w.targets == nil {
		return
	}
	defer closeLater(w.inotify)
	buffer := make([]byte, 16<<10)
	for {
		n, err := unix.Read(w.inotify, buffer)
		if err != nil {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(events, binary.NativeEndian, &event)
			name := strings.TrimRight(string(events[size:size+int(event.Len)]), "\x00")
			events = events[size+int(event.Len):]
			file, isLock := strings.CutSuffix(filepath.Join(w.targets[int(event.Wd)], name), ".lock")
			if (event.Mask&unix.IN_OPEN != 0 || isLock && slices.Contains(configs, file)) && !slices.Contains(w.touched, file) {
				w.touched = append(w.touched, file)
			}
		}
	}
}

// closeLater leaves the last close of an inotify descriptor, which waits for up
// to 15 ms, to the kernel's collector of sockets that only hold themselves.
func closeLater(fd int) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(pair[0])
		defer unix.Close(pair[1])
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(fd, pair[1]), nil, 0)
	}
	_ = unix.Close(fd)
}
