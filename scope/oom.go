package scope

import "time"

// oomDelay is how long a kill can follow the event behind it. In between the
// kernel writes its report, which on a serial console takes seconds.
const oomDelay = 30 * time.Second

// oomCounts say how often a memory cap could not be met.
type oomCounts struct {
	own    int // the scope's
	budget int // the slice's
	scopes int // that of any scope in the slice, past or present
}

// oomCounts reads the counts of a slice, and adds a scope's own.
func (c cgroup) oomCounts(own int) oomCounts {
	all := int(field(c.file("memory.events"), "oom "))
	budget := int(field(c.file("memory.events.local"), "oom "))
	return oomCounts{own: own, budget: budget, scopes: all - budget}
}

// oomHistory notes when each count last grew. The kernel counts a kill where
// the victim is and the event where the cap is, so only time connects the two.
type oomHistory struct {
	counts              oomCounts
	own, budget, scopes time.Time
	explained           time.Time // the last kill
}

func (h *oomHistory) note(counts oomCounts, now time.Time) {
	if counts.own > h.counts.own {
		h.own = now
	}
	if counts.budget > h.counts.budget {
		h.budget = now
	}
	if counts.scopes > h.counts.scopes {
		h.scopes = now
	}
	h.counts = counts
}

// explain gives the cause of a kill. If the scope has ended, its own count went
// with its cgroup, and that of all scopes stands in.
func (h *oomHistory) explain(now time.Time, ended bool) Cause {
	recent := func(event time.Time) bool { return now.Sub(event) < oomDelay }
	unexplained := h.own.After(h.explained)
	h.explained = now
	switch {
	case recent(h.own) && (unexplained || !h.budget.After(h.own)):
		return Memory
	case ended && recent(h.scopes) && h.scopes.After(h.budget):
		return Memory
	case recent(h.budget):
		return SharedMemory
	}
	return HostMemory
}
