package job

import (
	"errors"
	"io/fs"
	"syscall"

	"sylph-sbx/internal/config"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// Cause is why a process ended.
type Cause string

// The causes.
const (
	Exit         Cause = "exit"          // by itself
	Signal       Cause = "signal"        // a signal that we did not decide on
	Memory       Cause = "memory"        // the job's own cap
	SharedMemory Cause = "shared-memory" // the budget of all jobs
	// MachineMemory is the machine's, or a limit on a cgroup above ours.
	MachineMemory Cause = "machine-memory"
	Disk          Cause = "disk" // --min-free
	Tasks         Cause = "tasks"
	Timeout       Cause = "timeout"
	Stopped       Cause = "stopped"
	Exposed       Cause = "exposed" // the host took away a mask
	Stdio         Cause = "stdio"   // we could not pass on all of its input or output

	// Only a session ends for these.
	Budget      Cause = "budget" // its --max-cost
	NeedsAuth   Cause = "needs-auth"
	Unavailable Cause = "unavailable" // the model's API, for too long
	Verify      Cause = "verify"
	Error       Cause = "error" // sylph-sbx could not go on
)

// The exit statuses that are not the program's own.
const (
	ExitTimeout  = 124
	ExitRefused  = 125 // sylph-sbx itself failed or refused
	exitCannot   = 126
	ExitNotFound = 127
	exitSignal   = 128
)

// End is how a process ended.
type End struct {
	ExitCode int            `json:"exit_code"`
	Cause    Cause          `json:"cause"`
	Signal   syscall.Signal `json:"signal,omitempty"` // that it died of, whatever the cause
	Detail   string         `json:"detail,omitempty"`
	// Kills counts the job's processes that a cap ended meanwhile.
	Kills int `json:"-"`
	// Limits are the caps that the job had by then.
	Limits scope.Limits `json:"-"`
	// Crowded is set if no one step or folder took most of the memory that ran out.
	Crowded bool `json:"-"`
}

// Result is how a job's command ended and what the job used, as in --report.
type Result struct {
	End
	EnforcedBy      config.Enforce `json:"enforced_by"`
	CapsOnly        bool           `json:"caps_only,omitempty"`
	WallSeconds     float64        `json:"wall_seconds"`
	HeldSeconds     float64        `json:"held_seconds"`
	CPUSeconds      float64        `json:"cpu_seconds"`
	PeakMemoryBytes int64          `json:"peak_memory_bytes"`
	HostsReached    []string       `json:"hosts_reached"`
	HostsRefused    []string       `json:"hosts_refused"`
}

// Refusal is the result of a job that could not be started.
func Refusal() Result {
	return Result{
		End:        End{ExitCode: ExitRefused, Cause: Exit},
		EnforcedBy: config.EnforceOff, HostsReached: []string{}, HostsRefused: []string{},
	}
}

func (r Result) withEnd(end End) Result {
	r.End = end
	return r
}

func ended(status syscall.WaitStatus) End {
	if status.Signaled() {
		return End{ExitCode: exitSignal + int(status.Signal()), Cause: Signal, Signal: status.Signal()}
	}
	return End{ExitCode: status.ExitStatus(), Cause: Exit}
}

// withLoss keeps a process whose input or output was cut off from passing for a
// success, or for the victim of a reader that had seen enough.
func (e End) withLoss(lost error) End {
	if lost == nil || e.Cause != Exit && e.Signal != syscall.SIGPIPE {
		return e
	}
	if e.ExitCode == 0 || e.ExitCode == exitSignal+int(syscall.SIGPIPE) {
		e.ExitCode = ExitRefused
	}
	e.Cause, e.Detail = Stdio, lost.Error()
	return e
}

// notRun is the end of a process that could not be started.
func notRun(err error) End {
	if _, ofProgram := errors.AsType[*sandbox.ExecError](err); !ofProgram {
		return Refusal().End
	}
	return End{ExitCode: ShellStatus(err), Cause: Exit}
}

// ShellStatus is what a shell exits with when it cannot run a program for that reason.
func ShellStatus(err error) int {
	if errors.Is(err, fs.ErrNotExist) {
		return ExitNotFound
	}
	return exitCannot
}
