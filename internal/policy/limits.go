package policy

import (
	"cmp"
	"fmt"
	"runtime"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/text"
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
	memory, cpus := host.Memory(), float64(runtime.NumCPU())
	// The budget binds other jobs too, so it must not follow this caller's affinity, as cpus does.
	spec.Budget = scope.Limits{Memory: cmp.Or(settings.Budget.Memory.Of(memory), memory/5*4), CPUs: settings.Budget.CPUs}
	spec.Enforce = cmp.Or(settings.Enforce, config.EnforceAuto)
	spec.Timeout, spec.Locks, spec.ShareLocks = settings.Timeout, settings.Locks, settings.ShareLocks

	defaultMemory := min(memory/2, spec.Budget.Memory)
	if p.Session != "" {
		defaultMemory, spec.Queue, spec.KillOne = spec.Budget.Memory/4, true, true
	}
	if settings.Queue != nil {
		spec.Queue = *settings.Queue
	}
	spec.Limits = scope.Limits{
		Memory: cmp.Or(settings.Memory.Of(memory), defaultMemory),
		CPUs:   min(cmp.Or(settings.CPUs, max(cpus-1, 1)), cpus),
		Tasks:  cmp.Or(settings.Tasks, defaultTasks),
	}
	// A queued job is refused instead, when it asks to be admitted.
	if spec.Limits.Memory > spec.Budget.Memory && !spec.Queue {
		p.Notices = append(p.Notices, fmt.Sprintf("the memory cap is %s, the budget of all jobs, and not %s",
			text.Bytes(spec.Budget.Memory), text.Bytes(spec.Limits.Memory)))
		spec.Limits.Memory = spec.Budget.Memory
	}
	switch {
	case spec.Limits.Memory < minMemory:
		return text.Hint(fmt.Errorf("a memory cap of %s is too small to start anything", text.Bytes(spec.Limits.Memory)),
			"give at least %s, with a unit, as in --memory 2G", text.Bytes(minMemory))
	case spec.Limits.Tasks < minTasks:
		return text.Hint(fmt.Errorf("a cap of %d tasks is too small to start anything", spec.Limits.Tasks),
			"give --tasks at least %d; the sandbox's own threads count", minTasks)
	}
	return nil
}
