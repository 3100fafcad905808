package caps_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

var supervisorKills = flag.Int("supervisor-kills", 8, "how many supervisors TestGuestKilledSupervisorLeavesNoUnit kills")

func awaitNoUnit(t *testing.T, e *harness.Env) {
	t.Helper()
	var listed string
	defer func() { t.Logf("units: %q", listed) }()
	harness.Eventually(t, "no unit is left", func() bool {
		listed = e.Sh("systemctl --user list-units --all --plain --no-legend 'sylph-*'")
		return listed == ""
	})
}

func TestGuestHogIsKilledWithoutSwapping(t *testing.T) {
	e := harness.New(t)
	if figure(t, e.Read("/proc/meminfo"), "SwapFree:") < 400<<10 {
		t.Fatal("the hog would not fit in swap anyway")
	}
	before := figure(t, e.Read("/proc/vmstat"), "pswpout")
	j := start(t, e, "--memory 100M", hog(400, "true"))
	j.ends(137, "memory")
	j.Wait().Omits("full")
	if swapped := figure(t, e.Read("/proc/vmstat"), "pswpout") - before; swapped != 0 {
		t.Errorf("%d pages were swapped out", swapped)
	}
	awaitNoUnit(t, e)
}

func TestSystemdHalfACore(t *testing.T) {
	t.Parallel()
	// Ten periods in which it ran out of its quota, however busy the machine is.
	const script = `cat /sys/fs/cgroup/cpu.max; while :; do
		while read key value; do [ $key = nr_throttled ] && [ $value -ge 10 ] && exit; done </sys/fs/cgroup/cpu.stat
	done`
	j := start(t, harness.New(t), "--cpus 0.5 --timeout 2m", script)
	r := j.ends(0, "exit")
	j.Wait().Prints("50000 100000")
	if r.CPU < 0.45 || r.CPU > r.Wall/2+0.1 {
		t.Errorf("it used %.2f CPU seconds in %.2f", r.CPU, r.Wall)
	}
}

func TestSystemdJobCannotLiftItsCaps(t *testing.T) {
	t.Parallel()
	const script = `cd /sys/fs/cgroup; [ -f memory.max ] || cd ./$(cut -d: -f3 /proc/self/cgroup)
		unit=$(cat "$1/unit"); export XDG_RUNTIME_DIR=/run/user/$(id -u)
		(echo max >pids.max) 2>/dev/null && echo by file
		systemctl --user set-property --runtime $unit MemoryMax=1G 2>/dev/null && echo by manager
		echo caps $(cat memory.max pids.max)`
	for _, mode := range []string{"--whitelist", "--blacklist"} {
		e := harness.New(t)
		e.Write("lift.sh", script)
		j := start(t, e, mode+" --memory 100M --tasks 64", `echo started; cat; sh lift.sh "$PWD"`).awaits("started")
		e.Write("unit", unitOf(t, e, "cat"))
		e.Sh("systemctl --user set-property --runtime $(cat unit) TasksMax=65") // from outside, it can be done
		j.finish().OK().Prints("caps 104857600 65").Omits("by file", "by manager")
	}
}

func TestSystemdKillOfTheWholeScopeIsNotBlamed(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	j := hold(t, e, "").awaits("started")
	e.Run("systemctl", "--user", "kill", "--signal=KILL", unitOf(t, e, "cat"))
	j.ends(137, "signal")
	j.Wait().Omits("memory")
}

func unitOf(t *testing.T, e *harness.Env, program string) string {
	t.Helper()
	unit := filepath.Base(strings.TrimSpace(e.Read(fmt.Sprintf("/proc/%d/cgroup", pidOf(t, e, program)))))
	if !strings.HasPrefix(unit, "sylph-") {
		t.Fatalf("%s runs in %s", program, unit)
	}
	return unit
}

func TestGuestJobsTogetherStayInTheBudget(t *testing.T) {
	e := harness.New(t)
	outside := e.Start(e.Command("sh", "-c", hog(120, "sleep 600"))).Await("full")
	e.Config("[budget]\nmemory = \"130M\"\n")
	large := start(t, e, "--memory 120M", hog(90, "sleep 600")).awaits("full")
	small := start(t, e, "--memory 120M", hog(50, "true"))
	large.ends(137, "shared-memory")
	large.Wait().Says("budget")
	small.ends(0, "exit")
	// The kill for the budget, a moment ago, is not blamed for one for a job's own cap.
	start(t, e, "--memory 30M", hog(50, "true")).ends(137, "memory")
	if pidOf(t, e, "dd"); outside.Ended() {
		t.Error("the process outside was killed")
	}

	e.Config("[budget]\nmemory = \"300M\"\n")
	large = start(t, e, "--memory 120M", "exec 3<&0; "+hog(90, "cat <&3")).awaits("full")
	start(t, e, "--memory 120M", hog(50, "true")).ends(0, "exit")
	large.finish().OK()
}

func TestGuestCPUBudgetFollowsTheConfigAlone(t *testing.T) {
	e := harness.New(t)
	const quota = "cat /sys/fs/cgroup$(systemctl --user show -P ControlGroup sylph.slice)/cpu.max"
	e.Config("[budget]\ncpus = 1.5\n")
	hold(t, e, "").awaits("started")
	e.Run("sh", "-c", quota).Prints("150000 100000")
	e.Config("")
	e.Run("taskset", "-c", "0", "sylph-sbx", "--tasks", "99999999", "--", "true").OK().Omits("watchdog")
	e.Run("sh", "-c", quota).Prints("max 100000")
}

// The first sandbox, with the old copy of /etc, is dropped, and its scope with it.
func TestGuestALaunchThatStartsOverKeepsItsCaps(t *testing.T) {
	e := harness.New(t)
	e.Sbx("true").OK()
	e.Sh("echo new | sudo tee /etc/over.conf")
	defer e.Sh("sudo rm /etc/over.conf")
	e.Sbx("--enforce", "systemd", "--memory", "64M", "cat", "/etc/over.conf", "/sys/fs/cgroup/memory.max").OK().Prints("new\n67108864")
	awaitNoUnit(t, e)
}

func TestGuestKilledSupervisorLeavesNoUnit(t *testing.T) {
	e := harness.New(t)
	began := time.Now()
	first := hold(t, e, "").awaits("started")
	startUp := time.Since(began)
	unitOf(t, e, "cat")
	first.Signal(syscall.SIGKILL)
	awaitNoUnit(t, e)

	moments := rand.New(rand.NewPCG(1, 2))
	for range *supervisorKills {
		j := hold(t, e, "")
		time.Sleep(time.Duration(moments.Float64() * float64(startUp)))
		j.Signal(syscall.SIGKILL)
		j.Wait()
	}
	harness.Eventually(t, "no process is left", func() bool { return len(e.Processes()) == 0 })
	awaitNoUnit(t, e)
}

func TestGuestAKillBeforeTheMoveStrandsNoScope(t *testing.T) {
	e := harness.New(t)
	// Orphans stay zombies of ours, which systemd moves with no error and no effect.
	assert.NoError(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // as above
	// The start of every scope in the slice waits for this unit's.
	e.Sh("systemctl --user stop sylph.slice; systemd-run --user --no-block --unit gate -p Type=oneshot -p Before=sylph.slice sleep 600")
	owners := []*harness.Process{
		hold(t, e, "").Process, hold(t, e, "--caps-only").Process,
		e.Start(e.Command("sh", "-c", "systemd-run --user --scope --slice sylph.slice --unit unguarded true & exec sleep 600")),
	}
	awaitJobs := func(count int) {
		harness.Eventually(t, fmt.Sprintf("%d scopes wait", count), func() bool {
			return strings.Count(e.Sh("systemctl --user list-jobs --no-legend '*.scope'"), ".scope") == count
		})
	}
	awaitJobs(len(owners))
	assert.NoError(t, syscall.Kill(pidOf(t, e, "systemd-run"), syscall.SIGKILL))
	for _, owner := range owners {
		owner.Signal(syscall.SIGKILL)
		owner.Wait()
	}
	harness.Eventually(t, "no process is left", func() bool { return len(e.Processes()) == 0 })
	e.Sh("systemctl --user stop gate")
	awaitJobs(0)
	awaitNoUnit(t, e)
	e.Sh("systemctl --user is-active unguarded.scope; systemctl --user stop unguarded.scope")
}

func TestSystemdASupervisorHiddenFromTheManagerGetsItsScope(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// A program that its user cannot read is not dumpable.
	e.Run("install", "-m", "111", harness.Staged("bin/sylph-sbx"), e.Home).OK()
	e.Run(e.Path("~/sylph-sbx"), "--caps-only", "--enforce", "systemd", "sh", "-c", "cat /proc/self/cgroup").OK().Prints("/sylph.slice/sylph-")
}

func TestGuestUnappliedCapsAreNeverSilent(t *testing.T) {
	e := harness.New(t)
	e.Sh("systemctl --user set-property --runtime sylph.slice DisableControllers='cpu pids'")
	t.Cleanup(func() { e.Sh("systemctl --user set-property --runtime sylph.slice DisableControllers=") })

	e.Sbx("--enforce", "systemd", "--", "true").Exits(125).Says("cpu, pids", "doctor")
	j := start(t, e, "--tasks 30", storm)
	if r := j.ends(j.Wait().Fails().Says("cpu, pids", "watchdog").Code, "tasks"); r.EnforcedBy != "watchdog" {
		t.Errorf("the report is %+v", r)
	}
	const held = `cat /run/sylph-sbx/job.json /sys/fs/cgroup/memory.max; grep processes /proc/self/limits | tr -s ' '
		taskset -c 0-1023 nproc | sed 's/^/cpus /'`
	e.Sbx("--tasks", "30", "--cpus", "1", "--memory", "100M", "sh", "-c", held).OK().
		Prints(`"watchdog"`, "104857600", "processes 30 ", "cpus 1\n")
	e.Sbx("doctor").OK().Prints("cpu, pids", "Delegate=cpu memory pids")
}

func TestGuestLimitsOfOthersStayAndAreNamed(t *testing.T) {
	e := harness.New(t)
	const slice = "systemctl --user show sylph.slice -p MemoryMax -p TasksMax -p CPUWeight"
	e.Sh("systemctl --user set-property --runtime sylph.slice MemoryMax=150M TasksMax=40")
	t.Cleanup(func() { e.Sh("systemctl --user set-property --runtime sylph.slice MemoryMax= TasksMax=") })

	j := start(t, e, "", hog(300, "sleep 60"))
	j.ends(137, "machine-memory")
	j.Wait().Says("sylph.slice reached its memory limit of 150 MiB")
	start(t, e, "", storm).Wait().Fails().Says("sylph.slice reached its limit of 40").Omits("4096")
	e.Run("sh", "-c", slice).Prints("MemoryMax=157286400", "TasksMax=40", "CPUWeight=15")
}
