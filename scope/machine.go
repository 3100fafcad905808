package scope

import (
	"bytes"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Pool is memory that a group shares with others: the machine's, or what a cgroup
// above it allows.
type Pool struct {
	Name      string // the cgroup's; empty for the machine
	Size      int64
	Available int64         // free, or page cache
	Free      int64         // not even that
	Stalled   time.Duration // how long some task has waited for it so far
}

// Surroundings are the machine, and the cgroups above a group that limit it.
type Surroundings struct {
	memory, tasks []cgroup
}

// Around finds the surroundings of a Scope, or with nil the caller's own.
func Around(s *Scope) (around Surroundings) {
	var group cgroup
	if s != nil {
		group = s.group.parent()
	} else if list, err := readAt(unix.AT_FDCWD, "/proc/self/cgroup"); err == nil {
		_, path, _ := strings.Cut(string(list), "0::")
		group = cgroup(filepath.Join(cgroupRoot, strings.TrimSpace(path)))
	}
	for ; strings.HasPrefix(string(group), cgroupRoot); group = group.parent() {
		// Our own limit on the slice is the budget, which is no outer limit.
		if limit := group.memoryLimit(); limit > 0 && (s == nil || group != s.group.parent() || s.userLimitsSlice(limit)) {
			around.memory = append(around.memory, group)
		}
		if group.hasCap("pids") {
			around.tasks = append(around.tasks, group)
		}
	}
	return around
}

// memoryLimit is the lower of the limits at which the kernel kills and stalls.
func (c cgroup) memoryLimit() int64 {
	return tighter(number(c.file("memory.max")), number(c.file("memory.high")))
}

// tighter takes 0 for no limit.
func tighter[T int | int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func (c cgroup) name() string {
	if c == cgroupRoot {
		return "this container"
	}
	return filepath.Base(string(c))
}

// Pools reads each pool, the machine's first.
func (s Surroundings) Pools() []Pool {
	info, _ := readAt(unix.AT_FDCWD, "/proc/meminfo")
	pressure, _ := readAt(unix.AT_FDCWD, "/proc/pressure/memory")
	pools := []Pool{{
		Size: field(info, "MemTotal:") * kiB, Available: field(info, "MemAvailable:") * kiB,
		Free: field(info, "MemFree:") * kiB, Stalled: stalled(pressure),
	}}
	for _, group := range s.memory {
		if size := group.memoryLimit(); size > 0 {
			pools = append(pools, Pool{
				Name: group.name(), Size: size, Available: size - group.firm(), Free: size - number(group.file("memory.current")),
				Stalled: stalled(group.file("memory.pressure")),
			})
		}
	}
	return pools
}

// stalled reads the "some" line of a pressure file, which comes first.
func stalled(pressure []byte) time.Duration {
	_, total, _ := bytes.Cut(pressure, []byte("total="))
	return time.Duration(field(total, "")) * time.Microsecond
}

// Exhausted returns the nearest cgroup whose limit has made the kernel kill, if any has.
func (s Surroundings) Exhausted() (name string, limit int64) {
	for _, group := range s.memory {
		if field(group.file("memory.events.local"), "oom ") > 0 {
			return group.name(), group.memoryLimit()
		}
	}
	return "", 0
}

// KernelKills counts the kills for memory on the whole machine, in any cgroup.
func KernelKills() int {
	stat, _ := readAt(unix.AT_FDCWD, "/proc/vmstat")
	return int(field(stat, "oom_kill "))
}

// TaskLimit returns a cgroup that refuses a group of that many tasks a fork before its own cap does.
func (s Surroundings) TaskLimit(tasks, ownCap int) (name string, limit int) {
	for _, group := range s.tasks {
		limit = int(number(group.file("pids.max")))
		if others := int(number(group.file("pids.current"))) - tasks; limit > 0 && limit-others < ownCap {
			return group.name(), limit
		}
	}
	return "", 0
}
