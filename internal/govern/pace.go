package govern

import (
	"maps"
	"math"
	"slices"
	"time"

	"sylph-sbx/scope"
)

// Stopping a process frees nothing. So the newer steps of a job are held while
// the oldest still has room to finish, and its end then makes room for the next.
const (
	stepSize = 4 << 20 // a process is a step from this size on

	// Shares of the limit.
	brim          = 0.92 // what is planned for; the rest is growth between two looks
	paceFrom      = 0.5  // a job that stays below this is never held,
	promisedFrom  = 0.2  // or below this, if it has asked for more than the limit
	unknownLead   = 0.5  // kept for the oldest step if none like it has been seen
	knownLead     = 0.4  // and otherwise, since steps are uneven
	worthAwaiting = 0.125

	// How long to wait for older steps that hold the memory, when they are idle,
	// when they compute with no change in their memory, and at the most.
	idlePatience = 10 * time.Second
	busyPatience = 30 * time.Second
	lastPatience = 10 * time.Minute

	// deadlock is how long to wait when every process waits for another.
	deadlock = 250 * time.Millisecond

	keptPeaks = 32 // for each program
)

// step is a process that is large enough to pace.
type step struct {
	scope.Process
	peak  int64
	mark  int64         // its size when it last grew
	ran   time.Duration // before then
	quiet time.Duration // since then
	busy  bool          // it used CPU in that time
	stuck bool          // it has waited for another process while none ran
	below int64         // the memory of its descendants

	held  bool
	leads bool
	woke  int  // how often an older step has gone on once this one was let go
	fresh bool // it has not grown since it was let go, so it may be done growing
	freed bool // we gave up holding it
}

// settled tells whether the step has stopped growing. Holding it would gain nothing.
func (s *step) settled() bool {
	longest := 2 * time.Second
	if s.busy {
		longest = 10 * time.Second
	}
	return !s.held && (s.stuck || s.quiet > min(max(s.ran, time.Second), longest))
}

// drives tells whether it is a make or a shell, which waits for its children.
func (s *step) drives() bool { return s.below >= max(s.Memory/2, stepSize) }

type pacer struct {
	limit   int64
	engaged bool
	steps   []step             // the oldest first
	peaks   map[string][]int64 // of ended steps, by program
	demand  int64              // the most that the job would have used, unpaced
	cpu     time.Duration

	// How long the oldest held step has waited since an older one ended, since the
	// memory of one changed, since the job used any CPU to speak of, and since it had
	// a process that did not wait for another.
	sinceEnd, sinceChange, sinceBusy, sinceLive time.Duration
	giveUps                                     int // in a row; each halves the patience
}

func (p pacer) holds() bool { return slices.ContainsFunc(p.steps, func(s step) bool { return s.held }) }

func (p pacer) avoidable() int64 { return int64(float64(p.demand) / paceFrom) }

func (p pacer) share(part float64) int64 { return int64(float64(p.limit) * part) }

func (p pacer) decide(now Reading, limit int64, cpus float64) (pacer, []Action) {
	p.limit = limit
	ended, actions := p.follow(now)
	promised := now.Firm
	for _, s := range p.steps {
		promised += max(s.Promised-s.Memory, 0)
	}
	p.engaged = p.engaged || now.Firm >= p.share(paceFrom) || now.Firm >= p.share(promisedFrom) && promised > limit
	if !p.engaged {
		return p, nil
	}
	p.giveUpIfStuck()
	hold := p.choose(now.Firm, cpus)

	demand := now.Firm + ended
	for i := range p.steps {
		s := &p.steps[i]
		if typical, _ := p.expected(s); !s.settled() && !s.drives() {
			demand += max(typical-s.Memory, 0)
		}
		hold[i] = hold[i] && !s.fresh
		switch {
		case hold[i] && !s.Stopped: // also one that fg has continued
			actions = append(actions, Action{Verb: Hold, PID: s.PID})
		case hold[i] && !s.held:
			continue // the job has stopped it, so it is not ours to continue
		case !hold[i] && s.held:
			actions = append(actions, Action{Verb: Release, PID: s.PID})
			s.quiet, s.fresh = 0, true
		}
		s.held = hold[i]
	}
	p.demand = max(p.demand, demand)
	return p, actions
}

// follow brings the steps up to date. It returns the peaks of those that have ended,
// and lets go of any that was held.
func (p *pacer) follow(now Reading) (ended int64, releases []Action) {
	before := make(map[int]int, len(p.steps))
	for i, s := range p.steps {
		before[s.PID] = i
	}
	below := map[int]int64{}
	for _, process := range slices.Backward(now.Processes) {
		if sum := below[process.PID] + process.Memory; sum >= stepSize {
			below[process.Parent] += sum
		}
	}
	p.sinceEnd, p.sinceChange, p.sinceBusy = p.sinceEnd+now.Elapsed, p.sinceChange+now.Elapsed, p.sinceBusy+now.Elapsed
	if now.CPU-p.cpu > max(p.sinceBusy/10, 50*time.Millisecond) {
		p.cpu, p.sinceBusy = now.CPU, 0
	}
	p.sinceLive += now.Elapsed
	if slices.ContainsFunc(now.Processes, func(p scope.Process) bool { return !p.Blocked && !p.Stopped && p.Memory > 0 && p.PID != scope.Init }) {
		p.sinceLive = 0
	}
	// Only older steps count as progress: newer ones could come and go for ever.
	oldestHeld := slices.IndexFunc(p.steps, func(s step) bool { return s.held })
	if oldestHeld < 0 {
		p.cpu, p.sinceEnd, p.sinceChange, p.sinceBusy = now.CPU, 0, 0, 0
	}

	idle := !slices.ContainsFunc(now.Processes, func(p scope.Process) bool { return p.Running })
	var steps []step
	// The child of a large process, such as a compiler's linker, ranks right behind that.
	elders, ranks := map[int][]int{}, map[int][]int{}
	for age, process := range now.Processes {
		elders[process.PID] = elders[process.Parent]
		i, known := before[process.PID]
		known = known && p.steps[i].Start == process.Start && process.Memory > 0
		s := step{Process: process}
		if known {
			s = p.steps[i]
			delete(before, process.PID)
			if i < oldestHeld && s.Memory != process.Memory {
				p.sinceChange = 0
			}
		} else if process.Memory < stepSize || process.PID == scope.Init {
			continue
		}
		s.update(process, now.Elapsed)
		s.stuck = s.Blocked && s.quiet > 2*shortestWait && (s.stuck || idle)
		ranks[s.PID] = append(slices.Clip(elders[s.Parent]), age)
		if s.peak >= p.limit/16 {
			elders[s.PID] = ranks[s.PID]
		}
		s.below = below[process.PID]
		steps = append(steps, s)
	}
	for _, i := range slices.Sorted(maps.Values(before)) {
		gone := p.steps[i]
		if gone.held { // it may live on, having freed all just before it stopped
			releases = append(releases, Action{Verb: Release, PID: gone.PID})
		}
		ended += gone.peak
		p.learn(gone.Name, gone.peak)
		if i < oldestHeld {
			p.sinceEnd, p.sinceChange = 0, 0
			if !gone.freed {
				p.giveUps = 0
			}
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return slices.Compare(ranks[a.PID], ranks[b.PID]) })
	p.steps = steps
	return ended, releases
}

func (s *step) update(now scope.Process, elapsed time.Duration) {
	// A step that waits for a CPU is not quiet: only the time that it gets counts.
	if used := now.CPU - s.CPU; used > 0 || now.Running {
		elapsed, s.busy = min(used, elapsed), true
	}
	if !s.held {
		s.quiet += elapsed
	}
	switch {
	case now.Memory > s.mark+max(s.mark/32, stepSize/8):
		s.mark, s.ran, s.quiet, s.busy, s.fresh = now.Memory, s.ran+s.quiet, 0, false, false
	case now.Memory < s.mark/4*3: // a worker between two tasks
		s.mark = now.Memory
	}
	s.Process, s.peak = now, max(s.peak, now.Memory)
}

func (p *pacer) learn(program string, peak int64) {
	// A job can make up any number of names.
	if p.peaks = maps.Clone(p.peaks); p.peaks == nil || len(p.peaks) > 256 {
		p.peaks = map[string][]int64{}
	}
	kept := p.peaks[program]
	p.peaks[program] = append(slices.Clone(kept[max(len(kept)-keptPeaks+1, 0):]), peak)
}

// expected returns the middle and the highest peak among steps of the same program
// that got as large as this one. Both are 0 if none did.
func (p pacer) expected(s *step) (typical, most int64) {
	peaks := slices.Clone(p.peaks[s.Name])
	for i := range p.steps {
		if other := &p.steps[i]; other.Name == s.Name && other.settled() && !other.drives() {
			peaks = append(peaks, other.peak)
		}
	}
	peaks = slices.DeleteFunc(peaks, func(peak int64) bool { return peak+peak/16 < s.Memory })
	if len(peaks) == 0 {
		return 0, 0
	}
	slices.Sort(peaks)
	return peaks[len(peaks)/2], peaks[len(peaks)-1]
}

// giveUpIfStuck lets the oldest held step go, since what runs may be waiting for it.
func (p *pacer) giveUpIfStuck() {
	patience := func(full time.Duration) time.Duration { return max(full>>p.giveUps, time.Second) }
	if min(p.sinceChange, p.sinceBusy) < patience(idlePatience) && p.sinceChange < patience(busyPatience) &&
		p.sinceEnd < patience(lastPatience) && p.sinceLive < deadlock {
		return
	}
	if i := slices.IndexFunc(p.steps, func(s step) bool { return s.held }); i >= 0 {
		p.steps[i].freed = true
		p.sinceEnd, p.sinceChange, p.sinceLive, p.giveUps = 0, 0, 0, p.giveUps+1
	}
}

// choose hands out the room in order of age, and tells for each step whether to hold it.
func (p *pacer) choose(used int64, cpus float64) (hold []bool) {
	hold = make([]bool, len(p.steps))
	free := p.share(brim) - used
	var awaited int64 // what steps that run will give back as they end
	for i := range p.steps {
		if s := &p.steps[i]; !s.drives() && (s.settled() || s.freed) {
			awaited += s.Memory
		}
	}
	room, hasLead := free, false
	var followers []int
	for i := range p.steps {
		s := &p.steps[i]
		// It must see a request to end, and a shell would take a stop for Ctrl-Z.
		s.freed = s.freed || s.Signalled || s.Watched
		leads := !hasLead && !s.settled() && !s.drives()
		if s.leads && hasLead {
			s.woke++
		}
		s.leads, hasLead = leads, hasLead || leads
		if s.settled() {
			continue
		}
		typical, most := p.expected(s)
		sure := max(typical, s.Promised, s.Memory)
		var claim int64
		switch {
		case s.drives():
			hold[i] = !s.freed && free <= 0 && s.below > p.share(worthAwaiting)
			continue
		case leads && most == 0:
			claim = max(sure, p.share(unknownLead), s.Memory*3/2)
		case leads:
			claim = max(sure, p.share(knownLead), most*9/8)
		case most == 0:
			claim = max(sure, 2*s.Memory)
		default: // older steps will have ended before it needs all of that
			claim = max(s.Promised, (2*sure+s.Memory)/3)
		}
		switch {
		case s.freed:
		case leads || s.woke > 1: // the lead needs it, as in a pipe
			hold[i] = sure-s.Memory >= free && (awaited > p.share(worthAwaiting) || !leads)
		case room <= 0:
			hold[i] = true
		default:
			followers = append(followers, i)
		}
		room -= claim - s.Memory
	}
	// When memory is short, more half-done steps than CPUs only add to the risk.
	if slices.Contains(hold, true) && cpus > 0 {
		for _, i := range followers[min(int(math.Ceil(cpus)), len(followers)):] {
			hold[i] = true
		}
	}
	return hold
}
