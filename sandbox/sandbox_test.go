package sandbox_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/sandbox"
	"sylph-sbx/tests/assert"
)

func start(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(smallest())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { box.Close() })
	return box
}

func shell(t *testing.T, box *sandbox.Sandbox, script string, c sandbox.Command) *sandbox.Process {
	t.Helper()
	c.Argv, c.Env = []string{"sh", "-c", script}, []string{"PATH=/usr/bin:/bin"}
	p, err := box.Exec(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProcessesShareASandboxAndEndApart(t *testing.T) {
	box := start(t)
	sleeper := shell(t, box, "exec sleep 1000", sandbox.Command{})
	shell(t, box, "cat >/run/note", sandbox.Command{Stdin: strings.NewReader("shared")}).Wait()
	var out bytes.Buffer
	status := shell(t, box, "cat /run/note; exit 143", sandbox.Command{Stdout: &out}).Wait()
	if out.String() != "shared" || status.ExitStatus() != 143 {
		t.Errorf("got %q and status %v", &out, status)
	}
	sleeper.Signal(syscall.SIGTERM)
	if got := sleeper.Wait().Signal(); got != syscall.SIGTERM {
		t.Errorf("the sleeper died of %v", got)
	}
}

func TestWaitReturnsAllOutputThoughALeftoverHoldsThePipe(t *testing.T) {
	var out bytes.Buffer
	shell(t, start(t), "sleep 1000 & head -c 1000000 /dev/zero", sandbox.Command{Stdout: &out, Stderr: &out}).Wait()
	if out.Len() != 1000000 {
		t.Errorf("got %d bytes", out.Len())
	}
}

func TestCloseKillsAndLaterRequestsFail(t *testing.T) {
	box := start(t)
	sleeper := shell(t, box, "trap '' TERM; sleep 1000", sandbox.Command{})
	box.Close()
	if got := sleeper.Wait().Signal(); got != syscall.SIGKILL {
		t.Errorf("the sleeper died of %v", got)
	}
	if _, err := box.Open("/run"); !errors.Is(err, sandbox.ErrEnded) {
		t.Errorf("got %v", err)
	}
}

func TestAMissingProgramLeavesTheSandboxUsable(t *testing.T) {
	box := start(t)
	_, err := box.Exec(sandbox.Command{Argv: []string{"/absent"}})
	if _, ok := errors.AsType[*sandbox.ExecError](err); !ok || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if status := shell(t, box, "exit 7", sandbox.Command{}).Wait(); status.ExitStatus() != 7 {
		t.Errorf("got status %v", status)
	}
}

func TestProgramsPastTheLimitAreRefusedUntilOneEnds(t *testing.T) {
	box := start(t)
	var last *sandbox.Process
	for range 256 {
		last = shell(t, box, "exec sleep 1000", sandbox.Command{})
	}
	_, err := box.Exec(sandbox.Command{Argv: []string{"/bin/true"}})
	assert.Equal(t, "one more is refused", errors.Is(err, syscall.EAGAIN), true)
	last.Signal(syscall.SIGKILL)
	last.Wait()
	assert.Equal(t, "the status of the next", shell(t, box, "exit 3", sandbox.Command{}).Wait().ExitStatus(), 3)
}

// Go raises the soft limit of the init, which here runs beside a runtime.
func TestAProgramHasTheCallersLimitOnOpenFiles(t *testing.T) {
	config := smallest()
	wrapper := t.TempDir() + "/bwrap"
	assert.NoError(t, os.WriteFile(wrapper, []byte("#!/bin/sh\nulimit -Sn 500; exec "+config.Bwrap+` "$@"`), 0o700))
	config.Bwrap = wrapper
	box := assert.Must(sandbox.Start(config))
	defer box.Close()
	var out bytes.Buffer
	shell(t, box, "ulimit -Sn", sandbox.Command{Stdout: &out}).Wait()
	assert.Equal(t, "the limit", out.String(), "500\n")
}

func TestAFailedStartLeavesNoTerminal(t *testing.T) {
	box := start(t)
	if _, err := box.Exec(sandbox.Command{Argv: []string{"/absent"}, Terminal: true}); err == nil {
		t.Fatal("it started")
	}
	var out bytes.Buffer
	shell(t, box, "ls /dev/pts", sandbox.Command{Stdout: &out}).Wait()
	if out.String() != "ptmx\n" {
		t.Errorf("/dev/pts holds %q", &out)
	}
}

func TestWritersNeedNotBeComparable(t *testing.T) {
	type writer struct {
		io.Writer
		_ []byte
	}
	var out, errs bytes.Buffer
	shell(t, start(t), "echo a; echo b >&2", sandbox.Command{Stdout: writer{Writer: &out}, Stderr: writer{Writer: &errs}}).Wait()
	if out.String() != "a\n" || errs.String() != "b\n" {
		t.Errorf("got %q and %q", &out, &errs)
	}
}

func TestAFailingEnterNeverLetsBubblewrapGoOn(t *testing.T) {
	config := smallest()
	config.Bwrap = t.TempDir() + "/bwrap"
	assert.NoError(t, os.WriteFile(config.Bwrap, []byte("#!/bin/sh\n: >$0.waits; read options <&$2; : >$0.went\n"), 0o700))
	runtime.LockOSThread() // the thread ends with the test
	config.Enter = func(pid int) (string, error) {
		for unix.Access(config.Bwrap+".waits", 0) != nil {
			time.Sleep(time.Millisecond)
		}
		// On one CPU with a thread that has used up its turn, it runs as soon as it is woken.
		var all, one unix.CPUSet
		assert.NoError(t, unix.SchedGetaffinity(0, &all))
		for cpu := 0; one.Count() == 0; cpu++ {
			if all.IsSet(cpu) {
				one.Set(cpu)
			}
		}
		assert.NoError(t, errors.Join(unix.SchedSetaffinity(pid, &one), unix.SchedSetaffinity(0, &one)))
		for began := time.Now(); time.Since(began) < 25*time.Millisecond; {
			_ = unix.Getppid()
		}
		return "", errors.ErrUnsupported
	}
	for range 10 {
		_, err := sandbox.Start(config)
		assert.Equal(t, "Enter's error is returned", errors.Is(err, errors.ErrUnsupported), true)
		assert.Equal(t, "it went on", unix.Access(config.Bwrap+".went", 0) == nil, false)
		assert.NoError(t, os.Remove(config.Bwrap+".waits"))
	}
}

func TestAFailingEnterStopsTheStart(t *testing.T) {
	config, refusal := smallest(), errors.New("no scope")
	config.Enter = func(int) (string, error) { return "", refusal }
	if _, err := sandbox.Start(config); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestListenAndDialMeetOnTheSandboxsLoopback(t *testing.T) {
	box := start(t)
	listener, err := box.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := box.Dial(uint16(listener.Addr().(*net.TCPAddr).Port))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(client, "hello")
	client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(server); string(got) != "hello" {
		t.Errorf("got %q", got)
	}
}

func TestTerminalIsTheProgramsOwn(t *testing.T) {
	p := shell(t, start(t), "tty >/dev/tty", sandbox.Command{Terminal: true})
	defer p.Terminal().Close()
	if got, _ := io.ReadAll(p.Terminal()); string(got) != "/dev/pts/0\r\n" {
		t.Errorf("got %q", got)
	}
}
