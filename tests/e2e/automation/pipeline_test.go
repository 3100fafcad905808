package automation

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

const runsDir = "~/.local/state/sylph-sbx/pipelines/"

// startGated starts a run in the background whose first step waits for the file
// open, and whose last fails without the file mended.
func startGated(e *harness.Env) (run string) {
	e.Write("gate.yaml", `
defaults: {type: shell, memory: 200M}
steps:
  - name: first
    prompt: echo once >> /fleet/count; until [ -e /gate/open ]; do sleep 0.05; done; echo passed
  - name: last
    depends_on: first
    prompt: test -e /gate/mended && cat /fleet/count /fleet/messages/first
`)
	return strings.TrimSpace(e.Sbx("pipeline", "gate.yaml", "--background", "--ro", e.Project+":/gate").OK().Stdout)
}

func runner(t *testing.T, e *harness.Env) int {
	t.Helper()
	for _, pid := range e.Processes() {
		if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(args), "--pipeline-run") {
			return pid
		}
	}
	t.Fatal("the pipeline has no runner")
	return 0
}

func TestKilledRunReachesTheInboxAndResumes(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	run := startGated(e)
	harness.Eventually(t, "the first step runs", func() bool { return e.Exists(runsDir + run + "/fleet/count") })
	e.Sbx("inbox").OK().Omits(run)
	e.Sbx("pipeline", "resume", run).Exits(125).Says("still running")

	if err := syscall.Kill(runner(t, e), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the inbox names the way on", func() bool {
		return strings.Contains(e.Sbx("inbox").Stdout, "sylph-sbx pipeline resume "+run)
	})
	resumed := e.Start(e.Command("sylph-sbx", "pipeline", "resume", run))
	e.Write("open", "")
	resumed.Wait().Exits(1).Says("pipeline resume " + run)

	e.Write("mended", "")
	e.Sbx("pipeline", "resume", run).OK().Omits("first: started")
	if got := e.Sbx("output", run+"-last").OK().Stdout; got != "once\npassed\n" {
		t.Errorf("the last step printed %q", got)
	}
	e.Sbx("inbox").OK().Omits(run)
	e.Sbx("pipeline", "resume", run+"x").Exits(125).Says("did you mean")
}

func TestResumeReadsStoredRun(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("list").OK()
	if err := os.CopyFS(e.Path(runsDir), os.DirFS("testdata/format1-runs")); err != nil {
		t.Fatal(err)
	}
	e.Sbx("pipeline", "resume", "old-abcde").OK()
	e.Sbx("output", "old-abcde-b").OK().Prints("stored", "shared")
}

func TestBackgroundRunTakesNoHelperFromTheProject(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("bin/bwrap", "#!/bin/sh\ntouch "+e.Path("planted")+"\nexit 1\n")
	e.PrependPath(e.Path("bin"))
	e.Write("open", "")
	e.Write("mended", "")
	startGated(e)
	harness.Eventually(t, "the run ends", func() bool { return strings.Contains(e.Sbx("timeline").Stdout, "ended: status") })
	if e.Exists("planted") {
		t.Fatal("the project's bwrap ran on the host")
	}
	e.Sbx("timeline").OK().Prints("ended: status 0")
}

func TestGuestBackgroundRunOutlivesItsCaller(t *testing.T) {
	e := harness.New(t)
	e.Write("one.yaml", "steps: [{name: a, type: shell, memory: 200M, prompt: echo survived}]")
	// At the end of a service, as of a login, systemd kills what is left in it.
	script := `systemd-run --user --quiet --wait --pipe --same-dir -E HOME -E PATH "$(command -v sylph-sbx)" pipeline one.yaml --background`
	run := strings.TrimSpace(e.Sh(script))
	harness.Eventually(t, "the step leaves its message", func() bool {
		message, _ := os.ReadFile(e.Path(runsDir + run + "/fleet/messages/a"))
		return string(message) == "survived\n"
	})
}

func TestAPipelineOutlivesTheRemovalOfItsProgram(t *testing.T) {
	e := harness.New(t)
	e.Sh(`mkdir ~/old; cp "$(command -v sylph-sbx)" ~/old`)
	e.Write("p.yaml", `steps:
- {name: first, type: shell, prompt: "touch /fleet/started; until [ -e /fleet/go ]; do sleep 0.05; done"}
- {name: second, type: shell, prompt: "true", depends_on: first}
`)
	run := e.Start(e.Command(e.Path("~/old/sylph-sbx"), "pipeline", "p.yaml")).Await("first: started")
	e.Sh(`rm -r ~/old; cd ~/.local/state/sylph-sbx/pipelines/*/fleet; touch go`)
	run.Wait().OK().Says("second: done")
}
