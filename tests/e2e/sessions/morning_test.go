package sessions

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const tellEvents = "command:echo $SYLPH_EVENT >>~/gate/told"

func (w world) awaitTold(events string) {
	w.t.Helper()
	harness.Eventually(w.t, "the notifier is told: "+events, func() bool {
		return w.Exists("~/gate/told") && strings.Join(strings.Fields(w.gate("told")), " ") == events
	})
}

func TestVerbsTakeSeveralNames(t *testing.T) {
	w := newWorld(t)
	w.shell("failed", "exit 3")
	w.ends("failed", store.Failed, "exit", 3)
	for _, name := range []string{"a", "b", "c"} {
		w.shell(name, until("go"), "--memory", "64M")
	}
	w.Sbx("stop", "a", "nobody").Exits(125).Says("nobody")
	assert.Equal(t, "a wrong name stopped the other", w.status("a").State.Ended(), false)
	w.Sbx("stop", "a", "b").OK()
	w.Sbx("stop", "--all").OK()
	w.Sbx("wait", "c", "failed").Exits(143)
	w.Sbx("wait", "--all").Exits(3).Says("failed: failed")
	w.Sbx("inbox", "ack", "--all").OK()
	w.open("go")
	w.Sbx("resume", "a", "b").OK().Prints("a\nb\n")
	var ended []session.Info
	w.Sbx("wait", "--json", "a", "b").OK().JSON(&ended)
	assert.Equal(t, "sessions", len(ended), 2)
	w.Sbx("wait", "--all").OK()
}

func TestResumeAllBringsBackWhatWasLost(t *testing.T) {
	w := newWorld(t)
	w.shell("failed", "echo >>/gate/runs; false")
	w.ends("failed", store.Failed, "exit", 1)
	harness.Eventually(t, "its supervisor is gone", func() bool { return len(w.Processes()) == 0 })
	w.shell("lost", until("go"))
	w.killSupervisor("lost")
	w.open("go")
	w.Sbx("cron", "add", "back", "@reboot", "resume", "--all").OK()
	w.Sbx("cron", "run", "back").OK().Prints("lost")
	w.succeeds("lost")
	assert.Equal(t, "runs of the one that had failed", w.gate("runs"), "\n")
}

func TestALoopTellsOfWhatIsNewOnce(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "[ ! -e /gate/work ] || echo new >kept.txt", "--repo", ".", "--loop", "1ms", "--attempts", "1",
		"--verify", "test -e /gate/green", "--notify", tellEvents)
	w.awaitStatus("a", "is red three times", func(info session.Info) bool { return info.Iteration > 3 })
	w.awaitTold("failed-tests")
	assert.Equal(t, "inbox", w.inbox(), "failed-tests: sylph-sbx logs a")
	w.open("green")
	harness.Eventually(t, "the inbox is empty", func() bool { return w.inbox() == "" })
	w.open("work")
	w.awaitTold("failed-tests ready-for-review")
	w.Sbx("stop", "a").OK()
	w.awaitTold("failed-tests ready-for-review ended")
	assert.Equal(t, "inbox", w.inbox(), "ready-for-review: sylph-sbx diff a")
}

func TestListShowsWhatWasAsked(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	name := strings.Repeat("long", 10)
	w.spawn("claude", name, "--prompt", "Rename\n  the \x1b[2Jthing")
	w.succeeds(name)
	w.Sbx("list").OK().Prints(name, "Rename the thing")
}

func TestAStartReadsTheConfigOnce(t *testing.T) {
	w := newWorld(t)
	watch := assert.Must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))
	defer os.NewFile(uintptr(watch), "watch").Close()
	// With the closes, two opens in a row are not merged.
	assert.Must(unix.InotifyAddWatch(watch, w.Path("~/.config/sylph-sbx/config.toml"), unix.IN_OPEN|unix.IN_CLOSE))
	w.Sbx("spawn", "shell", "--prompt", "true", "--verify", "true", "--on-exit", "true").OK()
	assert.Equal(t, "opens", assert.Must(unix.Read(watch, make([]byte, 4096)))/unix.SizeofInotifyEvent/2, 1)
}

func TestACommandRunsBesideTheAgent(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "echo mine >/tmp/note; touch /gate/ready; sleep 600")
	w.awaitGate("ready")
	w.Run("sh", "-c", `echo piped | sylph-sbx attach a -- sh -c 'cat - /tmp/note; echo "$1" >&2; exit 7' - 'two words'`).
		Exits(7).Prints("piped\nmine\n").Says("two words")
	w.Run("sh", "-c", "sylph-sbx attach a -- cat /tmp/note >/dev/full").Exits(125).Says("no space")
	w.onTerminal("attach", "a", "--", "sh", "-c", "test -t 0 && cat /tmp/note; exit 5").shows("mine").Wait().Exits(5)
	w.Sbx("attach", "--latest", "--", "no-such-program").Exits(127)
	w.Sbx("attach", "a", "ls").Exits(125).Says("after --")
	w.Sbx("stop", "a").OK()
	w.Sbx("attach", "a", "--", "true").Exits(125).Says("has ended")
}
