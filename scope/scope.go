// Package scope caps the memory, CPU time and tasks of a tree of processes,
// and tells which cap it ran into.
//
// A [Scope] has the kernel do it, through a transient unit of the systemd user
// manager. Where there is no such manager, a [Watchdog] measures a PID
// namespace and kills on overrun, which stops accidents but not a determined
// program. Neither writes to a cgroup.
//
// The Usage and Overruns methods of both are safe for concurrent use, and still
// answer after the processes have gone. Take the final Usage while one of them
// lives, since the kernel's figures go with them.
package scope

import (
	"sync"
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
	// sets it for all, unless its Budget is zero as a whole.
	Budget Limits
	// KillOne ends only the largest process when memory runs out, not all.
	KillOne bool
}

// Usage is what the processes use now, and have used so far.
type Usage struct {
	Memory     int64
	PeakMemory int64
	CPU        time.Duration
	Tasks      int
}

// Cause is the reason for a kill.
type Cause int

// The causes of a kill. A signal from another process is none of them.
const (
	Memory       Cause = iota + 1 // Limits.Memory
	SharedMemory                  // Budget.Memory
	HostMemory                    // neither: the machine, or a cgroup above the budget, ran out
	Tasks                         // Limits.Tasks; a Scope refuses the fork instead
)

// Overruns tells how the processes have run into their caps. The counts only
// grow: to attribute one process's end, compare them with those at its start.
type Overruns struct {
	Kills    int
	Cause    Cause     // of the latest kill
	LastKill time.Time // when that kill was noticed, within a second of it
	Refusals int       // how often the task cap was reached
}

func (o *Overruns) addKills(n int, cause Cause) {
	o.Kills += n
	o.Cause = cause
	o.LastKill = time.Now()
}

// repeat calls look after first, and again after each pause that look returns,
// until stop is called. No call is under way once stop has returned.
func repeat(first time.Duration, look func() time.Duration) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(first, func() {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			timer.Reset(look())
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
