package job

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// Options are what a Spec cannot hold. All may be left out.
type Options struct {
	Notice  func(line string) // something that the user should know
	Waiting func(why string)  // the job waits for a lock or the budget; by default a Notice
	Refused func(host string) // the gateway did not let the job reach HOST:PORT
	Model   *gateway.Model
	Hold    []*os.File // locks on the upper folders of Layered mounts

	foreground bool
}

// Job is a sandbox that is ready to run processes.
type Job struct {
	spec    Spec
	options Options

	// What the steps of start gather for the sandbox.
	mounts []overlay.Mount
	config sandbox.Config

	admission admission
	caps      caps
	network   network
	sandbox   *sandbox.Sandbox
	env       []string
	began     time.Time

	beforeEnd []func() // run, last first, while the sandbox lives
	afterEnd  []func() // likewise, once its processes are gone
	closing   sync.Once
	totals    Result

	mu      sync.Mutex
	exposed string // why the job was ended, if it lost a guard
}

// Run runs one command, by default the spec's, in a job of its own. When the
// program cannot be run, there is both an error and a Result with a shell's status.
func Run(ctx context.Context, spec Spec, options Options, command Command) (Result, error) {
	options.foreground = command.Foreground
	j, err := Start(ctx, spec, options)
	if err != nil {
		return Result{}, err
	}
	if command.Timeout == 0 {
		command.Timeout = spec.Timeout
	}
	p, err := j.Exec(command)
	if err != nil {
		return j.Close().withEnd(notRun(err)), err
	}
	defer context.AfterFunc(ctx, func() { p.Stop(Stopped) })()
	end := p.Wait()
	return j.Close().withEnd(end), nil
}

// Start waits for the job's turn, and sets up its sandbox. The context covers only that.
func Start(ctx context.Context, spec Spec, options Options) (*Job, error) {
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	if options.Waiting == nil {
		options.Waiting = options.Notice
	}
	j := &Job{spec: spec, options: options, config: sandbox.Config{
		Bwrap: spec.Bwrap.Path, BindFD: spec.Bwrap.BindFD, HostNetwork: !spec.Network.Isolated(),
		UID: spec.UID, GID: spec.GID, Syscalls: spec.Syscalls, Hold: slices.Clip(options.Hold),
		Foreground: options.foreground,
	}}
	for _, step := range []func(context.Context) error{
		j.markInUse, j.admit, j.takeCaches, j.prepareCaps, j.launchCapped, j.holdCaps, j.watchGuards, j.connect,
	} {
		if err := step(ctx); err != nil {
			j.Close()
			return nil, err
		}
	}
	return j, nil
}

// closeAtEnd closes something once the job's processes are gone.
func (j *Job) closeAtEnd(c io.Closer) { j.afterEnd = append(j.afterEnd, func() { c.Close() }) }

func (j *Job) markInUse(ctx context.Context) error {
	for _, name := range j.spec.Volumes {
		use, err := j.spec.Dirs.UseVolume(name)
		if err != nil {
			return err
		}
		j.closeAtEnd(use)
	}
	for _, dir := range j.spec.InUse {
		use, err := filelock.Wait(ctx, dir, filelock.Shared)
		if err != nil {
			return err
		}
		j.closeAtEnd(use)
	}
	return nil
}

func (j *Job) takeCaches(context.Context) error {
	if len(j.spec.Caches) == 0 {
		return nil
	}
	lease, err := cache.Take(j.spec.Dirs, j.spec.Project, j.spec.Caches, j.spec.Bwrap.CanLayer(j.spec.Dirs.Data))
	if err != nil {
		return err
	}
	j.closeAtEnd(lease)
	j.mounts = append(j.mounts, lease.Mounts...)
	j.config.Hold = append(j.config.Hold, lease.Lock)
	return nil
}

func (j *Job) launch() (err error) {
	j.began = time.Now()
	j.env = environment(j.spec.Env)
	if j.config.View, err = j.spec.view(append(j.mounts, j.confinementFile())...); err != nil {
		return err
	}
	j.sandbox, err = sandbox.Start(j.config)
	if _, failed := errors.AsType[*sandbox.StartError](err); failed {
		return host.Diagnose(err)
	}
	return err
}

// Done is closed when the sandbox has ended, by Close or from outside.
func (j *Job) Done() <-chan struct{} { return j.sandbox.Done() }

// Close kills what still runs, frees all that the job held, and returns what it
// used. The result has no exit code or cause: those belong to a Process.
func (j *Job) Close() Result {
	j.closing.Do(func() {
		used := j.caps.usage()
		runBackward(j.beforeEnd)
		var reaped sandbox.Totals
		if j.sandbox != nil {
			reaped = j.sandbox.Close()
		}
		runBackward(j.afterEnd)
		hosts := j.network.report()
		j.totals = Result{
			EnforcedBy:      j.caps.enforcedBy,
			WallSeconds:     time.Since(j.began).Seconds(),
			CPUSeconds:      max(used.CPU, reaped.CPU).Seconds(),
			PeakMemoryBytes: max(used.PeakMemory, reaped.LargestRSS),
			HostsReached:    append([]string{}, hosts.Reached...),
			HostsRefused:    append([]string{}, hosts.Refused...),
		}
	})
	return j.totals
}

func runBackward(steps []func()) {
	for _, step := range slices.Backward(steps) {
		step()
	}
}
