package sandbox_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/sandbox"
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

func TestAFailingEnterLeavesNoProcess(t *testing.T) {
	gone, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer gone.Close()
	var starts sync.WaitGroup
	for range 200 {
		starts.Go(func() {
			config := smallest()
			config.Hold = []*os.File{held}
			config.Enter = func(int) (string, error) {
				time.Sleep(20 * time.Millisecond) // bubblewrap gets as far as its options
				return "", errors.ErrUnsupported
			}
			if _, err := sandbox.Start(config); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("the error is %v", err)
			}
		})
	}
	starts.Wait()
	held.Close()
	_ = gone.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := gone.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a process is left: %v", err)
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
