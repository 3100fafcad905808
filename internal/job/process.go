package job

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// stopGrace is the time between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// Command is a process to run in a job. What it leaves out comes from the Spec.
type Command struct {
	Argv []string
	Dir  string
	Env  []string // NAME=VALUE, over the job's

	Stdin          io.Reader // nil stands for /dev/null
	Stdout, Stderr io.Writer
	Terminal       bool // a new pty in place of those three: see Process.Terminal
	Foreground     bool // for Run alone: our own stdio, terminal and signals

	Timeout time.Duration
	// Before, for Run alone, gets the sandbox while that has run nothing.
	Before func(*sandbox.Sandbox, *overlay.View) error
}

// Process is a running Command.
type Process struct {
	job      *Job
	process  *sandbox.Process
	overruns scope.Overruns // at its start
	done     chan struct{}
	end      End

	mu         sync.Mutex
	stoppedFor Cause
}

// Exec starts a process in the job's sandbox.
func (j *Job) Exec(c Command) (*Process, error) {
	if len(c.Argv) == 0 {
		c.Argv = j.spec.Argv
	}
	dir := cmp.Or(c.Dir, j.spec.Dir, "/")
	p := &Process{job: j, overruns: j.governor.overrunsSoFar(!j.hasRun.Swap(true)), done: make(chan struct{})}
	var err error
	p.process, err = j.sandbox.Exec(sandbox.Command{
		Argv: c.Argv, Dir: dir, Env: j.environmentFor(dir, c.Env), Pipes: j.pipes(),
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Terminal: c.Terminal, Foreground: c.Foreground,
	})
	if failure, ok := errors.AsType[*sandbox.ExecError](err); ok {
		return nil, j.explainNotRun(c.Argv[0], failure)
	}
	if err != nil {
		return nil, err
	}
	go p.await(c.Timeout)
	return p, nil
}

// pipes are the descriptors that our caller left for a command, which is its job's one process.
func (j *Job) pipes() (pipes []sandbox.Pipe) {
	for _, pipe := range j.spec.Pipes {
		pipes = append(pipes, sandbox.Pipe{Number: pipe.Number, Way: sandbox.Way(pipe.Way), File: os.NewFile(uintptr(pipe.Number), "pipe")})
	}
	return pipes
}

func (p *Process) await(timeout time.Duration) {
	defer close(p.done)
	if timeout > 0 {
		defer p.job.clock.after(timeout, func() { p.Stop(Timeout) })()
	}
	p.end = p.job.governor.blame(ended(p.process.Wait()), p.overruns).withLoss(p.process.Lost())

	p.mu.Lock()
	defer p.mu.Unlock()
	switch exposed := p.job.exposure(); {
	case exposed != "":
		p.end.Cause, p.end.Detail, p.end.ExitCode = Exposed, exposed, ExitRefused
	case p.stoppedFor == Timeout:
		p.end.Cause, p.end.ExitCode = Timeout, ExitTimeout
	case p.stoppedFor != "":
		p.end.Cause = p.stoppedFor
	}
}

// Wait returns how the process ended, once its output has been passed on.
func (p *Process) Wait() End {
	<-p.done
	return p.end
}

// Stop asks the process and its group to end, and kills them if they do not. It
// does not wait. The first cause given is the one reported.
func (p *Process) Stop(cause Cause) {
	p.mu.Lock()
	first := p.stoppedFor == ""
	p.stoppedFor = cmp.Or(p.stoppedFor, cause)
	p.mu.Unlock()
	if !first {
		return
	}
	go func() {
		p.process.Signal(syscall.SIGTERM)
		_ = p.job.Unpause() // the job may have ended
		p.process.Signal(syscall.SIGCONT)
		select {
		case <-p.done:
		case <-time.After(stopGrace):
			p.process.Signal(syscall.SIGKILL)
		}
	}()
}

// Signal sends a signal to the process's group.
func (p *Process) Signal(signal syscall.Signal) { p.process.Signal(signal) }

// Terminal returns the master of the pty that Command.Terminal asked for. The
// caller closes it.
func (p *Process) Terminal() *os.File { return p.process.Terminal() }
