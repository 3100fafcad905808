package sessions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

// greenOn is a --verify that fails until the agent has had that many turns.
func greenOn(turn int) string {
	return fmt.Sprintf(`n=$(wc -l </gate/turns); seq 9000; echo "red after $n" >&2; [ $n -ge %d ]`, turn)
}

func TestRedVerifyGoesBackToTheSameConversation(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.spawn("claude", "a", "--prompt", "the task", "--verify", greenOn(3), "--attempts", "2")
	assert.Equal(t, "attempts", w.ends("a", store.Failed, "verify", 1).Attempt, 2)
	assert.Equal(t, "inbox", w.inbox(), "failed-tests: sylph-sbx logs a")

	w.Sbx("resume", "a").OK()
	w.succeeds("a")
	turns := w.turns()
	assert.Equal(t, "turns", len(turns), 3)
	assert.Equal(t, "first prompt", turns[0].prompt, "the task")
	for i, turn := range turns[1:] {
		assert.Equal(t, "conversation", turn.conversation, turns[0].conversation)
		assert.Contains(t, turn.prompt, fmt.Sprint("9000 red after ", i+1))
		assert.Equal(t, "the prompt has more than the tail", strings.Contains(turn.prompt, " 1000 "), false)
	}
	w.Sbx("output", "a").Prints("All done.")
}

func TestRedVerifyRerunsAScriptUnchanged(t *testing.T) {
	w := newWorld(t)
	w.shell("a", `cat "$0" >>/gate/turns; echo >>/gate/turns`, "--verify", greenOn(3))
	w.succeeds("a")
	assert.Equal(t, "scripts", w.gate("turns"), strings.Repeat(`cat "$0" >>/gate/turns; echo >>/gate/turns`+"\n", 3))
}

func TestConversationGoesOnOnlyWithAnUnchangedRecentBrief(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.Write("brief.md", "first brief\n")
	w.spawn("claude", "a", "--prompt-file", "brief.md")
	w.succeeds("a")
	again := func(why, prompt string, flags ...string) {
		t.Helper()
		result := w.Sbx(append([]string{"resume", "a"}, flags...)...).OK().Says(why)
		w.succeeds("a")
		turns := w.turns()
		last, before := turns[len(turns)-1], turns[len(turns)-2]
		assert.Equal(t, "prompt", last.prompt, prompt)
		assert.Equal(t, "same conversation; "+result.String(), last.conversation == before.conversation, why == "")
	}
	again("", "add a test", "--prompt", "add a test")
	w.Write("brief.md", "\ufefffirst brief\r\n")
	again("", "first brief")
	w.Write("brief.md", "second brief\n")
	again("the brief has changed", "second brief   and more", "--prompt", "and more")
	again("asked for", "second brief", "--fresh")
	again("", "second brief")

	file := w.state("sessions/a/conversation.json")
	before, _, _ := strings.Cut(w.Read(file), `"time"`)
	w.Write(file, before+`"time":"`+time.Now().Add(-25*time.Hour).Format(time.RFC3339)+`"}`)
	again("ended 25h ago", "second brief")
	w.Setenv("SYLPH_FRESH", "1")
	again("asked for", "second brief")
	w.Unsetenv("SYLPH_FRESH")

	transcripts, _ := filepath.Glob(w.state("work/a/agent/projects/p/*.jsonl"))
	assert.Equal(t, "transcripts kept", len(transcripts), 5)
	w.Sh("rm -r " + w.state("work/a/agent/projects"))
	again("transcript is gone", "second brief")
	w.Sbx("timeline", "a").Prints("fresh: a fresh conversation, since the brief has changed")
}

func TestStatusFlagsAChangedBrief(t *testing.T) {
	w := newWorld(t)
	w.spawn("shell", "a", "--prompt-file", w.Write("brief.sh", "sleep 600"))
	w.awaitPhase("a", store.PhaseAgent)
	w.Sbx("status").Prints("brief.sh").Omits("changed")
	w.Write("brief.sh", "sleep 601")
	w.Sbx("status").Prints("has changed")
	assert.Equal(t, "brief_changed", w.status("a").BriefChanged, true)
}

func TestVolumesOutliveTheSession(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.repo()
	flags := []string{"--repo", ".", "--workspace", "clone:/work", "--agent-state", "mind", "--prompt", "the task",
		"--on-exit", "pwd >>runs; cp runs /gate/runs; " + until("go")}
	w.spawn("claude", "a", flags...)
	w.awaitGate("runs")
	w.Sbx(append([]string{"spawn", "claude", "--name", "b"}, flags...)...).Exits(125).Says("belongs to a")
	w.Sbx("volume", "rm", "mind").Exits(125)
	w.open("go")
	w.succeeds("a")

	w.spawn("claude", "a", flags...) // the same launcher line carries the session on
	w.succeeds("a")
	w.Sbx("rm", "a").OK()
	w.spawn("claude", "b", flags...)
	w.succeeds("b")
	assert.Equal(t, "runs in the one clone", w.gate("runs"), "/work\n/work\n/work\n")
	assert.Equal(t, "conversation", w.turns()[2].conversation, w.turns()[0].conversation)

	w.Sbx("spawn", "shell", "--background", "--name", "c", "--workspace", "clone:/work", "--prompt", "echo mine >new").
		OK().Says("a watchdog holds the caps")
	w.succeeds("c")
	w.Sbx("diff", "c").OK().Prints("+mine")
}

func TestLoopReadsBriefAndConfigAnew(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.Write("brief.md", "first brief")
	w.spawn("claude", "a", "--prompt-file", "brief.md", "--loop", "20ms", "--attempts", "1", "--verify", greenOn(2),
		"--on-exit", "echo $GREETING >>/gate/hook")
	harness.Eventually(t, "a third iteration", func() bool { return len(w.turns()) >= 3 })
	first := w.turns()[0]
	assert.Contains(t, w.turns()[1].prompt, "red after 1")
	assert.Equal(t, "the turn after a green one", w.turns()[2], first)

	config := w.Path("~/.config/sylph-sbx/config.toml")
	w.Write("~/next.toml", "env = ['GREETING=hello']\n"+w.Read(config))
	w.Write("next.md", "second brief")
	w.Sh("mv ~/next.toml " + config + "; mv next.md brief.md")
	harness.Eventually(t, "two iterations with the new brief", func() bool {
		turns := w.turns()
		return turns[len(turns)-2].prompt == "second brief" && turns[len(turns)-2].conversation != first.conversation
	})
	w.Sbx("stop", "a").OK()
	assert.Equal(t, "the hook, once and with the new config", w.gate("hook"), "hello\n")
}

func TestLoopHoldsNothingInItsPause(t *testing.T) {
	w := newWorld(t)
	w.configure("[budget]\nmemory = '300M'")
	w.shell("a", "exit 1", "--loop", "10m", "--lock", "emulator", "--on-exit", "touch /gate/hook")
	w.awaitPhase("a", store.PhasePause)
	w.Sbx("timeline", "a").Prints("paused: for 20m") // a quick failure backs off
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx logs a")
	w.shell("b", "true", "--lock", "emulator")
	w.succeeds("b")
	w.Sbx("stop", "a").OK()
	w.ends("a", store.Stopped, "stopped", 143)
	w.awaitGate("hook")
}

func TestBudgetHoldsAcrossIterationsAndResumes(t *testing.T) {
	w := newWorld(t)
	api := w.useClaude()
	w.spawn("claude", "a", "--prompt", "ask ask", "--loop", "10ms", "--max-cost", "2.5")
	assert.Equal(t, "cost", w.ends("a", store.Failed, "budget", 1).CostUSD, 3)
	assert.Equal(t, "requests that reached the API", len(api.Requests()), 3)
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx resume --max-cost 5.50 a")

	w.Sbx("resume", "a").Exits(125).Says("spent $3.00 of its budget of $2.50")
	w.Sbx("resume", "--max-cost", "5", "a").OK()
	w.ends("a", store.Failed, "budget", 1)
	assert.Equal(t, "requests that reached the API", len(api.Requests()), 5)
	w.Sbx("cost").Prints("$5.00").Omits("equiv.", "est.")

	w.Sbx("rm", "a").OK()
	var costs session.Costs
	w.Sbx("cost", "--history", "24h", "--json").JSON(&costs)
	assert.Equal(t, "history of a removed session", costs.CostUSD, 5)
	w.Sbx("cost", "--history", "1ns", "--json").JSON(&costs)
	assert.Equal(t, "history that leaves it out", costs.CostUSD, 0)
}

func TestTimelineNamesAModelWithNoPrice(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.Sh("sed -i s/priced/unheard-of/ ~/bin/scripted")
	w.spawn("claude", "a", "--prompt", "ask ask")
	assert.Equal(t, "the cost is an estimate", w.succeeds("a").CostEstimated, true)
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started estimate done")
	w.Sbx("timeline").Prints("unheard-of has no price", "fast mode").Omits("…")
}

func TestRefusedKeyEndsALoop(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.Write("~/key", "revoked")
	w.spawn("claude", "a", "--prompt", "ask", "--loop", "10ms", "--max-cost", "1")
	w.ends("a", store.Failed, "needs-auth", 1)
	assert.Equal(t, "inbox", w.inbox(), "needs-auth: sylph-sbx resume a")

	w.Write("~/key", mockapi.Token)
	w.Sbx("resume", "a").OK()
	assert.Equal(t, "a subscription's cost is an equivalent", w.ends("a", store.Failed, "budget", 1).CostEquivalent, true)
	w.Sbx("list").Prints("$1.00 equiv.")
}

func TestSilentAgentIsStuck(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "touch /gate/ready; "+until("speak")+"; echo still here; sleep 600")
	w.awaitGate("ready")
	assert.Equal(t, "inbox", w.inbox(), "")
	if err := os.Chtimes(w.state("sessions/a/log"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, "inbox after a silent hour", w.inbox(), "stuck: sylph-sbx logs a")
	w.open("speak")
	harness.Eventually(t, "it leaves the inbox", func() bool { return w.inbox() == "" })
}
