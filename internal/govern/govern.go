// Package govern decides what to do about a running job: which of its processes
// to hold back, when it must give way to the machine, and when to end it. It reads
// and changes nothing, so a test can feed it any history.
package govern

import (
	"fmt"
	"slices"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// Rules are what a job is held to.
type Rules struct {
	scope.Config
	Watchdog bool // no kernel holds the caps and the budget, so we do
	Pace     bool
	Paused   bool
}

// Reading is what is known at one look.
type Reading struct {
	scope.Sample
	Elapsed time.Duration // since the last look
	Pools   []scope.Pool
	Others  Others
	Disks   []Disk
	Writes  *scope.Writes // only needed while a disk is Near its floor
}

// stirs tells whether a process that should be frozen is not.
func (r Reading) stirs() bool {
	return slices.ContainsFunc(r.Processes, func(p scope.Process) bool { return !p.Stopped && p.Memory > 0 && p.PID != scope.Init })
}

// Others is the memory of the user's other jobs.
type Others struct {
	Memory  int64
	Largest int64
}

// Verb is a kind of Action.
type Verb int

// The verbs.
const (
	Hold    Verb = iota // stop the process PID
	Release             // continue it
	Freeze              // stop all processes; Why is set when that is news
	Thaw
	Reclaim // drop Bytes of page cache
	Kill    // end the process PID, or with scope.Init all, for Cause
)

// Action is one thing to do.
type Action struct {
	Verb  Verb
	PID   int
	Bytes int64
	Cause scope.Cause
	Why   string
}

// State is what one look leaves for the next. It starts as the zero value.
type State struct {
	Wait time.Duration // until the next look
	Held Held

	pacer   pacer
	machine machine
	disks   disks
	victims []int         // killed, and still dying
	overFor time.Duration // how long all jobs have been over the budget
	calm    time.Duration // how long memory and tasks have not grown
	steady  time.Duration // how long memory has grown no faster than a compiler's
	firm    int64
	tasks   int
}

// Held is how a job has been slowed so far.
type Held struct {
	Time time.Duration // during which any process was held
	// ForOthers is the part of that time when the machine or the budget was tighter than the cap.
	ForOthers time.Duration
	// Avoidable is about the cap under which nothing would have been held.
	Avoidable int64
}

// budgetGrace lets other jobs' figures catch up before one is ended for the budget.
const budgetGrace = 300 * time.Millisecond

// Decide returns the state after a look, and what to do.
func Decide(s State, now Reading, rules Rules) (State, []Action) {
	if !rules.Paused && (s.pacer.holds() || s.machine.frozen) {
		s.Held.Time += now.Elapsed
		if s.machine.frozen || s.pacer.limit < rules.Limits.Memory {
			s.Held.ForOthers += now.Elapsed
		}
	}
	s.calm += now.Elapsed
	if now.Firm > s.firm+stepSize/4 || now.Tasks > s.tasks {
		s.calm = 0
	}
	if s.steady += now.Elapsed; float64(now.Firm-s.firm) > fastestGrowth(rules)*now.Elapsed.Seconds()/spurt {
		s.steady = 0
	}
	s.firm, s.tasks = now.Firm, now.Tasks

	var actions, more []Action
	s.disks, actions = s.disks.decide(now)
	if rules.Watchdog {
		actions = append(actions, s.enforce(now, rules)...)
	}
	if rules.Paused && now.stirs() {
		actions = append(actions, Action{Verb: Freeze})
	}
	if rules.Limits.Memory > 0 && !rules.Paused {
		s.machine, more = s.machine.decide(now, rules)
		actions = append(actions, more...)
		if rules.Pace && !s.machine.frozen {
			s.pacer, more = s.pacer.decide(now, room(now, rules), rules.Limits.CPUs)
			actions, s.Held.Avoidable = append(actions, more...), s.pacer.avoidable()
		}
	}
	s.Wait = s.wait(now, rules)
	return s.spareTheDying(actions)
}

// enforce kills as the kernel would in a scope.
func (s *State) enforce(now Reading, rules Rules) (kills []Action) {
	victims, cause := now.Victims(rules.Config)
	for _, pid := range victims {
		kills = append(kills, Action{Verb: Kill, PID: pid, Cause: cause})
	}
	s.overFor += now.Elapsed
	if budget := rules.Budget.Memory; budget == 0 || now.Firm+now.Others.Memory <= budget || now.Firm < now.Others.Largest {
		s.overFor = 0
	}
	if kills == nil && s.overFor > budgetGrace {
		s.overFor = 0
		return []Action{memoryKill(now, rules, scope.SharedMemory, "")}
	}
	return kills
}

func memoryKill(now Reading, rules Rules, cause scope.Cause, why string) Action {
	kill := Action{Verb: Kill, PID: scope.Init, Cause: cause, Why: why}
	if largest := now.Largest(); rules.KillOne && largest.Memory > now.Files {
		kill.PID = largest.PID
	}
	return kill
}

// spareTheDying keeps a process that is slow to die from being counted twice.
func (s State) spareTheDying(actions []Action) (State, []Action) {
	dying := s.victims
	s.victims = nil
	actions = slices.DeleteFunc(actions, func(a Action) bool {
		if a.Verb == Kill {
			s.victims = append(s.victims, a.PID)
		}
		return a.Verb == Kill && slices.Contains(dying, a.PID)
	})
	return s, actions
}

// room is the memory that the job can have: its cap, or what others leave of the
// budget and of each pool.
func room(now Reading, rules Rules) int64 {
	limit := rules.Limits.Memory
	if budget := rules.Budget.Memory; budget > 0 {
		limit = min(limit, max(budget-now.Others.Memory, budget/8))
	}
	for _, pool := range now.Pools {
		limit = min(limit, max(now.Firm+pool.Available-reserve(pool), reserve(pool)))
	}
	return limit
}

const (
	// The next look comes before growth at these rates can pass a limit.
	bytesPerCPUSecond = 2 << 30
	tasksPerSecond    = 8_000
	// spurt is how many times slower than that a job may grow and count as steady.
	spurt = 8

	shortestWait = 10 * time.Millisecond
	calmWait     = 50 * time.Millisecond
	longestWait  = 500 * time.Millisecond
	// A look costs about this much for each process. That is kept to a fifth of
	// the time, and to a fiftieth once the job is calm.
	lookCost = 22 * time.Microsecond
)

// fastestGrowth is in bytes a second.
func fastestGrowth(rules Rules) float64 { return bytesPerCPUSecond * max(rules.Limits.CPUs, 1) }

func (s State) wait(now Reading, rules Rules) time.Duration {
	seconds := longestWait.Seconds()
	if rules.Limits.Memory > 0 {
		until := func(memory int64) float64 { return float64(memory-now.Firm) / fastestGrowth(rules) }
		limit := room(now, rules)
		seconds = min(seconds, until(limit))
		if pacing := until(limit / 3); rules.Pace { // it may start about there
			if s.steady > time.Second {
				pacing = max(pacing, calmWait.Seconds())
			}
			seconds = min(seconds, pacing)
		}
	}
	if rules.Watchdog && rules.Limits.Tasks > 0 {
		seconds = min(seconds, float64(rules.Limits.Tasks-now.Tasks)/tasksPerSecond)
	}
	for _, disk := range now.Disks {
		seconds = min(seconds, float64(disk.Free-disk.Floor)/bytesPerCPUSecond)
	}
	cost := lookCost * time.Duration(len(now.Processes))
	least := max(shortestWait, 5*cost)
	if s.calm > 2*time.Second && !s.disks.falling {
		least = max(calmWait, min(50*cost, time.Second))
	}
	return max(least, time.Duration(seconds*float64(time.Second)))
}

// WasShort tells whether the machine was low on memory at the last look.
func (s State) WasShort() bool { return s.machine.low }

// Culprit says what took the memory of a job that was killed after that sample, and
// whether running fewer steps at once might have helped.
func Culprit(last scope.Sample) (what string, crowded bool) {
	largest := last.Largest()
	switch {
	case last.Files > last.Firm/2:
		return "files in its private home or /dev/shm, which are memory, took " + text.Bytes(last.Files), false
	case largest.Memory < stepSize:
		return "", true
	}
	what = fmt.Sprintf("%s wanted %s or more", text.Line(largest.Name, 0), text.Bytes(max(largest.Memory, largest.Promised)))
	if rest := last.Firm - largest.Memory; rest > last.Firm/5 {
		return what + ", beside " + text.Bytes(rest) + " of the rest", true
	}
	return what, false
}
