package e2e

import (
	"crypto/rand"
	random "math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/tests/harness"
)

// children returns this process's live children, and reaps the dead.
func children() []string {
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			break
		}
	}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	var live []string
	for _, file := range stats {
		stat, _ := os.ReadFile(file)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[1] == strconv.Itoa(os.Getpid()) {
			live = append(live, string(stat))
		}
	}
	return live
}

// adoptOrphans makes whatever outlives a runner a child of the test, whatever it is called.
func adoptOrphans(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) })
}

func TestNothingSurvivesARunnerKilledAtItsStart(t *testing.T) {
	e := harness.New(t)
	adoptOrphans(t)
	moments := random.New(random.NewPCG(1, 2))
	for i := range 300 {
		cmd := e.Command("sylph-sbx", "sh", "-c", "setsid sleep 1000 & exec sleep 1000")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// Every other kill falls in the first 10 ms, where the set-up is.
		time.Sleep(time.Duration(moments.Int64N(int64([]time.Duration{10, 50}[i%2] * time.Millisecond))))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	harness.Eventually(t, "no process is left", func() bool { return len(children()) == 0 })
	e.Sbx("true").OK()
}

func TestPlainBwrapsJobSurvivesAndIsNoticed(t *testing.T) {
	e := harness.New(t)
	adoptOrphans(t)
	e.Sh("bwrap --dev-bind / / sh -c '" + waitForGo + "' >/dev/null 2>&1 &")
	if len(children()) == 0 {
		t.Error("the survivor went unnoticed")
	}
	e.Write("go", "")
	harness.Eventually(t, "it has ended", func() bool { return len(children()) == 0 })
}

func TestWhatAJobLeavesRunningEndsWithIt(t *testing.T) {
	e := harness.New(t)
	mark := rand.Text()
	e.Sbx("sh", "-c", `setsid sh -c 'touch up; sleep 1000; : `+mark+`' & until test -e up; do sleep 0.01; done`).OK()
	if found := filesWith("/proc/[0-9]*/cmdline", mark); len(found) > 0 {
		t.Errorf("still running: %v", found)
	}
}

func TestSignalsReachTheJob(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{
		"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1,
		"ABRT": syscall.SIGABRT,
	} {
		e := harness.New(t)
		p := e.Start(e.Command("sylph-sbx", "sh", "-c", "trap 'echo cleaned; exit 9' "+name+"; "+waitForGo)).Await("ready")
		p.Signal(signal)
		p.Wait().Exits(9).Prints("cleaned")
	}
}

func TestTheRunnerDiesOfSIGINTIfTheJobDid(t *testing.T) {
	e := harness.New(t)
	p := e.Start(e.Command("sylph-sbx", "sh", "-c", "echo ready; exec sleep 1000")).Await("ready")
	p.Signal(syscall.SIGINT)
	if result := p.Wait(); result.Signal != syscall.SIGINT {
		t.Errorf("got %v", result)
	}
	if result := e.Sbx("sh", "-c", "exit 130"); result.Signal != 0 || result.Code != 130 {
		t.Errorf("got %v", result)
	}
}

func TestNohupHolds(t *testing.T) {
	e := harness.New(t)
	e.Sbx("sh", "-c", "kill -HUP $$; echo alive").Exits(129)
	e.Run("nohup", "sylph-sbx", "sh", "-c", "kill -HUP $$; echo alive").OK().Prints("alive")
}
