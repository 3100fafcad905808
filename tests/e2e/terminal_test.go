package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"sylph-sbx/tests/harness"
)

// terminal is an interactive bash on a real pty.
type terminal struct {
	t      *testing.T
	master *os.File
	mu     sync.Mutex
	unread string
}

func openTerminal(t *testing.T) (*terminal, *harness.Env) {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("PS1", "prompt> ")
	e.Setenv("TERM", "dumb")
	shell := e.Command("bash", "--norc", "--noprofile", "-i")
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, master: master}
	go func() { _, _ = io.Copy(term, master) }()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("not yet matched: %q", term.unread)
		}
		_ = shell.Process.Kill()
		_ = shell.Wait()
		master.Close()
	})
	return term.expect("prompt> "), e
}

func (term *terminal) Write(output []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.unread += string(output)
	return len(output), nil
}

func (term *terminal) send(keys string) *terminal {
	_, _ = term.master.WriteString(keys)
	return term
}

// run types a line, and passes over its echo.
func (term *terminal) run(line string) *terminal { return term.send(line + "\r").expect("\n") }

func (term *terminal) expect(want string) *terminal {
	term.t.Helper()
	harness.Eventually(term.t, fmt.Sprintf("the terminal shows %q", want), func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		_, rest, found := strings.Cut(term.unread, want)
		if found {
			term.unread = rest
		}
		return found
	})
	return term
}

func (term *terminal) succeeded() {
	term.t.Helper()
	term.expect("prompt> ").run("echo status=$?").expect("status=0\r").expect("prompt> ")
}

func TestATrappedCtrlCLeavesTheJobRunning(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("repl", "#!/bin/sh\ntrap 'echo trapped' INT\necho ready\nuntil read line; do :; done\necho \"got $line\"\n")
	term.run("sylph-sbx ./repl").expect("ready").send("\x03").expect("trapped").send("more\r").expect("got more").succeeded()
}

func TestCtrlCEndsALoopAndAScript(t *testing.T) {
	term, e := openTerminal(t)
	loop := "for i in 1 2; do sylph-sbx sh -c 'echo ready; exec sleep 1000'; done"
	e.Write("script", "#!/bin/bash\n"+loop+"\n")
	for _, line := range []string{loop, "./script", "./script | cat"} {
		term.run(line).expect("ready").send("\x03").expect("prompt> ")
	}
}

func TestCtrlZAndFg(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("job", "#!/bin/sh\necho ready\nread line\necho \"got $line\"\n")
	e.Write("script", "#!/bin/sh\nsylph-sbx ./job\nexit\n")
	for _, line := range []string{"sylph-sbx ./job", "./script", "sylph-sbx ./job | cat"} {
		term.run(line).expect("ready").send("\x1a").expect("Stopped").expect("prompt> ")
		term.run("fg").expect("\n").send("back\n").expect("got back").succeeded()
	}
}

func TestABackgroundJobLeavesTheKeyboardAlone(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("job", "#!/bin/sh\necho ready\nread line\necho \"got $line\"\n")
	for _, line := range []string{"sylph-sbx ./job &", "sylph-sbx ./job 2>/dev/null &"} {
		term.send(line + "\r").expect("ready")
		term.run("jobs").expect("Running").expect("prompt> ")
		term.run("fg").expect("./job").send("typed\n").expect("got typed").succeeded()
	}
}

func TestOutputOfTheJobAndOfOthersKeepsItsLineEnds(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("job", "#!/bin/sh\nstty -onlcr; printf 'bare\\nend'; sleep 0.1; touch up; until test -e go; do sleep 0.02; done\n")
	e.Write("script", "#!/bin/sh\n{ until test -e up; do sleep 0.02; done; echo other; } &\nsylph-sbx ./job\n")
	term.run("./script").expect("bare\nend").expect("other\r\n")
	e.Write("go", "")
	term.succeeded()
}

func TestResize(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("job", "#!/bin/sh\ntrap 'stty size; exit' WINCH\nstty size\nwhile :; do sleep 0.02; done\n")
	term.run("sylph-sbx ./job").expect("24 200")
	if err := pty.Setsize(term.master, &pty.Winsize{Rows: 50, Cols: 132}); err != nil {
		t.Fatal(err)
	}
	term.expect("50 132").succeeded()
}

func TestTerminalModesComeBackAndNoOutputIsLost(t *testing.T) {
	term, e := openTerminal(t)
	e.Write("script", `#!/bin/bash
before=$(stty -g)
sylph-sbx sh -c 'stty raw -echo; touch first; until test -e second; do sleep 0.02; done' </dev/tty &
until test -e first; do sleep 0.02; done
sylph-sbx sh -c 'touch second; sleep 0.2; seq 20000 >/dev/tty'
wait
test "$before" = "$(stty -g)"
`)
	term.run("./script").expect("19999\r").expect("20000\r").succeeded()
}

func tiocstiProgram() {
	key := byte('#')
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI, uintptr(unsafe.Pointer(&key)))
	// Where the kernel has TIOCSTI turned off, it answers EIO.
	fmt.Println("filtered:", errno == syscall.EPERM)
}

func TestTheJobCannotTypeIntoATerminal(t *testing.T) {
	term, e := openTerminal(t)
	e.Install("tiocsti")
	term.run("sylph-sbx ./tiocsti").expect("filtered: true").succeeded()
	term.run("./tiocsti").expect("filtered: false")
}

func TestOnlyATerminalIsOfferedWhy(t *testing.T) {
	term, e := openTerminal(t)
	term.run("sylph-sbx false").expect("--why lists")
	e.Sbx("false").Fails().Omits("--why")
}
