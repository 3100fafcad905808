// Package dashboard tests sylph-sbx tui in tmux, by keys and screen contents.
package dashboard

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

func TestMain(m *testing.M) { harness.Main(m) }

// terminal is a tmux pane of 80 by 24 that runs the dashboard.
type terminal struct {
	t testing.TB
	e *harness.Env
}

func open(t testing.TB, e *harness.Env) terminal {
	s := terminal{t, e}
	s.tmux("new-session", "-d", "-x", "80", "-y", "24", `sh -c 'echo $$ >pid; exec sylph-sbx tui'; echo "status $?"; cat`)
	s.shows("q quit")
	return s
}

func (s terminal) tmux(args ...string) string {
	return s.e.Run("tmux", append([]string{"-S", s.e.Root + "/tmux", "-f", "/dev/null"}, args...)...).OK().Stdout
}

func (s terminal) press(keys ...string) terminal {
	s.tmux(append([]string{"send-keys"}, keys...)...)
	return s
}

func (s terminal) screen() string { return s.tmux("capture-pane", "-p") }

// shows waits until each pattern matches. One that starts with ! must not.
func (s terminal) shows(patterns ...string) terminal {
	s.t.Helper()
	var screen string
	defer func() {
		if s.t.Failed() {
			s.t.Log("\n" + screen)
		}
	}()
	harness.Eventually(s.t, fmt.Sprintf("the screen shows %q", patterns), func() bool {
		screen = s.screen()
		for _, pattern := range patterns {
			pattern, absent := strings.CutPrefix(pattern, "!")
			if regexp.MustCompile("(?m)"+pattern).MatchString(screen) == absent {
				return false
			}
		}
		return true
	})
	return s
}

func spawn(e *harness.Env, name, script string, flags ...string) harness.Result {
	return e.Sbx(append([]string{"spawn", "shell", "--name", name, "--memory", "200M", "--prompt", script}, flags...)...)
}

func TestEmptyThenACommand(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("tui").Exits(125).Says("needs a terminal")
	s := open(t, e).shows("0 running", "Nothing is running")
	s.press("j", "G", "s", "r", "x", "a", "d", "Enter", "Tab").shows("The inbox is empty")
	s.press("?").shows("── Keys", "a +attach").press("G").shows("x +acknowledge").press("q").shows("Nothing is running")

	job := e.Start(e.Command("sylph-sbx", "--memory", "300M", "--cpus", "1", "--", "sh", "-c", "head -c 50M /dev/zero >/dev/shm/held; sleep 600"))
	s.shows("1 running", `^> sh.* running +[56][\d.]+M/300M +\d\.\d/1 `)
	s.press("s").shows(`Stop sh.*\? \(y/n\)`).press("n").shows("q quit")
	if job.Ended() {
		t.Fatal("the command ended though the answer was no")
	}
	s.press("s", "y").shows("Nothing is running")
	job.Wait().Fails()
	s.press("q").shows("status 0", "!Nothing is running")
}

func TestFailedSession(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("README", "old\n")
	e.Git()
	spawn(e, "broken", `printf 'new\033[2J\n' >README; seq -f 'line %g' 100; printf '\033]2;planted\a\033[31mred\n'; exit 3`, "--repo", ".").Exits(3)
	s := open(t, e).shows(`^> broken +failed \(exit 3\)`, "── Inbox .* 1 ──", "^line 100\nred$")
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d)[;m]`); colour.MatchString(s.tmux("capture-pane", "-pe")) {
		t.Error("the screen has colour")
	}
	if strings.Contains(s.tmux("display-message", "-p", "#{pane_title}"), "planted") {
		t.Error("the session set the terminal's title")
	}
	s.press("Enter").shows("── Log of broken", "^line 100$", "!^line 1$").press("g").shows("^line 1$").press("q")
	s.press("d").shows("── Diff of broken", "^-old$", `^\+new$`).press("q")
	s.press("Down").shows("^> broken +failed +[^ ]", "Next: sylph-sbx logs broken")
	s.press("x").shows("Acknowledged broken", "!── Inbox")
	e.Sbx("inbox", "--json").Prints("[]")
	s.press("r", "y").shows(`Started broken\.2`, `^  broken\.2 +failed`, `^> broken +failed`)

	s.tmux("resize-window", "-x", "30", "-y", "5")
	s.shows("The dashboard needs")
	s.tmux("resize-window", "-x", "120", "-y", "40")
	s.shows("^── broken ─{100}")
}

func TestRunningSession(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	spawn(e, "worker", "echo started; until [ -e /tmp/go ]; do sleep 0.05; done; echo went on; sleep 600", "--background").OK()
	s := open(t, e).shows(`^> worker +running +[\d.]+[KM]/200M`, "^started$")
	s.press("a").shows("this is a shell", `\$ *$`).press("touch /tmp/go; exit", "Enter").shows("Back from worker", "^went on$")
	s.press("r").shows("has not ended")
	s.press("s", "y").shows("^> worker +stopped")
	e.Sbx("status", "worker", "--json").Prints(`"state": "stopped"`)
}

// manySessions copies the record of a real session.
func manySessions(e *harness.Env, count int) {
	spawn(e, "first", "seq 100; exit 1").Exits(1)
	const sessions = "~/.local/state/sylph-sbx/sessions/"
	record := e.Read(sessions + "first/session.json")
	for i := 1; i < count; i++ {
		name := fmt.Sprintf("s%03d", i)
		e.Write(sessions+name+"/session.json", strings.ReplaceAll(record, "first", name))
	}
}

func TestLongListsScroll(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	manySessions(e, 200)
	s := open(t, e).shows("200 ended", "^> first", "1 of 200", "── Inbox .* 200 ──", "^100$")
	s.press("G").shows("^> s199", "200 of 200").press("Tab", "G").shows("Next: sylph-sbx logs s199")
}

// BenchmarkDashboardCPU watches 200 sessions, of which 5 run and print.
func BenchmarkDashboardCPU(b *testing.B) {
	e := harness.New(b)
	manySessions(e, 195)
	for i := range 5 {
		spawn(e, fmt.Sprint("live", i), "while date; do sleep 1; done", "--background").OK()
	}
	open(b, e).shows("5 running")
	stat := "/proc/" + strings.TrimSpace(e.Read("pid")) + "/stat"
	ticks := func() float64 { // of 10 ms, so that ticks a second are percent
		fields := strings.Fields(e.Read(stat))
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		return float64(user + system)
	}
	before := ticks()
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric((ticks()-before)/b.Elapsed().Seconds(), "%core")
}

func TestKeysForARunningSession(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	spawn(e, "try", "echo mine >/tmp/note; echo a step; sleep 600", "--background", "--count", "2", "--memory", "100M").OK()
	e.Sbx("stop", "try-2").OK()
	s := open(t, e).shows("> try-1 +running", "^a step")
	s.press("v").shows("try-1: running", "a step", "q back").press("q")
	s.press("!", "cat /tmp/notex", "BSpace").shows("Run in try-1: cat /tmp/note_").press("Enter").shows("^mine", "q back").press("q")
	s.press("m", "hello", "Enter").shows("takes no message")
	s.press("z", "150M", "Enter").shows("Resized try-1", "/150M")
	s.press("p").shows("try-1 +paused").press("p").shows("try-1 +running")
	s.press("c").shows("The best first", "try-2 +stopped")
}

func TestKeysForASessionsWork(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	mockapi.Start(t).WithTwoSteps(e, "fix")
	s := open(t, e).shows("^> fix +done")
	s.press("t").shows("The steps of fix", "^1 .* first", "^2 .* second").press("q")
	s.press("D", "9", "Enter").shows("no step 9; it has 1 to 2")
	s.press("D", "1", "Enter").shows(`^\+one`, `!^\+two`).press("q")
	s.press("P", "y").shows("has no remote")
	s.press("H").shows(`Hand off fix\?`).press("y").shows("Done. sylph/fix")
	s.press("R", "BSpace", "BSpace", "BSpace", "1", "Enter").shows("Resumed fix")
	e.Sbx("wait", "fix").OK()
	s.press("A", "y").shows("^Done")
	assert.Equal(t, "the checkout and the branch", e.Sh("cat first; test ! -e second; git show sylph/fix:second"), "one\ntwo\n")
}
