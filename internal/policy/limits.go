package policy

import (
	"cmp"
	"fmt"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/scope"
)

const (
	defaultTasks = 4096
	// Bubblewrap and the init count against the caps, and need this much.
	minTasks  = 16
	minMemory = 16 << 20
)

func (p *planner) limits() error {
	settings, spec := p.Settings, &p.Spec
	memory, cpus := p.Host.Memory, float64(p.Host.CPUs)
	// The budget binds other jobs too, so it must not follow this caller's affinity, as cpus does.
	spec.Budget = scope.Limits{Memory: cmp.Or(settings.Budget.Memory.Of(memory), memory/5*4), CPUs: settings.Budget.CPUs}
	spec.Enforce = cmp.Or(settings.Enforce, config.EnforceAuto)
	spec.Pace = settings.Pace != config.PaceOff
	// Our own helpers save work, which must not stop short of a full disk.
	if floor := settings.MinFree; floor != nil && *floor == 0 || p.Purpose == Helper {
		spec.MinFree = plan.NoFloor
	} else if floor != nil {
		spec.MinFree = *floor
	}

	defaultMemory := min(memory/2, spec.Budget.Memory)
	if p.Purpose == Session {
		defaultMemory, spec.Queue, spec.KillOne = spec.Budget.Memory/4, true, true
	}
	if settings.Queue != nil && p.Purpose != Helper {
		spec.Queue = *settings.Queue
	}
	leastCPUs := 1.0
	if p.Purpose == Helper { // it is brief, and an agent may be waiting for it
		leastCPUs = 2
	}
	spec.Limits = scope.Limits{
		Memory: cmp.Or(settings.Memory.Of(memory), defaultMemory),
		CPUs:   min(cmp.Or(settings.CPUs, max(cpus-1, leastCPUs)), cpus),
		Tasks:  cmp.Or(settings.Tasks, defaultTasks),
	}
	// A queued job is refused instead, when it asks to be admitted.
	if spec.Limits.Memory > spec.Budget.Memory && !spec.Queue {
		p.notice("the memory cap is %s, the budget of all jobs, and not %s",
			text.Bytes(spec.Budget.Memory), text.Bytes(spec.Limits.Memory))
		spec.Limits.Memory = spec.Budget.Memory
	}
	spec.Queue = spec.Queue && !p.SkipQueue
	switch {
	case spec.Limits.Memory < minMemory:
		return text.Hint(fmt.Errorf("a memory cap of %s is too small to start anything", text.Bytes(spec.Limits.Memory)),
			"give at least %s, with a unit, as in --memory 2G", text.Bytes(minMemory))
	case spec.Limits.Tasks < minTasks:
		return text.Hint(fmt.Errorf("a cap of %d tasks is too small to start anything", spec.Limits.Tasks),
			"give --tasks at least %d; the sandbox's own processes count", minTasks)
	}
	return nil
}

// locks adds the locks and the time limit.
func (p *planner) locks() error {
	s := p.Settings
	p.Spec.Timeout, p.Spec.Locks, p.Spec.ShareLocks = s.Timeout, s.Locks, s.ShareLocks
	for _, name := range s.ShareLocks {
		m := overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: plan.LockDir + name, Rule: "--share-lock"}
		// A job that holds the lock throughout gets a file of its own, or it would wait for itself.
		if !slices.Contains(s.Locks, name) {
			m.Kind, m.Source, m.Exempt = overlay.ReadOnly, p.Dirs.LockPath(name), true
			p.effect(plan.ShareLock{Name: name, Path: m.Source})
		}
		p.mount(m)
	}
	return nil
}
