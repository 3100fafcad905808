package job

import (
	"context"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// watchDelay spares the shortest jobs the cost of watching the host.
	watchDelay = 10 * time.Millisecond
	// watchPeriod is for the changes that no watched folder tells of.
	watchPeriod = time.Second
	// watchRest is how many times as long as it took a check rests, however busy the folders are.
	watchRest = 20
)

// watchFolders runs check whenever a name comes or goes in one of the folders
// that it returned the last time. It uses dnotify: closing an inotify descriptor
// takes as long as a whole start, and a user has only 128 of them.
func watchFolders(running context.Context, check func() (folders []string)) {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, unix.SIGIO)
	defer signal.Stop(changed)
	period := time.NewTicker(watchPeriod)
	defer period.Stop()
	var folders []string
	for running.Err() == nil {
		began := time.Now()
		watched := map[string]int{}
		for _, folder := range folders {
			watched[folder], _ = unix.Open(folder, unix.O_DIRECTORY|unix.O_CLOEXEC, 0) // it may be absent
			_, _ = unix.FcntlInt(uintptr(watched[folder]), unix.F_NOTIFY, dnCreate|dnDelete)
		}
		folders = check()
		covered := true
		for _, folder := range folders {
			_, known := watched[folder]
			covered = covered && known
		}
		if covered {
			time.Sleep(min(watchRest*time.Since(began), watchPeriod/20))
			select {
			case <-changed:
			case <-period.C:
			case <-running.Done():
			}
		}
		for _, fd := range watched {
			_ = unix.Close(fd)
		}
	}
}

// The events of fcntl(2)'s F_NOTIFY. A rename counts as both.
const dnCreate, dnDelete = 0x4, 0x8

// whileRunning starts watch after a delay. Its context ends just before the sandbox does.
func (j *Job) whileRunning(delay time.Duration, watch func(running context.Context)) {
	running, cancel := context.WithCancel(context.Background())
	start := time.AfterFunc(delay, func() { watch(running) })
	j.beforeEnd = append(j.beforeEnd, cancel, func() { start.Stop() })
}
