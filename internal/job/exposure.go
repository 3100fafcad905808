package job

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// defaultGuardDelay spares a short job the cost of watching guards that only warn.
const defaultGuardDelay = 50 * time.Millisecond

var mountinfoEscapes = []string{" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`}

// isStrict reports whether a job may not go on without the guard.
func isStrict(guard overlay.Mount) bool { return guard.Phase >= overlay.User }

// watchGuards notices when the host replaces or removes a guarded file, at
// which the kernel drops the mount on it.
func (j *Job) watchGuards(context.Context) error {
	guards := j.config.View.Guards()
	if len(guards) == 0 {
		return nil
	}
	delay := defaultGuardDelay
	if slices.ContainsFunc(guards, isStrict) {
		delay = 0
	}
	cancelled, cancel, err := os.Pipe()
	if err != nil {
		return err
	}
	finished := make(chan struct{})
	start := time.AfterFunc(delay, func() {
		defer close(finished)
		j.pollGuards(guards, cancelled)
	})
	// An open mountinfo would keep the sandbox's mounts alive.
	j.beforeEnd = append(j.beforeEnd, func() {
		if cancel.Close(); !start.Stop() {
			<-finished
		}
		cancelled.Close()
	})
	return nil
}

func (j *Job) pollGuards(guards []overlay.Mount, cancelled *os.File) {
	mountinfo, err := j.sandbox.Open("/proc/self/mountinfo")
	if err != nil {
		return // the sandbox has ended
	}
	defer mountinfo.Close()
	events := []unix.PollFd{
		{Fd: int32(mountinfo.Fd()), Events: unix.POLLPRI},
		{Fd: int32(cancelled.Fd()), Events: unix.POLLIN},
	}
	escape := strings.NewReplacer(mountinfoEscapes...)
	for events[1].Revents == 0 {
		table, err := io.ReadAll(io.NewSectionReader(mountinfo, 0, math.MaxInt64))
		if err != nil {
			return
		}
		mounted := mountPoints(string(table))
		guards = slices.DeleteFunc(guards, func(guard overlay.Mount) bool {
			lost := !mounted[escape.Replace(guard.Dest)]
			if lost {
				j.lose(guard)
			}
			return lost
		})
		// The kernel signals a change to one poller only, and Go's own may be it.
		_, _ = unix.Poll(events, int(time.Second.Milliseconds()))
	}
}

func mountPoints(mountinfo string) map[string]bool {
	points := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			points[fields[4]] = true
		}
	}
	return points
}

func (j *Job) lose(guard overlay.Mount) {
	lost := fmt.Sprintf("%s was replaced on the host, and is no longer %s (%s)",
		text.Path(guard.Source), guard.Kind, guard.Rule)
	if !isStrict(guard) {
		j.options.Notice("warning: " + lost)
		return
	}
	j.mu.Lock()
	j.exposed = lost
	j.mu.Unlock()
	j.sandbox.Close()
}

func (j *Job) exposure() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.exposed
}
