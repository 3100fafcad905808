package job

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"sylph-sbx/internal/govern"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

const (
	exitKilled = exitSignal + int(syscall.SIGKILL)
	// killFallout is how long after a kill a process can still be dying of it.
	killFallout = 5 * time.Second
)

// overrunsSoFar is for a process that is about to start. Before the first there are none to read.
func (g *governor) overrunsSoFar(first bool) scope.Overruns {
	if first {
		return scope.Overruns{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	all, _ := g.allOverruns()
	return all
}

// allOverruns adds the kernel's counts to ours, with the reason for the latest kill.
func (g *governor) allOverruns() (all scope.Overruns, why string) {
	all, why = g.overruns, g.why
	if unit := g.job.caps.unit; unit != nil {
		kernel := unit.Overruns()
		all.Kills += kernel.Kills
		all.Refusals += kernel.Refusals
		if kernel.LastKill.After(all.LastKill) {
			all.Cause, all.LastKill, why = kernel.Cause, kernel.LastKill, ""
		}
	}
	return all, why
}

// blame names the cap that ended a process, if one did since it started.
func (g *governor) blame(end End, before scope.Overruns) End {
	g.mu.Lock()
	defer g.mu.Unlock()
	end.Limits = g.rules.Limits
	// What a fork storm has left tells of it, and so does the gap that a kill has left.
	if g.rules.Watchdog && (end.ExitCode != 0 || g.group != nil) && g.open() {
		g.sample()
	}
	if g.failure != nil && end.Signal == syscall.SIGKILL {
		end.Detail = "it could not be watched: " + g.failure.Error()
		return end
	}
	now, why := g.allOverruns()
	end.Kills = now.Kills - before.Kills
	// Where a job outlives a kill, an old one says nothing of this end. A shell
	// passes on the kill of its last command as its own status.
	diedOfKill := !g.rules.KillOne || end.ExitCode == exitKilled && time.Since(now.LastKill) < killFallout
	// A program that is refused a fork or a thread exits, or aborts.
	gaveUp := end.ExitCode != 0 && (end.Signal == 0 || end.Signal == syscall.SIGABRT)
	// The kernel tells no watchdog that it refused the last process to fit a fork.
	wasFull := g.rules.Watchdog && g.last.Tasks+1 >= g.rules.Limits.Tasks
	switch {
	case end.Kills > 0 && diedOfKill:
		return g.killed(end, now.Cause, why)
	case gaveUp && (now.Refusals > before.Refusals || wasFull):
		end.Cause = Tasks
		if unit := g.job.caps.unit; unit != nil && !g.rules.Watchdog {
			if name, limit := scope.Around(unit).TaskLimit(unit.Usage().Tasks, end.Limits.Tasks); name != "" {
				end.Detail = fmt.Sprintf("%s reached its limit of %d processes and threads", text.Line(name, 0), limit)
			}
		}
	}
	return end
}

func (g *governor) killed(end End, cause scope.Cause, why string) End {
	end.ExitCode, end.Signal, end.Detail = exitKilled, syscall.SIGKILL, why
	switch cause {
	case scope.Memory:
		end.Cause = Memory
		end.Detail, end.Crowded = govern.Culprit(g.fullest)
	case scope.Tasks:
		end.Cause = Tasks
	case scope.Disk:
		end.Cause = Disk
	case scope.SharedMemory, scope.HostMemory:
		name, limit := scope.Around(g.job.caps.unit).Exhausted()
		if end.Cause = SharedMemory; cause == scope.HostMemory || name == scope.Slice {
			end.Cause, end.Detail = MachineMemory, cmp.Or(why, govern.Shortage(name, limit))
		}
	}
	return end
}

// noticeKernelKill is for a job with no cgroup to count its kills. If the kernel has
// killed for memory just as the job's largest process went, that was the victim: a
// job's processes are its first choice.
func (g *governor) noticeKernelKill(now scope.Sample) {
	if now.Firm < sizable && g.last.Firm < sizable {
		return
	}
	before, largest := g.kernelKills, g.last.Largest()
	g.kernelKills = scope.KernelKills()
	gone := !slices.ContainsFunc(now.Processes, func(p scope.Process) bool { return p.PID == largest.PID && p.Memory > 0 })
	if gone && g.kernelKills > before && largest.Memory >= sizable && g.state.WasShort() {
		g.overruns.AddKills(1, scope.HostMemory)
		g.why = ""
		if !g.rules.KillOne {
			_ = g.group.Signal(scope.Init, syscall.SIGKILL) // as in a scope
		}
	}
}
