package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/internal/text"
)

// patience bounds every wait. It is there to end a hang, and says nothing of speed.
const patience = 3 * time.Minute

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Command returns a command with this Env's variables, PATH and folder, to be
// changed and passed to Start. The program may be "sylph-sbx".
func (e *Env) Command(program string, args ...string) *exec.Cmd {
	path := program
	if !strings.Contains(program, "/") {
		path = e.lookPath(program)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	e.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = e.Project, e.Environ(), patience
	return cmd
}

func (e *Env) lookPath(program string) string {
	for dir := range strings.SplitSeq(e.vars["PATH"], ":") {
		if path, err := exec.LookPath(dir + "/" + program); err == nil {
			return path
		}
	}
	return program
}

// Sbx runs sylph-sbx to its end.
func (e *Env) Sbx(args ...string) Result {
	e.t.Helper()
	return e.Run("sylph-sbx", args...)
}

// Run runs any program to its end, outside the sandbox.
func (e *Env) Run(program string, args ...string) Result {
	e.t.Helper()
	return e.Start(e.Command(program, args...)).Wait()
}

// Sh runs a script that must succeed, outside the sandbox, and returns its output.
func (e *Env) Sh(script string) string {
	e.t.Helper()
	return e.Run("sh", "-ec", script).OK().Stdout
}

// A Process is a running command.
type Process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr syncBuffer
	ended          chan struct{}
	err            error
}

// Start starts a command, keeping its output unless it has writers of its own.
func (e *Env) Start(cmd *exec.Cmd) *Process {
	e.t.Helper()
	p := &Process{Cmd: cmd, t: e.t, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	e.check(cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	return p
}

// Output returns what the process has written so far: stdout, then stderr.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Await waits until the process has written want, to stdout or stderr.
func (p *Process) Await(want string) *Process {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s prints %q", p.Cmd, want), func() bool {
		return p.Ended() || strings.Contains(p.Output(), want)
	})
	if !strings.Contains(p.Output(), want) {
		p.t.Fatalf("ended without printing %q\n%s", want, p.Wait())
	}
	return p
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatalf("cannot send %v: %v\n%s", signal, err, p.Output())
	}
}

// Wait waits for the end of the process.
func (p *Process) Wait() Result {
	p.t.Helper()
	<-p.ended
	result := Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), t: p.t, argv: p.Args}
	var exit *exec.ExitError
	if p.err != nil && !errors.As(p.err, &exit) {
		p.t.Fatalf("%v\n%s", p.err, result)
	}
	status := p.ProcessState.Sys().(syscall.WaitStatus)
	if result.Code = status.ExitStatus(); status.Signaled() {
		result.Code, result.Signal = 128+int(status.Signal()), status.Signal()
	}
	return result
}

// A Result is how a command ended. Its checks fail the test at once, showing
// the command and its output, and can be chained.
type Result struct {
	Stdout, Stderr string
	Code           int            // as a shell gives it
	Signal         syscall.Signal // 0 unless one ended the process
	t              testing.TB
	argv           []string
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\nstatus: %d\nstdout:\n%s\nstderr:\n%s", text.Quote(r.argv...), r.Code, r.Stdout, r.Stderr)
}

func (r Result) require(holds bool, format string, args ...any) Result {
	r.t.Helper()
	if !holds {
		r.t.Fatalf("want %s\n%s", fmt.Sprintf(format, args...), r)
	}
	return r
}

// OK requires status 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Fails requires any other status.
func (r Result) Fails() Result {
	r.t.Helper()
	return r.require(r.Code != 0, "a failure")
}

// Exits requires a status.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	return r.require(r.Code == code, "status %d", code)
}

// Prints requires each text on stdout.
func (r Result) Prints(texts ...string) Result {
	r.t.Helper()
	for _, want := range texts {
		r.require(strings.Contains(r.Stdout, want), "%q on stdout", want)
	}
	return r
}

// Says requires each text on stderr.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, want := range texts {
		r.require(strings.Contains(r.Stderr, want), "%q on stderr", want)
	}
	return r
}

// Omits requires each text to be on neither.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, unwanted := range texts {
		r.require(!strings.Contains(r.Stdout+r.Stderr, unwanted), "no %q", unwanted)
	}
	return r
}

// JSON decodes stdout into value.
func (r Result) JSON(value any) {
	r.t.Helper()
	err := json.Unmarshal([]byte(r.Stdout), value)
	r.require(err == nil, "JSON on stdout: %v", err)
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
