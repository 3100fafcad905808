package scope

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestDescendantsAreAGroup(t *testing.T) {
	shell := exec.Command("sh", "-c", "sleep 60 & sh -c 'sleep 60 & echo up; wait' & wait")
	output := assert.Must(shell.StdoutPipe())
	assert.NoError(t, shell.Start())
	assert.Must(bufio.NewReader(output).ReadString('\n'))
	var group Group = assert.Must(OpenDescendants(shell.Process.Pid, Limits{}))
	defer group.Close()
	stopped := func() int {
		return len(slices.DeleteFunc(group.Sample().Processes, func(p Process) bool { return !p.Stopped }))
	}

	if all := group.Sample().Processes; len(all) != 4 || all[0].PID != Init || all[1].Parent != Init || !all[1].Watched || all[2].Watched {
		t.Errorf("the processes are %+v", all)
	}
	group.Freeze() // a process stops only when it next has a CPU
	harness.Eventually(t, "three are stopped", func() bool { return stopped() == 3 })
	if group.Thaw(); stopped() != 0 {
		t.Errorf("thawed, %d are stopped", stopped())
	}
	assert.NoError(t, group.Signal(Init, syscall.SIGKILL))
	assert.Must(io.ReadAll(output)) // each of them has it open
	if shell.Wait() == nil {
		t.Error("the shell was not killed")
	}
}

func TestTheBudgetLiftsNoLimitOfTheUsers(t *testing.T) {
	var now Limits
	var description string
	for i, step := range []struct{ user, budget, want Limits }{
		{Limits{}, Limits{800, 2, 0}, Limits{800, 2, 0}},
		{Limits{}, Limits{900, 0, 0}, Limits{900, 0, 0}},
		{Limits{300, 0.5, 200}, Limits{900, 0, 0}, Limits{300, 0.5, 200}},
		{Limits{}, Limits{100, 0.25, 0}, Limits{100, 0.25, 200}},
		{Limits{}, Limits{900, 0, 0}, Limits{300, 0.5, 200}},
	} {
		if step.user != (Limits{}) {
			now = step.user
		}
		if now, description = mergeBudget(step.budget, now, description); now != step.want {
			t.Errorf("step %d gives %v, want %v", i, now, step.want)
		}
	}
}

func TestAProcessMayHaveAnyName(t *testing.T) {
	const stat = "7 (%s) T 1 7 7 0 -1 64 0 0 0 0 3 4 0 0 20 0 2 0 500 4096 9 0\n"
	for _, name := range []string{"cc1plus", "a) R 9 (b", ""} {
		one, _ := parseStat(7, fmt.Appendf(nil, stat, name))
		if one.Name != name || !one.Stopped || one.Parent != 1 || one.CPU != 7*tick || one.Threads != 2 || !one.forked || one.resident != 9 {
			t.Errorf("%q reads as %+v", name, one)
		}
	}
}
