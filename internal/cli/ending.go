package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
)

// tellEnd says why a command ended, unless it simply exited. That is no mere
// notice, so --quiet keeps it.
func tellEnd(spec *plan.Spec, result job.Result, quiet bool) {
	reason, hint := describeEnd(spec, result)
	if reason != "" {
		notice(reason)
	}
	if hint != "" && !quiet {
		notice("hint: " + hint)
	}
}

func describeEnd(spec *plan.Spec, result job.Result) (reason, hint string) {
	name := filepath.Base(spec.Argv[0])
	after := text.Duration(time.Duration(result.WallSeconds * float64(time.Second)))
	switch result.Cause {
	case job.Memory:
		return fmt.Sprintf("%s was killed: it reached its memory cap of %s after %s", name, text.Bytes(spec.Limits.Memory), after),
			"raise it with --memory, or build with fewer jobs (-j)"
	case job.SharedMemory:
		return fmt.Sprintf("%s was killed: all jobs together reached their budget of %s after %s",
				name, text.Bytes(spec.Budget.Memory), after),
			"use --queue, or raise memory under [budget] in the config"
	case job.Tasks:
		return fmt.Sprintf("%s failed: it reached its cap of %d processes and threads", name, spec.Limits.Tasks),
			"raise it with --tasks, or build with fewer jobs (-j)"
	case job.Timeout:
		return fmt.Sprintf("%s was stopped: it reached its time limit of %s", name, text.Duration(spec.Timeout)),
			"raise it with --timeout"
	case job.Exposed:
		return fmt.Sprintf("%s was stopped: %s", name, result.Detail),
			"run it again; a mask on the file's folder would survive this"
	case job.Stdio:
		return fmt.Sprintf("%s failed: %s", name, result.Detail), ""
	case job.Signal:
		return describeSignal(name, result.End)
	}
	return "", ""
}

func describeSignal(name string, end job.End) (reason, hint string) {
	if end.Signal == syscall.SIGINT || end.Signal == syscall.SIGPIPE { // a shell is silent about these too
		return "", ""
	}
	reason = name + " died of " + cmp.Or(unix.SignalName(end.Signal), end.Signal.String())
	switch {
	case end.Detail != "":
		reason += ": " + end.Detail
	case end.Signal == syscall.SIGKILL:
		reason += ", which sylph-sbx did not send"
	case end.Signal == syscall.SIGSYS:
		hint = "a 32-bit program needs --allow 32bit"
	}
	return reason, hint
}
