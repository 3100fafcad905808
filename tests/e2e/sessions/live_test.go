package sessions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// useFlakyClaude is useClaude for a CLI that reports an overloaded API until /gate/up exists.
func (w world) useFlakyClaude() {
	w.useClaude()
	w.Write("~/bin/scripted", strings.Replace(scriptedClaude, "for word in", `[ -e /gate/up ] || {
	echo '{"type":"result","is_error":true,"api_error_status":529,"result":"API Error: 529 Overloaded"}'; exit 1
}
for word in`, 1))
}

func TestAnOutageCostsNoAttemptAndHoldsNothing(t *testing.T) {
	w := newWorld(t)
	w.useFlakyClaude()
	w.spawn("claude", "a", "--prompt", "the task", "--verify", "echo >>/gate/checks", "--attempts", "1", "--lock", "x", "--notify", tellEvents)
	w.awaitTold("waiting")
	w.shell("b", "true", "--lock", "x")
	w.succeeds("b")
	harness.Eventually(t, "the inbox tells", func() bool { return w.inbox() == "waiting: sylph-sbx status a" })
	w.open("up")
	assert.Equal(t, "attempt", w.succeeds("a").Attempt, 1)
	turns := w.turns()
	assert.Equal(t, "conversation", turns[len(turns)-1].conversation, turns[0].conversation)
	assert.Contains(t, turns[len(turns)-1].prompt, "Carry on")
	assert.Equal(t, "checks", w.gate("checks"), "\n")
	w.awaitTold("waiting ended")
}

func TestWaitingCountsAgainstTheTimeLimit(t *testing.T) {
	w := newWorld(t)
	w.useFlakyClaude()
	w.spawn("claude", "a", "--prompt", "the task", "--verify", "false", "--timeout", "4s")
	w.ends("a", store.Failed, "timeout", 124)
}

func TestALateMessageGetsATurnOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.spawn("claude", "a", "--prompt", "the task", "--attempts", "1", "--verify", until("go"))
	w.awaitPhase("a", store.PhaseVerify)
	w.Sbx("steer", "a", " ").Exits(125).Says("empty")
	w.Run("sh", "-c", "seq 20000 | sylph-sbx steer a -").Exits(125).Says("over the limit")
	w.Run("sh", "-c", `printf '\357\273\277one more thing\r\n' | sylph-sbx steer a -`).OK().Says("with its next turn")
	w.Sbx("peek", "a").OK().Prints("steered: one more thing").Says("running (verify)")
	w.open("go")
	w.succeeds("a")
	assert.Equal(t, "the second turn", w.turns()[1], turn{w.turns()[0].conversation, "one more thing"})
	w.Sbx("timeline", "a").Prints("steered: one more thing", "delivered: one more thing")
	w.Sbx("steer", "a", "too late").Exits(125).Says("not running", "resume --prompt")

	w.shell("script", "sleep 600")
	w.Sbx("steer", "script", "hello").Exits(125).Says("takes no message")
}

func TestAMessageOutlastsAStop(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.spawn("claude", "a", "--prompt", "the task", "--loop", "1h")
	w.awaitPhase("a", store.PhasePause)
	w.Sbx("steer", "--now", "a", "first").OK()
	w.awaitStatus("a", "rests again", func(info session.Info) bool { return info.Iteration == 2 && info.Phase == store.PhasePause })
	w.Sbx("steer", "a", "second").OK()
	w.Sbx("stop", "a").OK()
	w.Sbx("inbox").Prints("before it had this message")
	w.Sbx("resume", "a").OK()
	w.awaitPhase("a", store.PhasePause)
	assert.Equal(t, "prompts", w.turns()[1].prompt+", "+w.turns()[2].prompt, "the task  first, the task  second")
}

func TestAnInteractiveProgramIsSeenAndTypedTo(t *testing.T) {
	w := newWorld(t)
	term := w.onTerminal("spawn", "shell", "--name", "a", "--prompt",
		`printf '\033[?1049hfull screen\n'; read -r line; echo "got $line"; `+until("go")+`; printf '\033[?1049l'`)
	term.shows("full screen")
	w.Sbx("steer", "a", "$(hello) C-c").OK()
	term.shows("got $(hello) C-c")
	w.Sbx("peek", "a").OK().Prints("full screen", "got $(hello)")
	harness.Eventually(t, "it is delivered", func() bool { return slices.Contains(w.events("a"), "delivered") })
	w.open("go")
	term.Wait().OK()
	w.Sbx("logs", "a").Prints("full screen")
}

func TestPauseHoldsASession(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "touch /gate/ready; "+until("go")+"; touch /gate/went; sleep 600", "--timeout", "1h")
	w.awaitGate("ready")
	w.Sbx("pause", "a").OK()
	assert.Equal(t, "state", w.status("a").State, store.Paused)
	w.Sbx("attach", "a", "--", "true").Exits(125).Says("paused")
	w.open("go")
	w.shell("b", "sleep 0.3")
	w.succeeds("b")
	assert.Equal(t, "it went on while paused", w.Exists("~/gate/went"), false)
	w.Sbx("unpause", "--all").OK()
	w.awaitGate("went")
	w.Sbx("pause", fmt.Sprint(w.status("a").PID)).OK()
	w.Sbx("stop", "a").OK()
	w.ends("a", store.Stopped, "stopped", 143)
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started frozen unfrozen frozen unfrozen stopped")
	w.Sbx("pause", "a").Exits(125).Says("not running")
}

func TestResizeStaysWithASession(t *testing.T) {
	w := newWorld(t)
	w.configure("[budget]\nmemory = '1G'")
	w.shell("a", until("go")+"; exec /hog", "--ro", w.Install("hog")+":/hog")
	w.awaitPhase("a", store.PhaseAgent)
	w.Sbx("resize", "--memory", "2G", "a").Exits(125).Says("budget")
	w.Sbx("resize", "--memory", "90M", "a").OK()
	w.open("go")
	assert.Contains(t, w.ends("a", store.Failed, "memory", 137).Detail, "90 MiB")
	w.Sbx("resume", "a").OK()
	assert.Contains(t, w.ends("a", store.Failed, "memory", 137).Detail, "90 MiB")
}

func TestWordsAfterTheDashReachTheCLI(t *testing.T) {
	w := newWorld(t)
	w.configure(`agents.echo.command = ["echo", "got"]`)
	w.Sbx("spawn", "echo", "--name", "a", "--prompt", "x", "--", "--flag", "two words").OK().Prints("got --flag two words")
	w.Sbx("resume", "a").OK().Prints("got --flag two words")
}
