package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// caps is what holds a job to its limits.
type caps struct {
	enforcedBy config.Enforce
	unit       *scope.Scope // if there is one; the governor holds the caps that it lacks
	excused    []string     // the caps that the scope may lack
	// enter, if not nil, moves bwrap into the scope.
	enter func(pid int) (cgroup string, err error)
}

// prepareCaps chooses what will hold the caps, before the sandbox starts.
func (j *Job) prepareCaps(ctx context.Context) error {
	rules := &j.governor.rules
	rules.Config, rules.Pace = scope.Config{Limits: j.spec.Limits, Budget: j.spec.Budget, KillOne: j.spec.KillOne}, j.spec.Pace
	j.config.Stopping = j.governor.stoppedIt
	j.caps.enforcedBy = j.spec.Enforce
	switch j.spec.Enforce {
	case config.EnforceOff:
		rules.Limits = scope.Limits{}
	case config.EnforceWatchdog:
		if rounding := j.cpuRounding(); rounding != "" {
			j.notice("a watchdog holds the caps" + rounding)
		}
		j.useWatchdog()
	default:
		j.caps.enforcedBy = config.EnforceSystemd
		if err := j.useScope(ctx); err != nil {
			return j.fallBack(err)
		}
	}
	return nil
}

func (j *Job) useWatchdog() {
	j.caps.enforcedBy, j.governor.rules.Watchdog = config.EnforceWatchdog, true
	j.config.MaxTasks = j.spec.Limits.Tasks
	j.config.Syscalls.FakeAffinity = true
	j.caps.enter = nil
}

// scopeError is a failure of the scope that shows only once bwrap has started.
type scopeError struct{ error }

func (e scopeError) Unwrap() error { return e.error }

// useScope has the sandbox start in a new scope.
func (j *Job) useScope(ctx context.Context) error {
	unit, err := scope.New(ctx, j.governor.rules.Config)
	if err != nil {
		return err
	}
	j.closeAtEnd(unit)
	j.caps.unit = nil
	j.caps.enter = func(pid int) (cgroup string, err error) {
		if err := unit.Start(ctx, pid); err != nil {
			if unapplied, partial := errors.AsType[*scope.UnappliedError](err); !partial || !slices.Equal(unapplied.Caps, j.caps.excused) {
				return "", scopeError{err}
			}
		}
		if _, missing := os.Stat(unit.Dir()); missing == nil {
			j.caps.unit, cgroup = unit, unit.Dir()
		}
		return cgroup, nil
	}
	return nil
}

func (j *Job) enterScope(pid int) (cgroup string, err error) {
	if j.caps.enter == nil {
		return "", nil
	}
	return j.caps.enter(pid)
}

// launchCapped launches once more if the scope falls short, since what makes up
// for that is fixed when bwrap starts. A scope still holds the caps that it can.
func (j *Job) launchCapped(ctx context.Context) error {
	err := j.launch(ctx)
	failure, late := errors.AsType[scopeError](err)
	if !late {
		return err
	}
	if err := j.fallBack(failure); err != nil {
		return err
	}
	if unapplied, partial := errors.AsType[*scope.UnappliedError](failure); partial {
		j.caps.excused = unapplied.Caps
		if err := j.useScope(ctx); err != nil {
			return err
		}
	}
	return j.launch(ctx)
}

// fallBack sets up what makes up for a scope that is missing or lacks a cap. Any
// other failure of systemd refuses the job.
func (j *Job) fallBack(failure error) error {
	unapplied, partial := errors.AsType[*scope.UnappliedError](failure)
	switch {
	case errors.Is(failure, context.Canceled):
		return failure
	case j.spec.Enforce == config.EnforceSystemd || !partial && !errors.Is(failure, scope.ErrNoManager):
		return text.Hint(failure, "sylph-sbx doctor gives the fix; or use --enforce watchdog")
	case partial && slices.Equal(unapplied.Caps, []string{"cpu"}):
		j.notice(fmt.Sprintf("%v: affinity holds it%s", failure, j.cpuRounding()))
		j.config.Syscalls.FakeAffinity = true
		return nil
	case !partial:
		failure = scope.ErrNoManager
	}
	j.notice(fmt.Sprintf("%v: a watchdog holds the caps (accidents only)%s", failure, j.cpuRounding()))
	j.useWatchdog()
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
// It waits for the init, which starts sooner on every CPU.
func (j *Job) pin(context.Context) error {
	if j.spec.Enforce == config.EnforceOff {
		return nil
	}
	pid := j.sandbox.InitPID()
	yieldDisk(pid)
	if err := unix.SchedSetaffinity(pid, new(j.admission.CPUs())); err != nil {
		return text.Hint(fmt.Errorf("cannot keep the job to its CPUs: %w", err), "--enforce off runs it with no caps")
	}
	return nil
}

// yieldDisk gives a process the lowest ordinary priority for I/O, unless its caller
// has chosen one. Only some of the kernel's schedulers heed that.
func yieldDisk(pid int) {
	const ofProcess, classShift, bestEffort, lowest = 1, 13, 2, 7
	if own, _, _ := unix.RawSyscall(unix.SYS_IOPRIO_GET, ofProcess, 0, 0); own>>classShift == 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_IOPRIO_SET, ofProcess, uintptr(pid), bestEffort<<classShift|lowest)
	}
}
