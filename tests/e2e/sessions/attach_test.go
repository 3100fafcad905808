package sessions

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// terminal is a command on a pty of its own.
type terminal struct {
	*harness.Process
	t      testing.TB
	master *os.File

	mu     sync.Mutex
	screen strings.Builder
}

func (w world) onTerminal(args ...string) *terminal {
	master, slave, err := pty.Open()
	if err != nil {
		w.t.Fatal(err)
	}
	defer slave.Close()
	w.t.Cleanup(func() { master.Close() })
	term := &terminal{t: w.t, master: master}
	term.resize(30, 100)
	// An unusual key, by which a test can tell this terminal's modes from another's.
	modes := assert.Must(unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS))
	modes.Cc[unix.VKILL] = 'X' & 0x1f
	assert.NoError(w.t, unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes))
	cmd := w.Command("sylph-sbx", args...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.Process = w.Start(cmd)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("the terminal of %q got %q", args, term.output())
		}
	})
	go io.Copy(term, master) //nolint:errcheck // a pty ends with EIO
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(p)
}

func (term *terminal) output() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

func (term *terminal) resize(rows, columns uint16) {
	if err := pty.Setsize(term.master, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) shows(text string) *terminal {
	term.t.Helper()
	harness.Eventually(term.t, "the terminal shows "+text, func() bool { return strings.Contains(term.output(), text) })
	return term
}

func (term *terminal) types(keys string) *terminal {
	if _, err := term.master.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	return term
}

const detachHint = "Ctrl-b d detaches"

func TestDetachAndAttachAgain(t *testing.T) {
	w := newWorld(t)
	w.repo()
	first := w.onTerminal("spawn", "shell", "--name", "a", "--repo", ".", "--on-fail", "touch /gate/hook")
	first.shows(detachHint).types("kept=$((6*7)); echo in:$PWD\r").shows("in:/workspace/project")
	first.types("\x02d").shows("sylph-sbx attach a").Wait().OK()
	assert.Equal(t, "state after detaching", w.status("a").State, store.Running)

	// Losing the terminal is only a detach too.
	second := w.onTerminal("attach", "a").shows("in:/workspace/project")
	second.Signal(syscall.SIGHUP)
	second.Wait()

	third := w.onTerminal("attach", "a").shows(detachHint)
	third.resize(40, 120)
	third.types("until [ \"$(stty size)\" = '39 120' ]; do sleep 0.02; done; echo size:$kept\r").shows("size:42")
	third.types("echo asleep:$kept >/tmp/f; tail -f /tmp/f\r").shows("asleep:42").types("\x03").shows("^C")
	third.types("exit 6\r").shows("a: failed").Wait().Exits(6)
	assert.Equal(t, "the hook ran", w.Exists("~/gate/hook"), true)
	w.Sbx("logs", "a").Prints("size:42")
	w.onTerminal("attach", "a").shows("a has ended").Wait().Exits(125)
}

func TestQuickInteractiveScriptShowsItsOutput(t *testing.T) {
	w := newWorld(t)
	w.onTerminal("spawn", "shell", "--name", "a", "--prompt", "test -t 0 && echo on a terminal").shows("a: done").
		shows("on a terminal").Wait().OK()
}

func TestStopEndsAnInteractiveSession(t *testing.T) {
	w := newWorld(t)
	term := w.onTerminal("spawn", "shell", "--name", "a").shows(detachHint)
	w.Sbx("attach", "a").Exits(125).Says("needs a terminal")
	w.Sbx("stop", "a").OK()
	term.shows("a: stopped").Wait().Exits(143)
}

func TestAttachToAHeadlessSessionOpensAShell(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "echo from the agent >/tmp/note; touch /gate/ready; sleep 600")
	w.awaitGate("ready")
	w.onTerminal("attach", "a").shows("headless").types("cat /tmp/note; exit\r").shows("from the agent").Wait().OK()
	assert.Equal(t, "state", w.status("a").State, store.Running)
}

// What is attached to is running already, and may have put its pty in raw mode.
func TestAttachLeavesTheInnerModesAlone(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "touch /gate/ready; sleep 600")
	w.awaitGate("ready")
	w.onTerminal("sh", "-c", "stty -a").shows("kill = ^X")
	term := w.onTerminal("attach", "a").shows("headless").types("stty -a; exit\r").shows("kill = ")
	term.Wait().OK()
	term.shows("kill = ^U")
}

func TestDetachKeysMayComeInOnePieceWithOthers(t *testing.T) {
	w := newWorld(t)
	w.onTerminal("spawn", "shell", "--name", "a").shows(detachHint).types("typed ahead\x02d").shows("sylph-sbx attach a").Wait().OK()
}

func TestTerminalFollowsEachAttempt(t *testing.T) {
	w := newWorld(t)
	term := w.onTerminal("spawn", "shell", "--name", "a", "--memory", "80M", "--ro", w.Install("hog")+":/hog", "--verify", "false",
		"--prompt", `echo >>/tmp/runs; echo "attempt:$(wc -l </tmp/runs)"; read -r next; exec $next`)
	term.shows("attempt:1").types("true\r").shows("attempt:2").types("/hog\r").shows("memory cap").Wait().Exits(137)
	w.ends("a", store.Failed, "memory", 137)
}
