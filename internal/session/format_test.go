package session

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

const fixture = "testdata/format1"

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// rewritesUnchanged fails if a field of the format was dropped or renamed.
func rewritesUnchanged[T any](t *testing.T, name string) {
	t.Helper()
	for line := range strings.Lines(string(assert.Must(os.ReadFile(filepath.Join(fixture, name))))) {
		var record T
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		same(t, string(assert.Must(json.Marshal(record)))+"\n", line)
	}
}

func TestFormat1KeepsEveryField(t *testing.T) {
	rewritesUnchanged[store.Session](t, "sessions/fix-login/session.json")
	rewritesUnchanged[store.Session](t, "sessions/decoder/session.json")
	rewritesUnchanged[Launch](t, "sessions/fix-login/launch.json")
	rewritesUnchanged[Output](t, "sessions/fix-login/output.json")
	rewritesUnchanged[string](t, "sessions/fix-login/red.json")
	rewritesUnchanged[conversation](t, "conversations/decoder-state.json")
	rewritesUnchanged[store.Alert](t, "alerts/cron%3Anightly.json")
	rewritesUnchanged[store.Event](t, "events.jsonl")
	rewritesUnchanged[store.Charge](t, "charges.jsonl")
}

func TestFormat1AnswersQueries(t *testing.T) {
	m := Manager{Dirs: store.Dirs{State: fixture, Data: fixture}}
	var inbox, log []string
	for _, item := range assert.Must(m.Inbox(false)) {
		inbox = append(inbox, string(item.Kind)+": "+item.Next)
	}
	same(t, inbox, []string{
		"failed-tests: sylph-sbx logs fix-login", "failed: sylph-sbx logs fix-login",
		"failed: sylph-sbx resume decoder", "failed: sylph-sbx cron run nightly",
	})
	for _, line := range assert.Must(m.Logs("fix-login", 0)) {
		log = append(log, line.String())
	}
	same(t, log, []string{
		"sylph-sbx: started: claude, attempt 1 of 3", "The login", "works.", "a warning", "verify: FAIL TestLogin", "hook: cannot push",
	})
	same(t, assert.Must(m.Logs("fix-login", 4))[0].Text, "works.")
	same(t, assert.Must(m.Get("decoder")).Status(), 125) // lost in a pause after a good iteration
	same(t, assert.Must(m.Output("fix-login")).Message, "The login works.")
	same(t, len(assert.Must(m.Timeline("fix-login", 50))), 2)

	const century = 100 * 365 * 24 * time.Hour
	same(t, assert.Must(m.Costs("", century)), assert.Must(m.Costs("", 0)))
	same(t, assert.Must(m.Spent(assert.Must(m.launch("fix-login")).Group)), 1.5)
	same(t, assert.Must(store.ReadRecord[conversation](m.conversationFile(assert.Must(m.Get("decoder")).Session))).BriefSHA256, hashBrief(""))
}
