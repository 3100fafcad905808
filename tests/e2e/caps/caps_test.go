package caps_test

import (
	"os"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestCaps(t *testing.T)        { testCaps(t, "watchdog") }
func TestRootCaps(t *testing.T)    { testCaps(t, "watchdog") }
func TestSystemdCaps(t *testing.T) { testCaps(t, "systemd") }

// testCaps holds for whatever enforces the caps.
func testCaps(t *testing.T, enforcer string) {
	for name, test := range map[string]func(*testing.T, *harness.Env, string){
		"a hog ends the whole job":           hogIsKilled,
		"a job under its cap is spared":      modestJobIsSpared,
		"files in memory count":              filesCount,
		"a fork storm stops":                 stormStops,
		"a kill from outside is not blamed":  outsideKill,
		"a session loses only the hog":       sessionLosesOnlyTheHog,
		"a session's hog is named its cause": sessionDiesOfItsHog,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.New(t), enforcer)
		})
	}
}

func hogIsKilled(t *testing.T, e *harness.Env, enforcer string) {
	j := start(t, e, "--memory 100M", hog(400, "sleep 60")+"; echo survived")
	r := j.ends(137, "memory")
	j.Wait().Says("memory cap of 100 MiB", "--memory").Omits("survived")
	if r.EnforcedBy != enforcer || r.Peak < 100*mib || r.Peak > 420*mib {
		t.Errorf("the report is %+v", r)
	}
}

func modestJobIsSpared(t *testing.T, e *harness.Env, _ string) {
	j := start(t, e, "--memory 100M --cpus 1", "echo cpus $(nproc); "+hog(50, "true"))
	r := j.ends(0, "exit")
	j.Wait().Prints("cpus 1\n", "full")
	if r.Peak < 50*mib || r.Peak > 100*mib || r.CPU <= 0 {
		t.Errorf("the report is %+v", r)
	}
}

func filesCount(t *testing.T, e *harness.Env, _ string) {
	start(t, e, "--memory 40M", "for dir in /dev/shm ~; do head -c 30M /dev/zero >$dir/file; done; cat").ends(137, "memory")
}

// storm tries to start 100 processes. A shell gives up at the first that is refused.
const storm = `i=0; while [ $((i += 1)) -le 100 ]; do sleep 60 & echo $i >count; done; cat`

func stormStops(t *testing.T, e *harness.Env, enforcer string) {
	j := start(t, e, "--tasks 30", storm)
	if enforcer == "watchdog" && os.Getuid() == 0 {
		j.ends(137, "tasks") // the kernel refuses root nothing
	} else if j.ends(j.Wait().Fails().Code, "tasks"); figure(t, e.Read("count"), "") >= 30 {
		t.Errorf("it started %s", e.Read("count"))
	}
	j.Wait().Says("--tasks")
}

func outsideKill(t *testing.T, e *harness.Env, _ string) {
	// Close to its cap, where a guess from the figures would go wrong.
	j := start(t, e, "--memory 60M", hog(40, "sleep 60")+" & exec cat").awaits("full")
	if err := syscall.Kill(pidOf(t, e, "cat"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	j.ends(137, "signal")
	j.Wait().Omits("memory")
}

type session struct {
	State, Cause string
	ExitCode     int `json:"exit_code"`
}

func runSession(e *harness.Env, script string) (s session) {
	e.Sbx("spawn", "shell", "--name", "s", "--net", "none", "--memory", "60M", "--prompt", script)
	e.Sbx("status", "--json", "s").JSON(&s)
	return s
}

// deadlyHog holds 200 MiB in the shell's own process until it is killed.
const deadlyHog = "mkfifo /tmp/pipe; exec dd if=/dev/zero bs=200M count=1 iflag=fullblock 1<>/tmp/pipe"

func sessionLosesOnlyTheHog(t *testing.T, e *harness.Env, _ string) {
	got := runSession(e, "("+deadlyHog+"); [ $? = 137 ] && exit 7")
	if want := (session{"failed", "exit", 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func sessionDiesOfItsHog(t *testing.T, e *harness.Env, _ string) {
	if got, want := runSession(e, deadlyHog), (session{"failed", "memory", 137}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestUncappedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	j := start(t, e, "--enforce off --memory 100M --tasks 30", hog(400, "sleep 0.3")+"; "+storm).awaits("full")
	j.input.Close()
	if r := j.ends(0, "exit"); r.EnforcedBy != "off" || e.Read("count") != "100\n" {
		t.Errorf("the report is %+v after %s forks", r, e.Read("count"))
	}
	e.Sbx("--enforce", "systemd", "--", "touch", "ran").Exits(125).Says("no systemd user manager", "doctor")
	if e.Exists("ran") {
		t.Error("the job ran")
	}
	e.Sbx("--", "true").OK().Says("watchdog")
	e.Sbx("--enforce", "watchdog", "--", "true").OK().Omits("watchdog")
	e.Sbx("--cpus", "0.5", "--", "true").OK().Says("0.5 is rounded up to 1")
}
