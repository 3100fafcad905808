package job

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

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
	// An open mountinfo would keep the sandbox's mounts alive.
	running, cancel := context.WithCancel(context.Background())
	start := time.AfterFunc(delay, func() { j.checkGuardsOnChange(running, guards) })
	j.beforeEnd = append(j.beforeEnd, func() { start.Stop(); cancel() })
	return nil
}

func (j *Job) checkGuardsOnChange(running context.Context, guards []overlay.Mount) {
	mountinfo, err := j.sandbox.Open("/proc/self/mountinfo")
	if err != nil {
		return // the sandbox has ended
	}
	context.AfterFunc(running, func() { mountinfo.Close() })
	changes, err := mountinfo.SyscallConn()
	if err != nil {
		return
	}
	escape := strings.NewReplacer(mountinfoEscapes...)
	// This runs at once, and again at each change, until the file is closed.
	_ = changes.Read(func(uintptr) (done bool) {
		table, err := io.ReadAll(io.NewSectionReader(mountinfo, 0, math.MaxInt64))
		if err != nil || running.Err() != nil {
			return true
		}
		mounted := mountPoints(string(table))
		guards = slices.DeleteFunc(guards, func(guard overlay.Mount) bool {
			lost := !mounted[escape.Replace(guard.Dest)]
			if lost {
				j.lose(guard)
			}
			return lost
		})
		return false
	})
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
