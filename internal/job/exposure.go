package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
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
	// An open mountinfo would keep the sandbox's mounts alive.
	running, cancel := context.WithCancel(context.Background())
	j.beforeEnd = append(j.beforeEnd, cancel)
	watch := func() error {
		mountinfo, err := j.sandbox.Open("/proc/self/mountinfo")
		if err != nil {
			return fmt.Errorf("cannot watch that the masks stay in place: %w", err)
		}
		go j.checkGuardsOnChange(running, mountinfo, guards)
		return nil
	}
	if slices.ContainsFunc(guards, isStrict) {
		return watch()
	}
	start := time.AfterFunc(defaultGuardDelay, func() {
		if err := watch(); err != nil && !errors.Is(err, sandbox.ErrEnded) {
			j.observer.Note(plan.Warningf("%v", err))
		}
	})
	j.beforeEnd = append(j.beforeEnd, func() { start.Stop() })
	return nil
}

func (j *Job) checkGuardsOnChange(running context.Context, mountinfo *os.File, guards []overlay.Mount) {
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
		j.observer.Note(plan.Warningf("%s", lost))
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
