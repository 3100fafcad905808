package scope

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"

	"sylph-sbx/internal/userbus"
)

// mostTasks is all that Linux can run, and it rejects a higher cap.
const mostTasks = 4 << 20

// Slice holds every Scope and carries the budget.
const Slice = "sylph.slice"

// ErrNoManager means that this user has no systemd manager to ask.
var ErrNoManager = userbus.ErrNoManager

// UnappliedError lists caps that systemd accepted and the kernel does not hold,
// usually because their controller is not delegated to the user's manager.
type UnappliedError struct {
	Caps []string // of "memory", "swap", "cpu" and "pids"
}

func (e *UnappliedError) Error() string {
	return "systemd did not apply the cap on " + strings.Join(e.Caps, ", ")
}

// Scope is a transient scope of the systemd user manager, in sylph.slice. The
// unit goes away by itself once its processes have ended and the Scope is
// closed or its owner dead.
type Scope struct {
	config  Config
	manager *userbus.Manager
	greeted chan error // one value, after which manager is ready
	unit    string
	group   cgroup
	stop    func()
	// unapplied are the caps that Start found missing.
	unapplied []string

	mu       sync.Mutex
	usage    Usage
	overruns Overruns
	history  oomHistory
	final    bool
}

// New connects to the user's bus, or fails with ErrNoManager. The handshake
// goes on in the background, under ctx, while the caller starts its process.
func New(ctx context.Context, config Config) (*Scope, error) {
	manager, err := userbus.Connect()
	if err != nil {
		return nil, err
	}
	config.Limits.Tasks = min(config.Limits.Tasks, mostTasks)
	s := &Scope{config: config, manager: manager, greeted: make(chan error, 1), stop: func() {}}
	go func() { s.greeted <- manager.Greet(ctx) }()
	return s, nil
}

// Start moves a process that has not yet forked into the scope, and reads the
// caps back from the kernel. Call it once, before any method but Close. After
// an *UnappliedError the Scope works and the other caps hold. The error is
// ErrNoManager if the bus refuses this user or has no systemd on it.
func (s *Scope) Start(ctx context.Context, pid int) error {
	if err := <-s.greeted; err != nil {
		return err
	}
	path, err := s.create(ctx, pid)
	if err != nil {
		return err
	}
	// With cgroup v1 this folder has no cap files, so every cap reads as unapplied.
	s.unit, s.group = filepath.Base(path), cgroup(filepath.Join(cgroupRoot, path))
	unapplied, err := s.applyBudget(ctx)
	if err != nil {
		return err
	}
	s.history.counts = s.group.parent().oomCounts(0)
	// The slice's file tells of events in every scope, and outlasts this one.
	s.stop = s.group.parent().onChange("memory.events", func() { s.Overruns() })
	unapplied = append(unapplied, s.group.unapplied(s.config.Limits)...)
	if len(unapplied) > 0 {
		slices.Sort(unapplied)
		s.unapplied = slices.Compact(unapplied)
		return &UnappliedError{Caps: s.unapplied}
	}
	return nil
}

func (s *Scope) create(ctx context.Context, pid int) (path string, err error) {
	// Unless told otherwise, systemd gives a scope a task cap of its own.
	properties := append(capProperties(s.config.Limits, Limits{Tasks: -1}),
		userbus.Property("Description", "sylph-sbx job"), systemd.PropSlice(Slice))
	if s.config.Limits.Memory > 0 {
		properties = append(properties, noSwap)
	}
	if nice := Nice(); nice != 0 { // a process's own value counts only within its cgroup
		properties = append(properties, userbus.Property("CPUWeight", cpuWeight(nice)))
	}
	policy := userbus.Property("OOMPolicy", "kill")
	if s.config.KillOne {
		policy = userbus.Property("OOMPolicy", "continue")
	}
	path, err = s.manager.StartScope(ctx, "sylph", pid, append(properties, policy)...)
	if userbus.ErrorName(err) == "PropertyReadOnly" {
		// Before systemd 252 a scope has no OOMPolicy; sample ends the rest.
		return s.manager.StartScope(ctx, "sylph", pid, properties...)
	}
	return path, err
}

var noSwap = userbus.Property[uint64]("MemorySwapMax", 0)

// capProperties turns the caps that a unit has into those that it is to have.
func capProperties(want, has Limits) (properties []systemd.Property) {
	set := func(name string, want, has float64) {
		if want != has {
			properties = append(properties, userbus.Property(name, cmp.Or(uint64(math.Round(want)), math.MaxUint64)))
		}
	}
	set("MemoryMax", float64(want.Memory), float64(has.Memory))
	set("CPUQuotaPerSecUSec", want.CPUs*1e6, has.CPUs*1e6)
	set("TasksMax", float64(want.Tasks), float64(has.Tasks))
	return properties
}

// setProperties returns once the cgroup has them.
func (s *Scope) setProperties(ctx context.Context, unit string, properties []systemd.Property) error {
	if err := s.manager.SetUnitPropertiesContext(ctx, unit, true, properties...); err != nil {
		return err
	}
	// systemd writes the cgroup after its reply and before its next one.
	_, err := s.manager.GetUnitPropertyContext(ctx, unit, "Id")
	return err
}

// Dir is the scope's cgroup folder. Runtimes size their work to the CPU cap
// when they find this folder, read-only, at /sys/fs/cgroup.
func (s *Scope) Dir() string { return string(s.group) }

// Usage reads the kernel's figures. Memory includes the page cache.
func (s *Scope) Usage() Usage {
	usage, _ := s.sample()
	return usage
}

// CPU is that part of Usage, which takes only one file. It is 0 once the cgroup has gone.
func (s *Scope) CPU() time.Duration { return usedCPU(s.group.file("cpu.stat")) }

// Overruns reads the kernel's counts. A kill is counted before its victim dies.
func (s *Scope) Overruns() Overruns {
	_, overruns := s.sample()
	return overruns
}

// Close lets go of the unit. It ends no process, and the caps stay on any that live.
func (s *Scope) Close() error {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.final = true
	return s.manager.Close()
}

func (s *Scope) sample() (Usage, Overruns) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.final {
		return s.usage, s.overruns
	}
	now, ok := s.group.read()
	if !ok {
		s.final = true
		s.sampleEnded()
		return s.usage, s.overruns
	}
	now.usage.PeakMemory = max(now.usage.PeakMemory, now.usage.Memory, s.usage.PeakMemory)
	s.usage = now.usage
	s.overruns.Refusals = now.refusals
	s.history.note(s.group.parent().oomCounts(now.ooms), time.Now())
	if kills := now.kills - s.overruns.Kills; kills > 0 {
		s.overruns.AddKills(kills, s.history.explain(time.Now(), false))
		s.endRest()
	}
	return s.usage, s.overruns
}

// endRest does what OOMPolicy=kill has done already, where systemd has it.
func (s *Scope) endRest() {
	if !s.config.KillOne {
		ctx, cancel := context.WithTimeout(context.Background(), userbus.Timeout)
		defer cancel()
		s.manager.KillUnitWithTarget(ctx, s.unit, systemd.All, int32(syscall.SIGKILL)) //nolint:errcheck // fails if none is left
	}
}

// sampleEnded asks systemd for what it noted before it removed the cgroup.
func (s *Scope) sampleEnded() {
	s.usage.Memory, s.usage.Tasks = 0, 0
	ctx, cancel := context.WithTimeout(context.Background(), userbus.Timeout)
	defer cancel()
	noted, err := s.manager.GetUnitTypePropertiesContext(ctx, s.unit, "Scope")
	if err != nil {
		return // without evidence, no cap is blamed
	}
	// systemd's "unknown" is the largest uint64, which is -1 here.
	cpu, _ := noted["CPUUsageNSec"].(uint64)
	peak, _ := noted["MemoryPeak"].(uint64)
	s.usage.CPU = max(s.usage.CPU, time.Duration(cpu))
	s.usage.PeakMemory = max(s.usage.PeakMemory, int64(peak))
	if noted["Result"] != "oom-kill" || s.overruns.Kills > 0 {
		return
	}
	s.history.note(s.group.parent().oomCounts(0), time.Now())
	s.overruns.AddKills(1, s.history.explain(time.Now(), true))
	if s.overruns.Cause == Memory {
		s.usage.PeakMemory = max(s.usage.PeakMemory, s.config.Limits.Memory)
	}
}
