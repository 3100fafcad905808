package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/govern"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/text"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

const (
	// serveDelay spares a short job a socket. Clients wait for it.
	serveDelay  = 100 * time.Millisecond
	askPatience = 15 * time.Second
)

// Limits returns the caps that the job has now.
func (j *Job) Limits() scope.Limits {
	j.governor.mu.Lock()
	defer j.governor.mu.Unlock()
	return j.governor.rules.Limits
}

// steer runs change between two looks of the governor, and has the next come at once.
func (j *Job) steer(change func(g *governor) error) error {
	g := &j.governor
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.open() {
		return sandbox.ErrEnded
	}
	defer g.timer.Reset(0)
	return change(g)
}

// Pause stops the job's processes, those that start later too, and its time limits.
func (j *Job) Pause() error {
	return j.steer(func(g *governor) error {
		if !g.rules.Paused {
			g.rules.Paused = true
			j.clock.stop()
			g.act(govern.Action{Verb: govern.Freeze})
			j.admission.SetPaused(true)
		}
		return nil
	})
}

// Unpause lets a paused job go on.
func (j *Job) Unpause() error {
	return j.steer(func(g *governor) error {
		g.unpause()
		return nil
	})
}

func (g *governor) unpause() {
	if g.rules.Paused {
		g.rules.Paused = false
		g.group.Thaw()
		g.job.clock.start()
		g.job.admission.SetPaused(false)
	}
}

// Open opens a path as the job sees it.
func (j *Job) Open(path string) (*os.File, error) { return j.sandbox.Open(path) }

// SetIdle has the queue count only what the job uses, and not its cap.
func (j *Job) SetIdle(idle bool) { j.admission.SetIdle(idle) }

// Resize changes the caps that are not 0. If it fails, it has changed none.
func (j *Job) Resize(asked scope.Limits) error {
	if j.caps.enforcedBy == config.EnforceOff {
		return errors.New("it runs with --enforce off, and so has no caps to change")
	}
	return j.steer(func(g *governor) error {
		old := g.rules.Limits
		limits := scope.Limits{
			Memory: cmp.Or(asked.Memory, old.Memory), CPUs: cmp.Or(asked.CPUs, old.CPUs), Tasks: cmp.Or(asked.Tasks, old.Tasks),
		}
		if err := j.checkResize(asked, g.sample()); err != nil {
			return err
		}
		err := j.admission.Resize(limits, func() error { return g.set(limits) })
		if err != nil && g.rules.Limits != old {
			err = errors.Join(err, j.admission.Resize(old, func() error { return g.set(old) }))
		}
		return err
	})
}

func (j *Job) checkResize(asked scope.Limits, now scope.Sample) error {
	cpus := float64(j.spec.Host.CPUs)
	switch budget := j.spec.Budget.CPUs; {
	case asked.Memory > 0 && asked.Memory < now.Firm+sizable:
		return fmt.Errorf("it uses %s of memory now, which leaves no room under a cap of %s", text.Bytes(now.Firm), text.Bytes(asked.Memory))
	case asked.Tasks > 0 && asked.Tasks <= now.Tasks:
		return fmt.Errorf("it has %d processes and threads now, which leaves no room under a cap of %d", now.Tasks, asked.Tasks)
	case asked.CPUs > cpus:
		return fmt.Errorf("it can use %g CPUs at most, not %g", cpus, asked.CPUs)
	case budget > 0 && asked.CPUs > budget:
		return fmt.Errorf("the budget of all jobs is %g CPUs, so it cannot have %g", budget, asked.CPUs)
	}
	return nil
}

func (g *governor) set(limits scope.Limits) error {
	g.rules.Limits = limits
	if err := g.group.Set(context.Background(), limits); err != nil {
		return err
	}
	tasks := 0
	if g.rules.Watchdog && !g.job.spec.CapsOnly { // with no namespace, that limit counts all of the user's
		tasks = limits.Tasks
	}
	return scope.Repin(g.job.sandbox.PID(), new(g.job.admission.CPUs()), tasks)
}

// serveSoon takes pause, unpause and resize for a job that is no session's, whose
// supervisor has a socket of its own.
func (j *Job) serveSoon() (stop func()) {
	if j.spec.Session != "" {
		return func() {}
	}
	var server io.Closer
	var once sync.Once
	timer := time.AfterFunc(serveDelay, func() {
		once.Do(func() {
			// On a full disk there is no socket, which its clients will say.
			if dir := j.admission.Folder(); j.admission.MakeFolder() == nil {
				if socket, err := control.Listen(dir); err == nil {
					server, _ = control.Serve(socket, j.answer)
				}
			}
		})
	})
	return func() {
		timer.Stop()
		if once.Do(func() {}); server != nil { // that waits for a start that is under way
			server.Close()
		}
	}
}

func (j *Job) answer(conn control.Conn, request control.Request, _ []*os.File) {
	err := errors.ErrUnsupported
	switch request.Op {
	case control.Pause:
		err = j.Pause()
	case control.Unpause:
		err = j.Unpause()
	case control.Resize:
		err = j.Resize(request.Limits)
	}
	var reply control.Reply
	if err != nil {
		reply.Error = err.Error()
	}
	_ = conn.Reply(reply) // the client may have gone
}

// Ask has a job that is no session's pause, unpause or resize itself.
func Ask(ctx context.Context, listed admit.Job, request control.Request) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot %s %s (pid %d): %w", request.Op, listed.Name(), listed.PID, err)
		}
	}()
	if listed.State == admit.Queued {
		return errors.New("it is still queued")
	}
	errSilent := errors.New("it does not answer: it has ended, it is stopped, or the state folder's disk is full")
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	conn, err := control.Call(listed.Folder, request)
	for ; err != nil; conn, err = control.Call(listed.Folder, request) {
		if patience.Sleep(ctx, serveDelay/4) != nil {
			return errSilent
		}
	}
	defer conn.Close()
	conn.Limit(askPatience)
	reply, _, err := conn.Await()
	if err != nil {
		return errSilent
	}
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return nil
}
