package agents

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestPipelineSharesOneBudget(t *testing.T) {
	w := newWorld(t, "")
	w.Write("p.yaml", `defaults: {type: codex, model: dear}
steps:
  - {name: notes, type: shell, model: "", prompt: echo FOUND IT}
  - {name: review, depends_on: notes, prompt: Review}
  - {name: fix, depends_on: review, type: claude, prompt: Fix}
  - {name: ship, depends_on: fix, prompt: Ship}
`)
	w.api.Run("cat /fleet/messages/notes", false)
	var outcome struct {
		CostUSD float64 `json:"cost_usd"`
		Steps   []struct{ Session, State string }
	}
	// A step takes two replies.
	w.Sbx("pipeline", "./p.yaml", "--max-cost", "2.5", "--json").Fails().JSON(&outcome)
	if steps := outcome.Steps; outcome.CostUSD != 3 || steps[1].State != "done" ||
		w.status(steps[2].Session).Cause != "budget" || steps[3].State != "skipped" {
		t.Errorf("got %+v", outcome)
	}
	if !w.api.Saw("FOUND IT") || !w.api.Saw("Fix", "/fleet/messages/review") {
		t.Error("a step was not led to the message of the one before")
	}
}

// TestBerthCommandLines types the lines of berth's automation guide, with this
// program's name, and with remotes that are local.
func TestBerthCommandLines(t *testing.T) {
	w := newWorld(t, "claude")
	var posts atomic.Int32
	slack := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer slack.Close()
	w.Write("go.mod", "module example.org/repo\n")
	w.Write("doc.go", "package repo\n")
	w.Sh("git add -A && git commit -qm go")
	w.Setenv("SSH_AUTH_SOCK", w.Root+"/ssh-agent")
	w.Start(w.Command("ssh-agent", "-D", "-a", w.Getenv("SSH_AUTH_SOCK"))).Await("Agent pid")
	line := func(command string) string {
		t.Helper()
		return w.Sh(strings.NewReplacer("REPO", w.Project, "WEBHOOK", slack.URL).Replace(command))
	}
	wants := func(command, want string) {
		t.Helper()
		if got := line(command); !strings.Contains(got, want) {
			t.Errorf("%s\nprinted %q, without %q", command, got, want)
		}
	}

	flaky := line(`sylph-sbx spawn claude --background --ssh --repo REPO --prompt "Fix the flaky test suite" \
		--on-complete "cd /workspace/*/ && go test ./... > /workspace/test-results.txt 2>&1" \
		--notify system,slack:WEBHOOK`)
	plan := line(`sylph-sbx spawn claude --background --repo REPO --prompt "Write a migration plan" --max-cost 5.00 \
		--notify "command:sylph-sbx output \$BERTH_CONTAINER > plan.txt"`)
	line("sylph-sbx wait " + flaky + "sylph-sbx wait " + plan)
	wants("cat plan.txt", "Done.")
	wants("find ~/.local/state -name test-results.txt -exec cat {} +", "example.org/repo")
	if posts.Load() != 1 {
		t.Errorf("the webhook got %d posts", posts.Load())
	}
	wants("sylph-sbx status --all", strings.TrimSpace(plan))

	line(`sylph-sbx pipeline create nightly-review
		sylph-sbx cron add nightly-review "daily 06:00" pipeline nightly-review --repo REPO
		sylph-sbx cron add hourly-triage "every 1h" run REPO "Triage new issues"
		sylph-sbx cron add six "0 */6 * * *" list`)
	wants("sylph-sbx cron list", "hourly-triage")
	wants("sylph-sbx cron run nightly-review", "report")
	line(`sylph-sbx cron run hourly-triage
		sylph-sbx cron disable nightly-review
		sylph-sbx cron remove nightly-review
		sylph-sbx pipeline create review-and-fix
		sylph-sbx cron add nightly "daily 02:00" pipeline review-and-fix --repo REPO --var base=main`)
	if !w.api.Saw("Triage new issues") {
		t.Error("the scheduled prompt did not reach the API")
	}
	w.Start(w.Command("sylph-sbx", "cron", "daemon")).Await("is running")
	wants("sylph-sbx inbox", "ready-for-review")
	wants("sylph-sbx timeline", "cron:hourly-triage")
	wants("sylph-sbx cost --history 24h", strings.TrimSpace(flaky))

	wants(`echo '{"jsonrpc":"2.0","id":1,"method":"inbox"}' | sylph-sbx server`, "ready-for-review")
	server := w.Start(w.Command("sylph-sbx", "server", "--listen", "127.0.0.1:0", "--token", "s3cret")).Await("/rpc")
	address := server.Output()[strings.Index(server.Output(), "http://"):]
	wants(`curl -s -H "Authorization: Bearer s3cret" -d '{"jsonrpc":"2.0","id":1,"method":"inbox"}' `+
		strings.Fields(address)[0], "ready-for-review")
}
