package caps_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

type listed struct {
	PID        int
	State      string
	WaitingFor string  `json:"waiting_for"`
	EnforcedBy string  `json:"enforced_by"`
	Memory     int64   `json:"memory_bytes"`
	MemoryCap  int64   `json:"memory_cap_bytes"`
	CPUs       float64 `json:"cpus"`
	Tasks      int
}

func ps(e *harness.Env) (jobs []listed) {
	e.Sbx("ps", "--json").OK().JSON(&jobs)
	return jobs
}

func expectJobs(t *testing.T, e *harness.Env, running int, jobs ...job) {
	t.Helper()
	got := ps(e)
	if !slices.EqualFunc(got, jobs, func(l listed, j job) bool { return l.PID == j.Process.Process.Pid }) {
		t.Fatalf("ps lists %+v", got)
	}
	for i, l := range got {
		if (l.State == "running") != (i < running) {
			t.Fatalf("want %d running, and ps lists %+v", running, got)
		}
	}
}

func TestQueue(t *testing.T)     { testQueue(t) }
func TestRootQueue(t *testing.T) { testQueue(t) }

func testQueue(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Config("[budget]\nmemory = \"300M\"\n")
	e.Sbx("--queue", "--memory", "301M", "--", "true").Exits(125).Says("301 MiB", "budget of 300 MiB", "hint")

	first := hold(t, e, "--memory 200M").awaits("started")
	large := hold(t, e, "--queue --memory 300M").awaits("waiting for 300 MiB of memory, with 100 MiB of the 300 MiB budget free")
	small := hold(t, e, "--queue --memory 50M").awaits("1 ahead")
	e.Sbx("--memory", "300M", "--", "true").OK()
	expectJobs(t, e, 1, first, large, small)
	e.Sbx("ps").OK().Prints("queued", "take 200 MiB of the 300 MiB budget", fmt.Sprint(large.Process.Process.Pid, " waits for 300 MiB"))

	first.Signal(syscall.SIGKILL)
	large.awaits("started")
	expectJobs(t, e, 1, large, small)
	large.finish().OK()
	small.awaits("started").finish().OK()
	e.Sbx("ps", "--json").OK().Prints("[]")
}

func TestInterruptedWaiterLeavesTheQueue(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	holder := hold(t, e, "--lock gpu").awaits("started")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		waiter := hold(t, e, "--lock gpu").awaits("waiting for")
		waiter.Signal(signal)
		waiter.Wait().Exits(128 + int(signal)).Omits("started")
		expectJobs(t, e, 1, holder)
	}
}

func TestStoppedWaiterLetsOthersPass(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--lock gpu", "--queue --memory 200M"} {
		e := harness.New(t)
		e.Config("[budget]\nmemory = \"300M\"\n")
		holder := hold(t, e, flags).awaits("started")
		stopped := hold(t, e, flags).awaits("waiting for")
		last := hold(t, e, flags).awaits("waiting for")
		stopped.Signal(syscall.SIGSTOP)
		harness.Eventually(t, "the waiter has stopped", func() bool {
			return e.Sh(fmt.Sprintf("ps -Lo s= -p %d | sort -u", stopped.Process.Process.Pid)) == "T\n"
		})
		holder.finish().OK()
		last.awaits("started").finish().OK()
		stopped.Signal(syscall.SIGCONT)
		stopped.awaits("started").finish().OK()
	}
}

func TestLocks(t *testing.T)     { testLocks(t) }
func TestRootLocks(t *testing.T) { testLocks(t) }

func testLocks(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const path = "/run/sylph-sbx/locks/emulator"
	tryShared := func() harness.Result { return e.Sbx("--share-lock", "emulator", "--", "flock", "-n", path, "true") }

	holder := hold(t, e, "--lock emulator").awaits("started")
	next := hold(t, e, "--lock emulator").awaits(fmt.Sprintf(`lock "emulator", held by sh (pid %d)`, holder.Process.Process.Pid))
	e.Sbx("--lock", "other", "--", "true").OK()
	tryShared().Exits(1)
	holder.Signal(syscall.SIGKILL)
	next.awaits("started").finish().OK()
	tryShared().OK()

	long := start(t, e, "--share-lock emulator", "flock "+path+" sh -c 'echo taken; read line'; echo given back; cat").awaits("taken")
	short := hold(t, e, "--lock emulator").awaits("held by a job that shares it")
	fmt.Fprintln(long.input)
	short.awaits("started").finish().OK()
	long.finish().OK()

	e.Sbx("--", "test", "-e", path).Exits(1)
	e.Sbx("--share-lock", "emulator", "--", "sh", "-c", "rm -f "+path+" || echo x >"+path).Fails()
	e.Sbx("--lock", "emulator", "--share-lock", "emulator", "--", "flock", "-n", path, "true").OK()
	e.Sbx("--lock", "../x", "--", "true").Exits(125).Says("../x")
}

func TestPs(t *testing.T)        { testPs(t, "watchdog") }
func TestSystemdPs(t *testing.T) { testPs(t, "systemd") }

func testPs(t *testing.T, enforcer string) {
	t.Parallel()
	e := harness.New(t)
	start(t, e, "--memory 100M --cpus 1 --tasks 99 --timeout 3m", hog(30, "while :; do sleep 0.05; done")).awaits("full")
	harness.Eventually(t, "ps shows the job's use", func() bool {
		l := ps(e)[0]
		return l.EnforcedBy == enforcer && l.Memory > 30*mib && l.MemoryCap == 100*mib && l.Tasks > 3 && l.CPUs > 0
	})
	e.Sbx("--", "sylph-sbx", "ps").Exits(125).Says("cannot work inside a sandbox")
	e.Config("this is no TOML")
	e.Sbx("ps").OK().Prints("running", "MiB/100 MiB", "/99", "sh")
}
