// Package caps_test drives the caps, the budget, the queue, locks, ps and doctor.
// Every hog and storm here ends by itself, so a broken cap cannot hurt the machine.
package caps_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

const mib = 1 << 20

func TestMain(m *testing.M) { harness.Main(m) }

// hog is a pipeline that takes that many MiB, prints "full" and runs then. It
// keeps the memory until then ends.
func hog(size int, then string) string {
	return fmt.Sprintf("dd if=/dev/zero bs=%dM count=1 iflag=fullblock status=none |"+
		" { [ $(head -c 1 | wc -c) = 1 ] && echo full && %s; }", size, then)
}

type report struct {
	ExitCode   int     `json:"exit_code"`
	Cause      string  `json:"cause"`
	EnforcedBy string  `json:"enforced_by"`
	Wall       float64 `json:"wall_seconds"`
	Held       float64 `json:"held_seconds"`
	CPU        float64 `json:"cpu_seconds"`
	Peak       int64   `json:"peak_memory_bytes"`
}

// job is a script that runs in a sandbox. Its stdin stays open until finish.
type job struct {
	*harness.Process
	t      *testing.T
	e      *harness.Env
	report string
	input  *os.File
}

func start(t *testing.T, e *harness.Env, flags, script string) job {
	t.Helper()
	report, err := os.CreateTemp(e.Root, "report")
	if err != nil {
		t.Fatal(err)
	}
	report.Close()
	args := append(strings.Fields(flags), "--report", report.Name(), "--", "sh", "-c", script)
	cmd := e.Command("sylph-sbx", args...)
	stdin, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	t.Cleanup(func() { input.Close() })
	cmd.Stdin = stdin
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // the tests' own group may be orphaned, and then SIGTSTP stops nothing
	return job{e.Start(cmd), t, e, report.Name(), input}
}

// hold starts a job that prints "started" and runs until finish.
func hold(t *testing.T, e *harness.Env, flags string) job {
	t.Helper()
	return start(t, e, flags, "echo started; cat")
}

func (j job) awaits(want string) job {
	j.t.Helper()
	j.Await(want)
	return j
}

func (j job) finish() harness.Result {
	j.t.Helper()
	j.input.Close()
	return j.Wait()
}

// ends requires the job to end by itself, in that way.
func (j job) ends(code int, cause string) report {
	j.t.Helper()
	result := j.Wait().Exits(code)
	var r report
	if err := json.Unmarshal([]byte(j.e.Read(j.report)), &r); err != nil || r.ExitCode != code || r.Cause != cause {
		j.t.Fatalf("want status %d and cause %s in the report: %+v, %v\n%s", code, cause, r, err, result)
	}
	return r
}

// pidOf finds, from outside, the process of this Env that has that name.
func pidOf(t *testing.T, e *harness.Env, name string) (found int) {
	t.Helper()
	harness.Eventually(t, name+" runs", func() bool {
		return slices.ContainsFunc(e.Processes(), func(pid int) bool {
			comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
			found = pid
			return string(comm) == name+"\n"
		})
	})
	return found
}

// figure returns the number that follows key in text.
func figure(t *testing.T, text, key string) int {
	t.Helper()
	_, rest, _ := strings.Cut(text, key)
	n, err := strconv.Atoi(append(strings.Fields(rest), "")[0])
	if err != nil {
		t.Fatalf("no number follows %q in:\n%s", key, text)
	}
	return n
}

// onSmallDisk runs a script in a folder that is a file system of that size.
func onSmallDisk(e *harness.Env, size int, script string) harness.Result {
	return e.Run("bwrap", "--dev-bind", "/", "/", "--size", strconv.Itoa(size), "--tmpfs", e.Project, "--chdir", e.Project,
		"sh", "-c", script)
}
