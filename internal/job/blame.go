package job

import (
	"syscall"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/scope"
)

const (
	exitKilled = exitSignal + int(syscall.SIGKILL)
	// killFallout is how long after a kill a process can still be dying of it.
	killFallout = 5 * time.Second
)

// enforcer is a scope or a watchdog.
type enforcer interface {
	Usage() scope.Usage
	Overruns() scope.Overruns
}

// enforcers lists those at work, the one that sees the most last.
func (c *caps) enforcers() (all []enforcer) {
	if c.unit != nil {
		all = append(all, c.unit)
	}
	if watchdog := c.watchdog.running.Load(); watchdog != nil {
		all = append(all, watchdog)
	}
	return all
}

func (c *caps) usage() scope.Usage {
	all := c.enforcers()
	if len(all) == 0 {
		return scope.Usage{}
	}
	return all[len(all)-1].Usage()
}

// overruns is first called before the first process, when there can be none to read.
func (c *caps) overruns() (all scope.Overruns) {
	if !c.inUse.Swap(true) {
		return all
	}
	for _, enforcer := range c.enforcers() {
		one := enforcer.Overruns()
		all.Kills += one.Kills
		all.Refusals += one.Refusals
		if one.LastKill.After(all.LastKill) {
			all.Cause, all.LastKill = one.Cause, one.LastKill
		}
	}
	return all
}

// blame names the cap that ended a process, if one did since it started.
func (c *caps) blame(end End, before scope.Overruns) End {
	if end.ExitCode != 0 && c.enforcedBy == config.EnforceWatchdog {
		c.watchdog.start() // what a fork storm has left tells of it
	}
	if failure := c.watchdog.failure.Load(); failure != nil && end.Signal == syscall.SIGKILL {
		end.Detail = "its watchdog could not start: " + (*failure).Error()
		return end
	}
	now := c.overruns()
	end.Kills = now.Kills - before.Kills
	// Where a job outlives a kill, an old one says nothing of this end. A shell
	// passes on the kill of its last command as its own status.
	diedOfKill := !c.config.KillOne || end.ExitCode == exitKilled && time.Since(now.LastKill) < killFallout
	// A program that is refused a fork or a thread exits, or aborts.
	gaveUp := end.ExitCode != 0 && (end.Signal == 0 || end.Signal == syscall.SIGABRT)
	switch {
	case end.Kills > 0 && diedOfKill:
		return killed(end, now.Cause)
	case gaveUp && (now.Refusals > before.Refusals || c.wasFull()):
		end.Cause = Tasks
	}
	return end
}

// wasFull tells whether a process that has just ended was the last to fit under
// the task cap. The kernel then refused its fork, and told no watchdog.
func (c *caps) wasFull() bool {
	limit := c.config.Limits.Tasks
	return c.enforcedBy == config.EnforceWatchdog && limit > 0 && c.usage().Tasks+1 >= limit
}

func killed(end End, cause scope.Cause) End {
	end.ExitCode, end.Signal = exitKilled, syscall.SIGKILL
	switch cause {
	case scope.Memory:
		end.Cause = Memory
	case scope.SharedMemory:
		end.Cause = SharedMemory
	case scope.Tasks:
		end.Cause = Tasks
	case scope.HostMemory:
		end.Cause, end.Detail = Signal, "the machine ran out of memory"
	}
	return end
}
