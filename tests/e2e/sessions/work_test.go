package sessions

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestWorkComesBackAsABranch(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", `echo 1 >committed; git add committed; git commit -qm work
echo 2 >staged; git add staged; echo 3 >>kept.txt; echo 4 >untracked`, "--repo", ".")
	w.succeeds("a")
	assert.Equal(t, "inbox", w.inbox(), "ready-for-review: sylph-sbx diff a")
	w.Sbx("diff", "a").OK().Prints("+1\n", "+2\n", "+3\n", "+4\n")
	w.Sbx("summary", "a").Prints("4 files changed")
	var diff session.Diff
	w.Sbx("diff", "--json", "--latest").OK().JSON(&diff)
	assert.Contains(t, diff.Patch, "b/untracked")

	w.Sbx("rm", "a").Exits(125).Says("neither pushed nor handed off", "sylph-sbx handoff a")
	w.Sbx("handoff", "a").OK().Prints("sylph/a\n")
	assert.Equal(t, "the branch", w.Sh("git ls-tree --name-only sylph/a; git status --short"), "committed\nkept.txt\nstaged\nuntracked\n")
	assert.Equal(t, "inbox after the handoff", w.inbox(), "")
	w.Sbx("rm", "a").OK()
	assert.Equal(t, "the clone is left", w.Exists(w.state("work/a")), false)
}

func TestRemoveSparesFilesOutsideAClone(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "mkdir -p locked/in; chmod 0 locked; touch /gate/ready; sleep 600")
	w.awaitGate("ready")
	w.Sbx("rm", "a").Exits(125).Says("a is running")
	w.Sbx("stop", "a").OK()
	w.Sbx("rm", "a").Exits(125).Says("/workspace/locked")
	w.Sbx("resume", "--prompt", "sleep 600", "a").OK()
	w.Sbx("rm", "--force", "a").OK()
	assert.Equal(t, "the folder is left", w.Exists(w.state("work/a")), false)
}

func TestHandoffPicksAmongClones(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Sh("git clone -q . ../second; git clone -q . ../elsewhere")
	w.shell("a", "touch project/one second/two", "--repo", ".", "--repo", "../second")
	w.succeeds("a")
	w.Sbx("handoff", "a").OK()
	w.Sbx("rm", "a").Exits(125)
	w.Sbx("handoff", "a", "../elsewhere").Exits(125).Says("project, second")
	w.Sbx("handoff", "a", "../elsewhere", "--repo", "second").OK()
	assert.Equal(t, "files", w.Sh("git diff --name-only HEAD sylph/a; git -C ../elsewhere diff --name-only HEAD sylph/a"), "one\ntwo\n")
	w.Sbx("rm", "a").OK()
}

func TestRewrittenCloneRunsNothingOnTheHost(t *testing.T) {
	w := newWorld(t)
	w.repo()
	marker := w.Path("~/ran-on-the-host")
	w.shell("a", fmt.Sprintf(`trap='touch %s 2>/dev/null; cat'
for key in core.fsmonitor core.pager diff.external filter.x.clean diff.x.textconv uploadpack.packObjectsHook; do
	git config "$key" "sh -c '$trap' </dev/null"
done
for hook in pre-commit post-commit reference-transaction post-index-change; do
	printf '#!/bin/sh\n%%s\n' "$trap" >.git/hooks/$hook; chmod +x .git/hooks/$hook
done
echo '* filter=x diff=x' >.gitattributes; echo more >>kept.txt
cd /; ! mv /workspace/project /workspace/moved`, marker), "--repo", ".")
	w.succeeds("a")
	w.Sbx("diff", "a").OK()
	w.Sbx("rm", "a").Exits(125)
	w.Sbx("handoff", "a").OK()
	w.Sh("cp -r " + w.state("work/a/workspace/project") + " ../copy")
	w.Sbx("rm", "a").OK()
	assert.Equal(t, "the agent's code ran on the host", w.Exists(marker), false)
	w.Sh("git -C ../copy status >/dev/null")
	assert.Equal(t, "the host's own git runs it", w.Exists(marker), true)
}

func TestActionsRunDuringAndAfter(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.configure(`[actions.look]
command = "pwd; cat /tmp/note made; sleep 600 & echo on stderr >&2; exit 5"
description = "Look around"
[actions.slow]
command = "echo begun; %s; echo finished"
[profiles.p.actions.own]
command = "echo from the profile"`, until("finish"))
	w.Sbx("action", "list").OK().Prints("look  Look around")
	w.shell("a", "echo in its tmp >/tmp/note; echo in its clone >made; touch /gate/ready; "+until("end"), "--repo", ".", "--profile", "p")
	w.awaitGate("ready")
	w.Sbx("action", "run", "look", "a").Exits(5).Prints("/workspace/project\nin its tmp\nin its clone\n").Says("on stderr")
	w.Sbx("action", "run", "own", "--latest").OK().Prints("from the profile")
	w.Sbx("action", "run", "lok", "a").Exits(125).Says(`did you mean "look"`)

	slow := w.Start(w.Command("sylph-sbx", "action", "run", "slow", "a")).Await("begun")
	w.open("end")
	harness.Eventually(t, "the agent ends", func() bool { return w.Exists(w.state("sessions/a/output.json")) })
	w.open("finish")
	slow.Wait().OK().Prints("finished")
	w.succeeds("a")
	w.Sbx("action", "run", "look", "a").Exits(5).Prints("/workspace/project\nin its clone\n").Omits("in its tmp")
}

func TestAllowUnblocksARunningSession(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached") }))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	w.shell("a", `until curl -sf --noproxy '' -x "$http_proxy" `+server.URL+"; do sleep 0.05; done", "--net", "allowlist")
	harness.Eventually(t, "the inbox says what to allow", func() bool { return w.inbox() == "blocked: sylph-sbx allow a "+host })
	w.Sbx("allow", "a", "not a host").Exits(125).Says("not a host")
	for _, other := range []string{"@npm", "127.0.0.1"} {
		w.Sbx("allow", "a", other).OK()
		assert.Equal(t, "refusals left by "+other, len(w.status("a").Refused), 1)
	}
	w.Sbx("allow", "a", host).OK()
	assert.Equal(t, "refusals left", len(w.succeeds("a").Refused), 0)
	w.Sbx("output", "a").Prints("reached")
	w.Sbx("allow", "a", host).Exits(125).Says("resume --allow-host")

	w.Sbx("resume", "a").OK()
	w.ends("a", store.Done, "exit", 0) // it is still allowed
}

func TestDiffLeavesTheBudgetAlone(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "seq 500000 >long", "--repo", ".")
	w.succeeds("a")
	// The patch fills the pipe, so its git is still there for ps.
	w.Run("sh", "-c", "sylph-sbx diff a | { read line; sylph-sbx ps --json; cat >/dev/null; }").OK().
		Prints(`"memory_budget_bytes": 0`)
}

func TestAllowLetsAPortOfTheHostIn(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached") }))
	defer server.Close()
	fetch := "curl -sf " + server.URL
	w.shell("a", fetch+" || echo closed; touch /gate/tried; "+until("allowed")+"; "+fetch, "--net", "allowlist")
	w.awaitGate("tried")
	for _, host := range []string{"localhost", "127.0.0.1"} {
		w.Sbx("allow", "a", strings.Replace(server.URL, "http://127.0.0.1", host, 1)).OK()
	}
	w.open("allowed")
	w.succeeds("a")
	w.Sbx("output", "a").Prints("closed\nreached")
}
