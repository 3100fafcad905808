package caps_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

var (
	trees = flag.Int("trees", 5, "how many seeds TestNoTreeOfProcessesHangs tries")
	// Beside other tests the governor may wait for a CPU, and a quick tree would outrun it.
	treeRate = flag.Int("tree-rate", 50, "MiB a second by which each of their steps grows")
)

// build runs six steps at once. Each grows to 60 MiB, slowly enough for a governor on a
// busy machine, and ends once the file named by $GATE exists, or a moment later.
const (
	build     = "pids=; for i in 1 2 3 4 5 6; do python3 step.py & pids=\"$pids $!\"; done; for p in $pids; do wait $p || exit; done; echo built"
	buildStep = `
import os, time
kept = []
for _ in range(60):
    kept.append(b"x" * (1 << 20))
    time.sleep(0.02)
time.sleep(0.3)
while not os.path.exists(os.environ.get("GATE", ".")):
    time.sleep(0.02)
`
)

func newBuild(t *testing.T) *harness.Env {
	e := harness.New(t)
	e.Setenv("PATH", e.Getenv("PATH")+":/usr/bin")
	e.Write("step.py", buildStep)
	return e
}

// stopped counts the processes of an Env that are stopped.
func stopped(e *harness.Env) (count int) {
	for _, pid := range e.Processes() {
		if isStopped(pid) {
			count++
		}
	}
	return count
}

func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") T ")
}

func TestPacing(t *testing.T)        { testPacing(t) }
func TestSystemdPacing(t *testing.T) { testPacing(t) }

func testPacing(t *testing.T) {
	e := newBuild(t)
	start(t, e, "--memory 200M --pace off --env GATE=never", build).ends(137, "memory")

	j := start(t, e, "--memory 200M", build)
	if r := j.ends(0, "exit"); r.Held <= 0 {
		t.Errorf("the report is %+v", r)
	}
	j.Wait().Prints("built").Says("held back for", "would have avoided that")

	j = start(t, e, "--memory 900M", build)
	if r := j.ends(0, "exit"); r.Held != 0 {
		t.Errorf("well under its cap, the report is %+v", r)
	}
	j.Wait().Omits("held")
}

func TestAStepThatCannotFitIsNamed(t *testing.T) {
	t.Parallel()
	j := start(t, harness.New(t), "--memory 100M", hog(400, "sleep 60"))
	j.ends(137, "memory")
	j.Wait().Says("dd wanted 400 MiB or more").Omits("-j")
}

func TestHeldStepsOutlastNothing(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(job){
		"SIGKILL": func(j job) { j.Signal(syscall.SIGKILL) },
		"SIGTERM": func(j job) { j.Signal(syscall.SIGTERM); j.Wait().Exits(143) },
		"Ctrl-Z and fg": func(j job) {
			j.Signal(syscall.SIGTSTP)
			harness.Eventually(t, "all is stopped", func() bool { return isStopped(j.Process.Process.Pid) && stopped(j.e) >= 7 })
			j.Signal(syscall.SIGCONT)
			j.e.Write("gate", "")
			j.ends(0, "exit")
		},
	} {
		e := newBuild(t)
		// The shell outlives SIGTERM, and waits for steps that must see it too.
		j := start(t, e, "--memory 200M --env GATE=gate", "trap 'wait; exit 143' TERM; "+build)
		harness.Eventually(t, "a step is held", func() bool { return stopped(e) > 0 })
		end(j)
		harness.Eventually(t, "nothing is left after "+name, func() bool { return len(e.Processes()) == 0 })
	}
}

func TestAContinueThatOvertakesTheNewsOfAStopCounts(t *testing.T) {
	t.Parallel()
	e := newBuild(t)
	e.Write("late.py", `
from signal import *
pthread_sigmask(SIG_BLOCK, [SIGTSTP, SIGCONT])
print("started"); sigwait([SIGTSTP])
print("asked"); sigwait([SIGCONT])
raise_signal(SIGSTOP)
print("went on")
`)
	j := start(t, e, "--memory 200M", "exec python3 -u late.py").awaits("started")
	j.Signal(syscall.SIGTSTP)
	j.awaits("asked").Signal(syscall.SIGCONT)
	harness.Eventually(t, "the job has stopped", func() bool { return stopped(e) > 0 })
	for _, pid := range e.Processes() {
		if pid != j.Process.Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGCONT) // it may have ended
		}
	}
	j.Wait().OK().Prints("went on")
}

func TestNoTreeOfProcessesHangs(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile(harness.Staged("package/testdata/tree.py"))
	if err != nil {
		t.Fatal(err)
	}
	for seed := range *trees {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			e := newBuild(t)
			e.Write("tree.py", string(script))
			r := e.Sbx("--memory", "200M", "--timeout", "110s", "python3", "tree.py", fmt.Sprint(seed), "200", fmt.Sprint(*treeRate))
			if t.Logf("%s: status %d", strings.TrimSpace(r.Stdout), r.Code); r.Code != 137 || strings.Contains(r.Stdout, "fits") {
				r.OK()
			}
		})
	}
}

func TestWatchdogHoldsTheBudget(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Config("[budget]\nmemory = \"130M\"\n")
	large := start(t, e, "--memory 120M", hog(90, "sleep 600")).awaits("full")
	small := start(t, e, "--memory 120M", hog(50, "sleep 600")+" & cat")
	large.ends(137, "shared-memory")
	small.awaits("full").finish().OK()
}

func TestRuntimesLearnOfTheCap(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("--memory", "400M", "env").OK().
		Prints("GOMEMLIMIT=360MiB", "-XX:MaxRAM=400m", "--max-old-space-size=300", "DOTNET_GCHeapHardLimit=0x12c00000")
	e.Sbx("--memory", "400M", "--env", "GOMEMLIMIT=1GiB", "--env", "NODE_OPTIONS=--max-old-space-size=64", "env").OK().
		Prints("GOMEMLIMIT=1GiB", "NODE_OPTIONS=--max-old-space-size=300 --max-old-space-size=64")
	e.Sbx("env").OK().Omits("JAVA_TOOL_OPTIONS")
	e.Sbx("--enforce", "off", "--memory", "400M", "env").OK().Omits("GOMEMLIMIT")
}

func TestAJobIsNicerThanItsCaller(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// A kernel without groups for sessions goes by the process's own value.
	const script = `[ -e /proc/self/autogroup ] || exec nice; until grep 'nice 19' /proc/self/autogroup; do sleep 0.02; done`
	e.Run("nice", "-n", "19", "sylph-sbx", "sh", "-c", script).OK().Prints("19")
}

func TestLeftoversMayCleanUp(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const script = `(trap ': >lock; exit' TERM; sleep 60 & echo held >lock; wait) & until [ -s lock ]; do sleep 0.01; done`
	if e.Sbx("sh", "-c", script).OK(); e.Read("lock") != "" {
		t.Error("the lock is still held")
	}
}
