package caps_test

import (
	"fmt"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
)

func (j job) pid() string { return strconv.Itoa(j.Process.Process.Pid) }

func TestPause(t *testing.T)        { testPause(t) }
func TestSystemdPause(t *testing.T) { testPause(t) }

func testPause(t *testing.T) {
	e := harness.New(t)
	const counter = "setsid sh -c 'while :; do echo >>count; sleep 0.01; done' & until [ -s count ]; do sleep 0.01; done; echo started; cat"
	j := start(t, e, "", counter).awaits("started")
	e.Sbx("pause", j.pid()).OK()
	e.Sbx("pause", j.pid()).OK()
	count := e.Read("count")
	e.Sbx("ps").OK().Prints("paused")
	if time.Sleep(300 * time.Millisecond); e.Read("count") != count {
		t.Error("it ran in its pause")
	}
	e.Sbx("unpause", "--all").OK()
	harness.Eventually(t, "it goes on", func() bool { return e.Read("count") != count })
	j.finish().OK()

	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: 137} {
		j = hold(t, e, "").awaits("started")
		e.Sbx("pause", "--all").OK()
		j.Signal(signal)
		j.Wait().Exits(code)
		harness.Eventually(t, "nothing is left", func() bool { return len(e.Processes()) == 0 })
	}
	e.Sbx("pause", j.pid()).Exits(125).Says(j.pid())
	e.Sbx("pause").Exits(125).Says("--all")
}

func TestAPauseStopsTheTimeLimit(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	j, witness := hold(t, e, "--timeout 8s").awaits("started"), hold(t, e, "--timeout 9s")
	e.Sbx("pause", j.pid()).OK()
	if witness.ends(124, "timeout"); j.Ended() {
		t.Fatal("it timed out in its pause")
	}
	e.Sbx("unpause", j.pid()).OK()
	j.ends(124, "timeout")
}

func TestResize(t *testing.T)        { testResize(t) }
func TestSystemdResize(t *testing.T) { testResize(t) }

func testResize(t *testing.T) {
	e := harness.New(t)
	e.Config("[budget]\nmemory = \"500M\"\n")
	other := hold(t, e, "--memory 100M").awaits("started")
	j := start(t, e, "--memory 50M --cpus 1 --tasks 30", `echo started; read go
		head -c 60M /dev/zero >~/file && head -c 60M /dev/zero >/dev/shm/file || exit
		for i in $(seq 40); do sleep 600 & done; echo cpus $(nproc); read go; `+hog(100, "sleep 600")).awaits("started")

	cpus := min(runtime.NumCPU(), 2)
	e.Sbx("resize", "--memory", "450M", "--tasks", "20", j.pid()).Exits(125).Says("450 MiB", "500 MiB", "100 MiB")
	e.Sbx("resize", "--cpus", "9999", j.pid()).Exits(125).Says("9999")
	e.Sbx("resize", j.pid()).Exits(125).Says("--memory")
	e.Sbx("ps").OK().Prints("/50 MiB", "/30 ")
	e.Sbx("resize", "--memory", "400M", "--cpus", fmt.Sprint(cpus), "--tasks", "100", j.pid()).OK()
	fmt.Fprintln(j.input)
	j.awaits(fmt.Sprint("cpus ", cpus))

	e.Sbx("resize", "--memory", "100M", j.pid()).Exits(125).Says("uses 1", "100 MiB")
	e.Sbx("resize", "--tasks", "30", j.pid()).Exits(125).Says("30")
	e.Sbx("resize", "--memory", "180M", j.pid()).OK()
	e.Sbx("ps").OK().Prints("/180 MiB", "/100 ")
	fmt.Fprintln(j.input)
	j.ends(137, "memory")
	j.Wait().Says("cap of 180 MiB")
	other.finish().OK()
}

func TestAJobThatRaisesItsOwnTaskLimitIsEnded(t *testing.T) {
	t.Parallel()
	start(t, harness.New(t), "--tasks 30", "ulimit -S -p 200; "+storm).ends(137, "tasks")
}
