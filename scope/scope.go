// Package scope caps the memory, CPU time and tasks of a tree of processes,
// and tells which cap it ran into.
//
// A [Scope] has the kernel do it, through a transient unit of the systemd user
// manager. Where there is no such manager, a [Watchdog] measures a PID
// namespace and kills on overrun, which stops accidents but not a determined
// program. A caller that makes its own decisions uses either through [Group].
//
// Usage and Overruns are safe for concurrent use, and still answer after the
// processes have gone. Take the final Usage while one of them lives, since the
// kernel's figures go with them.
package scope

import (
	"context"
	"syscall"
	"time"
)

// Limits are caps on a tree of processes as a whole. A zero field is no cap.
type Limits struct {
	Memory int64   // bytes, files in a tmpfs included; a memory cap also forbids swap
	CPUs   float64 // CPU seconds per second
	Tasks  int     // processes and threads
}

// Config says what to enforce.
type Config struct {
	Limits Limits
	// Budget caps all of this user's scopes together. The latest scope to start
	// sets it for all, unless its Budget is zero as a whole. It lifts no limit
	// that the user has put on the slice.
	Budget Limits
	// KillOne ends only the largest process when memory runs out, not all.
	KillOne bool
}

// Group measures and steers a tree of processes, and decides
// nothing. A [Tree] is one, and [Scope.Group] gives one that has a cgroup. Only
// one goroutine may use it at a time.
type Group interface {
	Sample() Sample
	// Set changes the caps.
	Set(context.Context, Limits) error
	// Freeze stops every process but the first, and Thaw continues those.
	Freeze()
	Thaw()
	// Signal takes a PID of a Sample. SIGKILL to [Init] ends everything.
	Signal(pid int, signal syscall.Signal) error
	// Reclaim drops up to that much of the group's page cache, if it can tell which that is.
	Reclaim(bytes int64)
	// Close ends no process.
	Close() error
}

// Init is the PID of a namespace's first process.
const Init = 1

// Usage is what the processes use now, and have used so far.
type Usage struct {
	Memory     int64
	PeakMemory int64
	CPU        time.Duration
	Tasks      int
}

// Sample is one look at a Group.
type Sample struct {
	Usage
	Firm      int64     // the part of Memory that the kernel cannot drop
	Files     int64     // the part of Firm that is files in a tmpfs
	Processes []Process // the oldest first, and so parents before children
}

// Process is one process of a Sample.
type Process struct {
	PID, Parent int
	Name        string        // as it calls itself: not to be trusted
	Start       time.Duration // since boot
	CPU         time.Duration // its own
	Threads     int
	Memory      int64 // its share of Firm
	// Promised is the memory that it has asked for, touched or not. It is 0 with
	// threads, whose stacks and arenas mostly stay untouched.
	Promised int64

	Running   bool // or ready to
	Blocked   bool // on a pipe, a socket or a child; only told while some process is stopped
	Stopped   bool
	Signalled bool // stopped, with a request to end that it has yet to see
	Watched   bool // it is the first program, or leads a shell's foreground job: its parent acts on its stop
}

// Cause is the reason for a kill.
type Cause int

// The causes of a kill. A signal from another process is none of them.
const (
	Memory       Cause = iota + 1 // Limits.Memory
	SharedMemory                  // Budget.Memory
	HostMemory                    // neither: the machine, or a cgroup above the budget, ran out
	Tasks                         // Limits.Tasks; a Scope refuses the fork instead
	Disk                          // a file system reached its floor; never from this package
)

// Overruns tells how the processes have run into their caps. The counts only
// grow: to attribute one process's end, compare them with those at its start.
type Overruns struct {
	Kills    int
	Cause    Cause     // of the latest kill
	LastKill time.Time // when that kill was noticed, within a second of it
	Refusals int       // how often the task cap was reached
}

// AddKills counts kills that were noticed just now.
func (o *Overruns) AddKills(n int, cause Cause) {
	o.Kills += n
	o.Cause = cause
	o.LastKill = time.Now()
}
