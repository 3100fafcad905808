// Package sessions tests agent sessions through the built binary. The agents are
// shell scripts; the real ones have tests of their own.
package sessions

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

func TestMain(m *testing.M) {
	harness.Program("hog", hog)
	harness.Main(m)
}

func hog() {
	memory := make([]byte, 400<<20)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	time.Sleep(time.Minute)
	runtime.KeepAlive(memory)
}

// world is an Env in whose sessions /gate is ~/gate, through
// which a test and an agent signal to each other.
type world struct {
	*harness.Env
	t testing.TB
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{harness.New(t), t}
	w.Write("~/gate/.keep", "")
	w.configure("")
	return w
}

func (w world) configure(format string, args ...any) {
	w.Config("rw = [\"~/gate:/gate\"]\nmemory = \"256M\"\n"+format, args...)
}

// until is a line of shell that waits for open(name).
func until(name string) string {
	return fmt.Sprintf("until [ -e /gate/%s ]; do sleep 0.02; done", name)
}

func (w world) open(name string) { w.Write("~/gate/"+name, "") }

func (w world) gate(name string) string { return w.Read("~/gate/" + name) }

func (w world) awaitGate(name string) {
	w.t.Helper()
	harness.Eventually(w.t, "the agent makes /gate/"+name, func() bool { return w.Exists("~/gate/" + name) })
}

// repo makes the project a checkout.
func (w world) repo() {
	w.Write("kept.txt", "kept\n")
	w.Git()
}

// shell spawns a script in the background.
func (w world) shell(name, script string, flags ...string) {
	w.t.Helper()
	w.spawn("shell", name, append(flags, "--prompt", script)...)
}

func (w world) spawn(agent, name string, flags ...string) {
	w.t.Helper()
	result := w.Sbx(append([]string{"spawn", agent, "--background", "--name", name}, flags...)...).OK()
	assert.Equal(w.t, "what spawn printed", result.Stdout, name+"\n")
}

func (w world) status(name string) (info session.Info) {
	w.t.Helper()
	w.Sbx("status", "--json", name).OK().JSON(&info)
	return info
}

func (w world) awaitStatus(name, what string, holds func(session.Info) bool) {
	w.t.Helper()
	harness.Eventually(w.t, name+" "+what, func() bool { return holds(w.status(name)) })
}

func (w world) awaitPhase(name string, phase store.SessionPhase) {
	w.t.Helper()
	w.awaitStatus(name, "reaches "+string(phase), func(info session.Info) bool { return info.Phase == phase })
}

// ends waits for a session and checks how it ended.
func (w world) ends(name string, state store.SessionState, cause string, status int) (info session.Info) {
	w.t.Helper()
	result := w.Sbx("wait", "--json", name)
	result.JSON(&info)
	if info.State != state || info.Cause != cause || result.Code != status {
		w.t.Fatalf("want %s, %s, status %d; got %s\n%s", state, cause, status, result, w.Sbx("logs", name))
	}
	return info
}

func (w world) succeeds(name string) session.Info {
	w.t.Helper()
	return w.ends(name, store.Done, "exit", 0)
}

// inbox returns "KIND: NEXT" for each item.
func (w world) inbox(flags ...string) string {
	w.t.Helper()
	var items []session.Item
	w.Sbx(append([]string{"inbox", "--json"}, flags...)...).OK().JSON(&items)
	var lines []string
	for _, item := range items {
		lines = append(lines, string(item.Kind)+": "+item.Next)
	}
	return strings.Join(lines, "\n")
}

func (w world) events(name string) (kinds []string) {
	w.t.Helper()
	var events []store.Event
	w.Sbx("timeline", "--json", "--lines", "1000", name).OK().JSON(&events)
	for _, event := range events {
		kinds = append(kinds, event.Kind)
	}
	return kinds
}

func (w world) state(path string) string { return w.Path("~/.local/state/sylph-sbx/" + path) }

// scriptedClaude has Claude Code's arguments, events and transcripts. It appends
// "ID: PROMPT" to /gate/turns, and asks the API once for each "ask" in the prompt.
const scriptedClaude = `#!/bin/sh
id=$(cat /proc/sys/kernel/random/uuid)
for arg; do
	case $last:$arg in --resume:*) id=$arg ;; *:--resume=*) id=${arg#*=} ;; esac
	last=$arg
done
prompt=$(head -n 1 | sed 's/.*"content":"//; s/"}}$//; s/\\n/ /g')
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p" && echo turn >>"$CLAUDE_CONFIG_DIR/projects/p/$id.jsonl"
echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$id\"}"
echo "$id: $prompt" >>/gate/turns
for word in $prompt; do
	[ "$word" != ask ] || curl -sS -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" \
		-H "Authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN" -d '{"model":"priced"}' "$ANTHROPIC_BASE_URL/v1/messages"
done
echo "{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":false,\"result\":\"All done.\",\"session_id\":\"$id\"}"
`

// useClaude prices each reply of the mock at one dollar.
func (w world) useClaude() *mockapi.Server {
	api := mockapi.Start(w.t)
	w.configure(`[agents.claude]
command = [%q]
base-url = %q
credential-file = %q
[prices.priced]
input = 250
output = 2500
cache-read = 125
cache-write = 1250
`, w.Write("~/bin/scripted", scriptedClaude), api.URL, w.Write("~/key", mockapi.Key))
	return api
}

type turn struct{ conversation, prompt string }

func (w world) turns() (turns []turn) {
	if !w.Exists("~/gate/turns") {
		return nil
	}
	for line := range strings.Lines(w.gate("turns")) {
		id, prompt, _ := strings.Cut(line, ": ")
		turns = append(turns, turn{id, strings.TrimSpace(prompt)})
	}
	return turns
}
