package govern

import (
	"fmt"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

const (
	// strain is the share of time spent waiting for memory at which a desktop stutters.
	strain = 0.15
	// strainSpan is about how far back that share looks.
	strainSpan = 2 * time.Second
	// machinePatience is how long a job is held for memory that does not come.
	machinePatience = 90 * time.Second
	// crisisPatience is how long a pool may thrash although the job has stopped growing.
	crisisPatience = 2 * time.Second
	reclaimStep    = 64 << 20
)

// reserve is what jobs leave of a pool.
func reserve(pool scope.Pool) int64 { return min(pool.Size/16, 1<<30) }

// machine makes a job give way when a pool runs short.
type machine struct {
	pools  []poolState
	frozen bool
	base   int64         // the job's size when there last was room
	waited time.Duration // frozen; it runs down while the job runs
	crisis time.Duration
	low    bool // a pool is mostly used up
}

type poolState struct {
	stalled time.Duration
	strain  float64
}

func (m machine) decide(now Reading, rules Rules) (machine, []Action) {
	if len(now.Pools) == 0 {
		return m, nil
	}
	pool, strained := m.tightest(now)
	floor := reserve(pool)
	m.low = pool.Available < pool.Size/2
	// A job goes on only with room to spare, and the largest first, as it is nearest its end.
	needed := floor
	if m.frozen || strained {
		needed += floor / 2
	}
	largest := now.Firm >= now.Others.Largest
	if !largest {
		needed += floor / 2
	}
	short := pool.Available < needed
	if !short {
		m.base = now.Firm
	}
	m.base = min(m.base, now.Firm)

	var actions []Action
	if cache := now.Memory - now.Firm; (short || strained) && pool.Free < floor && cache > floor/4 {
		actions = append(actions, Action{Verb: Reclaim, Bytes: min(cache/2, reclaimStep)})
	}
	if m.frozen {
		m.waited += now.Elapsed
	} else {
		m.waited = max(m.waited-now.Elapsed, 0)
	}
	if m.crisis += now.Elapsed; !strained || pool.Available > floor/2 {
		m.crisis = 0
	}

	// Ending a small job would not help, and so neither would waiting for that.
	relieves := now.Firm >= floor/2 && now.Firm+now.Others.Memory >= 2*floor
	outwaited := m.waited > machinePatience
	alone := now.Firm > (pool.Size-pool.Available)/5*4 // nobody else has anything to give back
	grew := now.Firm >= floor/4 && now.Firm > m.base+floor/16
	freeze := short && (m.frozen || grew) && !alone && !now.Signalled() && (relieves || !outwaited)
	if relieves && largest && (freeze && outwaited || m.crisis > crisisPatience || alone && pool.Available < floor/2) {
		actions = append(actions, memoryKill(now, rules, scope.HostMemory, Shortage(pool.Name, pool.Size)))
		freeze, m.crisis, m.waited = false, 0, 0
	}
	switch {
	case freeze && !m.frozen:
		why := fmt.Sprintf("%s, with %s left", Shortage(pool.Name, pool.Size), text.Bytes(max(pool.Available, 0)))
		actions = append(actions, Action{Verb: Freeze, Why: why})
	case freeze && now.stirs():
		actions = append(actions, Action{Verb: Freeze}) // fg has continued it
	case !freeze && m.frozen:
		actions, m.base = append(actions, Action{Verb: Thaw}), now.Firm
	}
	m.frozen = freeze
	return m, actions
}

// tightest notes each pool's pressure, and returns the one with the least to spare.
func (m *machine) tightest(now Reading) (tightest scope.Pool, strained bool) {
	states := make([]poolState, len(now.Pools))
	for i, pool := range now.Pools {
		states[i].stalled = pool.Stalled
		if len(m.pools) == len(states) {
			span := max(strainSpan, now.Elapsed).Seconds()
			states[i].strain = m.pools[i].strain*(1-now.Elapsed.Seconds()/span) + (pool.Stalled-m.pools[i].stalled).Seconds()/span
		}
		if i == 0 || pool.Available-reserve(pool) < tightest.Available-reserve(tightest) {
			tightest, strained = pool, states[i].strain > strain
		}
	}
	m.pools = states
	return tightest, strained
}

// Shortage names what ran short: a cgroup with that limit, or with no name the machine.
func Shortage(cgroup string, limit int64) string {
	if cgroup == "" {
		return "the machine ran short of memory"
	}
	return fmt.Sprintf("%s reached its memory limit of %s", text.Line(cgroup, 0), text.Bytes(limit))
}
