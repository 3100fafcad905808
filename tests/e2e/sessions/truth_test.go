package sessions

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestASlowReaderGetsAllOutputOrAFailure(t *testing.T) {
	w := newWorld(t)
	from, to, err := os.Pipe()
	assert.NoError(t, err)
	// Each part fills a file of the log, and the reader has looked before the next.
	cmd := w.Command("sylph-sbx", "spawn", "shell", "--name", "a", "--prompt",
		"for part in 1 2 3 4; do seq -f %09999.0f 3000; sleep 0.5; done; touch /gate/printed")
	cmd.Stdout = to
	spawn := w.Start(cmd)
	to.Close()
	w.awaitGate("printed")
	count := 0
	for lines := bufio.NewScanner(from); lines.Scan(); {
		count++
	}
	if result := spawn.Wait(); count == 12000 {
		result.OK()
	} else {
		result.Fails().Says("were dropped")
	}
	w.Sbx("logs", "--raw", "a").OK().Says("earlier lines were dropped")
}

func TestALongMessageIsWholeOrMarked(t *testing.T) {
	w := newWorld(t)
	w.shell("whole", "seq 100000")
	w.shell("cut", "seq 1000000")
	for name, cut := range map[string]bool{"whole": false, "cut": true} {
		w.succeeds(name)
		var output session.Output
		w.Sbx("output", "--json", name).OK().JSON(&output)
		assert.Equal(t, name+" is marked", output.Truncated, cut)
		assert.Equal(t, name+" has its start", strings.HasPrefix(output.Message, "1\n2\n"), !cut)
	}
	w.Sbx("output", "cut").Says("the start is cut off")
}

func TestEachLineOfACheckCounts(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "true", "--attempts", "1", "--verify", "test -e /absent\necho checked")
	w.ends("a", store.Failed, "verify", 1)
}

func TestAKillInAPipeFailsAScript(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "/hog | sort", "--memory", "80M", "--ro", w.Install("hog")+":/hog")
	w.ends("a", store.Failed, "memory", 137)
}

func TestASuspendedSupervisorHoldsNobodyUp(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "sleep 600")
	w.awaitPhase("a", store.PhaseAgent)
	pid := w.status("a").PID
	assert.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	harness.Eventually(t, "it is suspended", func() bool { return strings.Contains(w.Read(fmt.Sprint("/proc/", pid, "/stat")), ") T ") })
	w.Sbx("allow", "a", "example.org").Exits(125).Says("is suspended")
	w.Sbx("stop", "a").OK()
	w.ends("a", store.Stopped, "stopped", 143)
}

func TestAFolderWithoutARecordIsNoSession(t *testing.T) {
	w := newWorld(t)
	w.Sbx("list").OK()
	w.Write(w.state("sessions/ghost/lock"), "")
	w.Write(w.state("sessions/ran/log"), "")
	w.Sh("touch -d yesterday " + w.state("sessions/*"))
	w.Sbx("status", "ghost").Exits(125).Omits("did you mean")
	w.Sbx("clean").OK()
	assert.Equal(t, "what is left", w.Sh("ls "+w.state("sessions")), "ran\n")
}

func TestQuitWhileWaitingLeavesNoDump(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "sleep 600", "--lock", "x")
	w.awaitPhase("a", store.PhaseAgent)
	waiter := w.Start(w.Command("sh", "-c", "ulimit -c 0; exec sylph-sbx --lock x true")).Await("waiting")
	waiter.Signal(syscall.SIGQUIT)
	waiter.Wait().Exits(131).Omits("goroutine")
}

func TestNoToolOfTheHostIsMountedInAClone(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.PrependPath(filepath.Dir(w.Write(w.Root+"/place/bin/tool", "#!/bin/sh\n")))
	w.configure(`agents.tool.command = ["git", "status", "--short"]`)
	w.Sbx("spawn", "tool", "--name", "a", "--prompt", "x", "--repo", ".", "--workspace", "clone:"+w.Root+"/place").OK().Omits("bin")
}
