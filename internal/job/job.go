// Package job is the one launcher: it turns a plan into a running sandbox, with
// its locks, caps and network, and tells why each process in it ended.
package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// Job is a sandbox that is ready to run processes.
type Job struct {
	spec     plan.Spec
	effects  []plan.Effect
	audits   []plan.Audit      // once it has started
	lastLook []plan.Inspection // for Close to run, where there is no one command whose end they follow
	observer Observer
	failed   bool // for Run: its command did

	// What the steps of start gather for the sandbox.
	config        sandbox.Config
	whileLoading  pending // before bwrap has its options
	whileMounting pending // before any program runs

	admission *admit.Ticket
	caps      caps
	governor  governor
	clock     clock
	hasRun    atomic.Bool
	network   network
	sandbox   *sandbox.Sandbox
	env       []string
	began     time.Time

	beforeEnd []func() // run, last first, while the sandbox lives
	afterEnd  []func() // likewise, once its processes are gone
	closing   sync.Once
	totals    Result

	guards  guardWatch
	touches touchWatch
	made    madeFolders
}

// Run runs one command, by default the spec's, in a job of its own. When the
// program cannot be run, there is both an error and a Result with a shell's status.
func Run(ctx context.Context, planned *plan.Plan, observer Observer, command Command) (Result, error) {
	j, err := start(ctx, planned, observer, command.Foreground)
	if err != nil {
		return Result{}, err
	}
	if command.Timeout == 0 {
		command.Timeout = planned.Spec.Timeout
	}
	if command.Before != nil {
		if err := command.Before(j.sandbox, j.config.View); err != nil {
			j.Close()
			return Result{}, err
		}
	}
	p, err := j.Exec(command)
	if err != nil {
		return j.Close().withEnd(notRun(err)), err
	}
	defer context.AfterFunc(ctx, func() { p.Stop(Stopped) })()
	end := p.Wait()
	j.failed = end.Cause == Exit && end.ExitCode != 0
	if end.Cause == Exit {
		if err := j.inspect(planned.Inspections); err != nil {
			observer.Note(plan.Warningf("cannot tell what the job left behind: %v", err))
		}
	}
	return j.Close().withEnd(end), nil
}

// Start waits for the job's turn, and sets up its sandbox. The context covers only that.
func Start(ctx context.Context, planned *plan.Plan, observer Observer) (*Job, error) {
	j, err := start(ctx, planned, observer, false)
	if err == nil {
		j.lastLook = planned.Inspections
	}
	return j, err
}

func start(ctx context.Context, planned *plan.Plan, observer Observer, foreground bool) (*Job, error) {
	spec := planned.Spec
	spec.Mounts = slices.Clone(spec.Mounts) // the caller may start the plan again
	j := &Job{spec: spec, effects: planned.Effects, observer: observer, config: sandbox.Config{
		Bwrap: spec.Bwrap.Path, BindFD: spec.Bwrap.BindFD, HostNetwork: !spec.Network.Isolated(),
		UID: spec.UID, GID: spec.GID, Syscalls: sandbox.Syscalls(spec.Syscalls), Foreground: foreground, Bare: spec.CapsOnly,
	}}
	j.tell(planned.Notes)
	for _, step := range []func(context.Context) error{
		j.claim, j.admit, j.prepareCaps, j.prepare, j.launchCapped, j.pin, j.holdCaps,
		j.watchGuards, j.watchWorktrees, j.watchTouches, j.keepLogs, j.connect,
	} {
		if err := step(ctx); err != nil {
			j.Close()
			return nil, err
		}
	}
	j.audits = planned.Audits
	return j, nil
}

// admit waits for the job's locks, and its share of the budget.
func (j *Job) admit(ctx context.Context) (err error) {
	spec := &j.spec
	j.admission, err = admit.Enter(ctx, spec.Dirs, admit.Request{
		Argv: spec.Argv, Project: spec.Project, Session: spec.Session,
		Limits: spec.Limits, Budget: spec.Budget.Memory, Queue: spec.Queue, Locks: spec.Locks, CapsOnly: spec.CapsOnly,
		Waiting: func(why string) { j.observer.Waiting("waiting for " + why) },
	})
	return j.keep(j.admission, err)
}

// closeAtEnd closes something once the job's processes are gone.
func (j *Job) closeAtEnd(c io.Closer) { j.afterEnd = append(j.afterEnd, func() { c.Close() }) }

func (j *Job) launch(ctx context.Context) (err error) {
	j.began = time.Now()
	j.env = environment(j.spec.Env)
	j.fillConfinement()
	j.config.Enter = func(pid int) (cgroup string, err error) {
		if err := j.whileLoading.settle(); err != nil {
			return "", err
		}
		return j.enterScope(pid)
	}
	j.config.Meanwhile = j.whileMounting.settle
	if j.config.View, err = overlay.Compose(j.spec.Mounts, j.spec.Untrusted()...); err == nil {
		j.sandbox, err = sandbox.Start(j.config)
	}
	err = cmp.Or(j.whileMounting.settle(), err) // an old copy may be what failed
	if _, failed := errors.AsType[*sandbox.StartError](err); failed {
		return host.Diagnose(err)
	} else if !errors.Is(err, errOutdated) {
		return err
	}
	if j.caps.enter != nil { // a scope ends with its first process
		if err := j.useScope(ctx); err != nil {
			return err
		}
	}
	return j.launch(ctx)
}

// Done is closed when the sandbox has ended, by Close or from outside.
func (j *Job) Done() <-chan struct{} { return j.sandbox.Done() }

// Close kills what still runs, frees all that the job held, runs the audits, and
// returns what it used. The result has no exit code or cause: those belong to a Process.
func (j *Job) Close() Result {
	j.closing.Do(func() {
		used, held := j.governor.totals()
		if j.sandbox != nil {
			_ = j.inspect(j.lastLook) // it fails if the sandbox has ended, which is told otherwise
			j.sandbox.Dismiss()
		}
		runBackward(j.beforeEnd)
		var reaped sandbox.Totals
		if j.sandbox != nil {
			reaped = j.sandbox.Close()
		}
		runBackward(j.afterEnd)
		hosts := j.network.report()
		j.totals = Result{
			EnforcedBy:      j.caps.enforcedBy,
			CapsOnly:        j.spec.CapsOnly,
			WallSeconds:     time.Since(j.began).Seconds(),
			HeldSeconds:     held.Time.Seconds(),
			CPUSeconds:      max(used.CPU, reaped.CPU).Seconds(),
			PeakMemoryBytes: max(used.PeakMemory, reaped.LargestRSS),
			HostsReached:    append([]string{}, hosts.Reached...),
			HostsRefused:    append([]string{}, hosts.Refused...),
		}
		j.tellHeld(held)
		for _, audit := range j.audits {
			j.tell(audit(plan.Outcome{View: j.config.View, Failed: j.failed, Refused: hosts.Refused, Touched: j.touches.touched}))
		}
	})
	return j.totals
}

func runBackward(steps []func()) {
	for _, step := range slices.Backward(steps) {
		step()
	}
}
