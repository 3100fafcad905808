package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// caps is what holds a job to its limits.
type caps struct {
	config     scope.Config
	enforcedBy config.Enforce
	// A job has either, or a scope and a watchdog for what the scope lacks.
	unit     *scope.Scope
	watchdog lateWatchdog
	inUse    atomic.Bool // a process has been started
}

// prepareCaps chooses what will hold the caps, before the sandbox starts.
func (j *Job) prepareCaps(ctx context.Context) error {
	j.caps.config = scope.Config{Limits: j.spec.Limits, Budget: j.spec.Budget, KillOne: j.spec.KillOne}
	j.caps.enforcedBy = j.spec.Enforce
	switch j.spec.Enforce {
	case config.EnforceOff:
		return nil
	case config.EnforceWatchdog:
		if rounding := j.cpuRounding(); rounding != "" {
			j.options.Notice("a watchdog holds the caps" + rounding)
		}
	default:
		unit, err := scope.New(ctx, j.caps.config)
		if err == nil {
			j.useScope(ctx, unit)
			return nil
		}
		if err := j.fallBack(err); err != nil {
			return err
		}
	}
	j.config.MaxTasks = j.spec.Limits.Tasks
	j.config.Syscalls.FakeAffinity = true
	j.config.Enter = func(pid int) (string, error) { return "", j.pin(pid) }
	return nil
}

func (j *Job) useScope(ctx context.Context, unit *scope.Scope) {
	j.caps.enforcedBy = config.EnforceSystemd
	j.closeAtEnd(unit)
	j.mounts = append(j.mounts, overlay.Mount{Kind: overlay.Folder, Dest: sandbox.CgroupDir, Rule: "the scope"})
	j.config.Enter = func(pid int) (cgroup string, err error) {
		if err := unit.Start(ctx, pid); err != nil {
			if err := j.fallBack(err); err != nil {
				return "", err
			}
		}
		if _, missing := os.Stat(unit.Dir()); missing == nil {
			j.caps.unit, cgroup = unit, unit.Dir()
		}
		return cgroup, j.pin(pid)
	}
}

// fallBack says what makes up for a scope that is missing or lacks a cap. Any
// other failure of systemd refuses the job.
func (j *Job) fallBack(failure error) error {
	unapplied, partial := errors.AsType[*scope.UnappliedError](failure)
	switch {
	case errors.Is(failure, context.Canceled):
		return failure
	case j.spec.Enforce == config.EnforceSystemd || !partial && !errors.Is(failure, scope.ErrNoManager):
		return text.Hint(failure, "sylph-sbx doctor gives the fix; --enforce watchdog does without systemd")
	case partial && slices.Equal(unapplied.Caps, []string{"cpu"}):
		j.options.Notice(fmt.Sprintf("%v: affinity holds it%s", failure, j.cpuRounding()))
		return nil
	case !partial:
		failure = scope.ErrNoManager
	}
	j.options.Notice(fmt.Sprintf("%v: a watchdog holds the caps, against accidents only%s", failure, j.cpuRounding()))
	j.caps.enforcedBy = config.EnforceWatchdog
	return nil
}

// cpuRounding owns up to a cap that affinity alone cannot hold.
func (j *Job) cpuRounding() string {
	cpus := j.spec.Limits.CPUs
	if cpus == math.Ceil(cpus) {
		return ""
	}
	return fmt.Sprintf("; the CPU cap of %g is rounded up to %g", cpus, math.Ceil(cpus))
}

// pin is needed beside a scope too, since nproc and make see affinity and no quota.
func (j *Job) pin(pid int) error {
	var set unix.CPUSet
	for _, cpu := range j.admission.CPUs() {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(pid, &set); err != nil {
		return text.Hint(fmt.Errorf("cannot keep the job to its CPUs: %w", err), "--enforce off runs it with no caps")
	}
	return nil
}

// holdCaps keeps the job's use in the list, and readies its watchdog if it needs one.
func (j *Job) holdCaps(context.Context) error {
	if j.caps.enforcedBy == config.EnforceWatchdog {
		j.watchSoon()
	}
	return j.admission.Publish(string(j.caps.enforcedBy), j.caps.usage)
}
