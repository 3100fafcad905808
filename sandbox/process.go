package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
)

// Command is a program to run in a sandbox.
type Command struct {
	Argv []string // Argv[0] is looked up on the PATH in Env
	Env  []string // all of its environment, as NAME=VALUE
	Dir  string

	// Nil stands for /dev/null. A pipe, socket or device is passed on as it is.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Pipes are further descriptors, beside those three or a terminal.
	Pipes []Pipe

	// Terminal gives the program a new pty in place of those three.
	Terminal bool
	// Foreground runs it as if it were the calling process: on its stdio, with
	// its signals, and with a pty if all three are a terminal.
	Foreground bool
}

// ExecError reports that the sandbox is fine but the program cannot be run.
type ExecError struct{ Err error }

func (e *ExecError) Error() string { return e.Err.Error() }
func (e *ExecError) Unwrap() error { return e.Err }

// Process is a program that runs in a sandbox, as the leader of a process group.
type Process struct {
	sandbox *Sandbox
	id      int64
	pty     *os.File
	stopped chan struct{}
	exited  chan syscall.WaitStatus
	lost    atomic.Pointer[error]

	waiting   sync.Once
	status    syscall.WaitStatus
	afterExit []func()
}

// Exec starts a program.
func (s *Sandbox) Exec(c Command) (*Process, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("no program to run")
	}
	if len(c.Pipes) > MaxPipes {
		return nil, fmt.Errorf("a program can get %d pipes, not %d", MaxPipes, len(c.Pipes))
	}
	p := &Process{sandbox: s, stopped: make(chan struct{}, 1), exited: make(chan syscall.WaitStatus, 1)}
	s.mu.Lock()
	s.lastID++
	p.id, s.processes[s.lastID] = s.lastID, p
	s.mu.Unlock()

	start := p.start
	if c.Foreground {
		start = p.startInForeground
	}
	if err := start(c); err != nil {
		s.deliver(p.id, 0)
		p.Wait()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(c Command) error {
	if c.Terminal {
		err := p.startOnTerminal(c, pid1.OwnSession, func() {})
		if err != nil && p.pty != nil {
			p.pty.Close()
		}
		return err
	}
	var theirs fileSet
	defer theirs.close()
	stdio, err := p.connect(c, &theirs)
	if err != nil {
		return err
	}
	return p.exec(c, pid1.NoTerminal, stdio)
}

// startOnTerminal calls prepare between making the pty and starting the program.
func (p *Process) startOnTerminal(c Command, use pid1.TerminalUse, prepare func()) error {
	ends, err := p.sandbox.ask(message{Header: pid1.Header{Op: pid1.Terminal}})
	if err != nil {
		return err
	}
	if len(ends) != 2 {
		return os.NewSyscallError("recvmsg", syscall.EMFILE)
	}
	master, slave := ends[0], ends[1]
	if closeSlave := func() { _ = unix.Close(slave) }; use == pid1.InitSession {
		// Else the master would read as ended when the program redirects its stdio.
		p.afterExit = append(p.afterExit, closeSlave)
	} else {
		defer closeSlave()
	}
	p.pty = os.NewFile(uintptr(master), "pty")
	prepare()
	return p.exec(c, use, []int{slave, slave, slave})
}

func (p *Process) exec(c Command, use pid1.TerminalUse, stdio []int) error {
	var theirs fileSet
	defer theirs.close()
	files, numbers := stdio, []string{"0", "1", "2"}
	for _, pipe := range c.Pipes {
		files, numbers = append(files, int(p.end(pipe, &theirs).Fd())), append(numbers, strconv.Itoa(pipe.Number))
	}
	if theirs.err != nil {
		return theirs.err
	}
	_, err := p.sandbox.ask(message{
		Header: pid1.Header{Op: pid1.Exec, ID: p.id, A: int64(len(c.Argv)), B: int64(use)},
		words:  slices.Concat([]string{cmp.Or(c.Dir, "/")}, numbers, c.Argv, c.Env),
		files:  files,
	})
	if failure, ok := errors.AsType[*initError](err); ok && failure.step == pid1.ExecStep {
		return &ExecError{failure.errno}
	}
	return err
}

func (s *Sandbox) deliver(id int64, status syscall.WaitStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[id]
	switch {
	case p == nil:
	case status.StopSignal() == syscall.SIGSTOP && s.stopping != nil && s.stopping():
	case status.Stopped():
		select {
		case p.stopped <- struct{}{}:
		default:
		}
	default:
		delete(s.processes, id)
		p.exited <- status
	}
}

// Terminal returns the master of the pty that Command.Terminal asked for. The
// caller closes it.
func (p *Process) Terminal() *os.File { return p.pty }

// Signal sends a signal to the program's process group, if it still runs.
func (p *Process) Signal(signal syscall.Signal) { p.signal(signal, 1) }

func (p *Process) signal(signal syscall.Signal, group int64) {
	_, _ = p.sandbox.ask(message{Header: pid1.Header{Op: pid1.Signal, ID: p.id, A: int64(signal), B: group}})
}

// Wait returns how the program ended, once its output has been passed on. The
// end of the sandbox counts as SIGKILL.
func (p *Process) Wait() syscall.WaitStatus {
	p.waiting.Do(func() {
		select {
		case p.status = <-p.exited:
		case <-p.sandbox.done:
			p.sandbox.deliver(p.id, syscall.WaitStatus(syscall.SIGKILL))
			p.status = <-p.exited
		}
		for _, finish := range p.afterExit {
			finish()
		}
	})
	return p.status
}
