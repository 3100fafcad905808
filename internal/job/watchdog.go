package job

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// watchdogDelay spares a short job the cost of a watchdog. It is no longer than
// the shortest pause between two looks, so nothing is seen later for it.
const watchdogDelay = 10 * time.Millisecond

// lateWatchdog starts once its job has run for a moment.
type lateWatchdog struct {
	start   func() // for those who cannot wait for that; only the first call counts
	running atomic.Pointer[scope.Watchdog]
	failure atomic.Pointer[error] // for which the job was ended
}

func (j *Job) watchSoon() {
	late := &j.caps.watchdog
	var once sync.Once
	late.start = func() {
		once.Do(func() {
			watchdog, err := j.watch()
			late.running.Store(watchdog)
			if err != nil && !errors.Is(err, sandbox.ErrEnded) {
				late.failure.Store(&err)
				j.sandbox.Close()
			}
		})
	}
	timer := time.AfterFunc(watchdogDelay, late.start)
	// Before the end, so that the init and not we let go of the mounts last.
	j.beforeEnd = append(j.beforeEnd, func() {
		timer.Stop()
		once.Do(func() {}) // waits for a start that is under way
		if watchdog := late.running.Load(); watchdog != nil {
			watchdog.Close()
		}
	})
}

func (j *Job) watch() (watchdog *scope.Watchdog, err error) {
	paths := []string{"/proc"}
	for _, m := range j.config.View.Mounts() {
		if m.Kind == overlay.Tmpfs {
			paths = append(paths, m.Dest)
		}
	}
	files, err := j.openInside(paths)
	if err == nil {
		watchdog, err = scope.Watch(files[0], files[1:], j.caps.config)
	}
	if err != nil {
		for _, file := range files {
			file.Close()
		}
	}
	return watchdog, err
}

// openInside asks the init only once, for the root. With an error, it returns
// the folders that it did open.
func (j *Job) openInside(paths []string) ([]*os.File, error) {
	root, err := j.sandbox.Open("/")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	var files []*os.File
	for _, path := range paths {
		fd, err := unix.Openat2(int(root.Fd()), path, &how)
		if err != nil {
			return files, &os.PathError{Op: "open", Path: path, Err: err}
		}
		files = append(files, os.NewFile(uintptr(fd), path))
	}
	return files, nil
}
