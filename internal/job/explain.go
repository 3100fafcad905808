package job

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
)

// Explain is the one wording of how the process called who ended, with the way
// out if there is one. Took is left out if it is 0.
func (e End) Explain(who string, spec *plan.Spec, took time.Duration) (reason, hint string) {
	var after string
	if took > 0 {
		after = " after " + text.Duration(took)
	}
	limits := cmp.Or(e.Limits, spec.Limits)
	switch e.Cause {
	case Exit:
		reason = fmt.Sprint("exited with status ", e.ExitCode)
	case Signal:
		reason, hint = e.explainSignal()
	case Memory:
		reason = "was killed: it reached its memory cap of " + text.Bytes(limits.Memory) + after
		if e.Detail != "" {
			reason += "; " + e.Detail
		}
		hint = "raise it with --memory"
		if e.Crowded {
			hint += ", or build with fewer jobs (-j)"
		}
	case MachineMemory:
		reason, hint = "was killed"+after+": "+e.Detail, "--memory would not help: free some memory, or build with fewer jobs (-j)"
	case Disk:
		reason, hint = "was killed"+after+": "+e.Detail, "make room there, or lower the floor with --min-free"
	case SharedMemory:
		reason = "was killed: all jobs together reached their budget of " + text.Bytes(spec.Budget.Memory) + after
		hint = "use --queue, or raise memory under [budget] in the config"
	case Tasks:
		reason = fmt.Sprintf("failed: it reached its cap of %d processes and threads", limits.Tasks)
		hint = "raise it with --tasks, or build with fewer jobs (-j)"
		if e.Detail != "" {
			reason, hint = "failed: "+e.Detail, "that limit is not sylph-sbx's: build with fewer jobs (-j)"
		}
	case Timeout:
		reason, hint = "was stopped: "+TimeIsUp(spec.Timeout), "raise it with --timeout"
	case Exposed:
		reason, hint = "was stopped: "+e.Detail, "run it again; a mask on the file's folder would survive this"
	case Stopped:
		reason = "was stopped"
	case Stdio, Budget, NeedsAuth, Unavailable, Verify, Error:
		reason = "failed: " + e.Detail
	}
	return who + " " + reason, hint
}

// TimeIsUp is the reason for the cause Timeout.
func TimeIsUp(limit time.Duration) string {
	return "it reached its time limit of " + text.Duration(limit)
}

func (e End) explainSignal() (reason, hint string) {
	reason = "died of " + cmp.Or(unix.SignalName(e.Signal), e.Signal.String())
	switch {
	case e.Detail != "":
		reason += ": " + e.Detail
	case e.Signal == syscall.SIGKILL:
		reason += ", which sylph-sbx did not send"
	case e.Signal == syscall.SIGSYS:
		hint = "a 32-bit program needs --allow 32bit"
	}
	return reason, hint
}
