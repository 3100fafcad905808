package scope

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"golang.org/x/sys/unix"
)

// Nice returns the caller's nice value.
func Nice() int {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // cannot fail for oneself
	return 20 - priority
}

// cpuWeight is the cgroup weight that equals a nice value.
func cpuWeight(nice int) uint64 { return uint64(max(math.Round(100/math.Pow(1.25, float64(nice))), 1)) }

// Yield gives each session of the last Sample that nice value. Outside a CPU
// cgroup the kernel shares time among sessions, and a process's own value counts
// only within one. It takes ten changes a second, so call this after each Sample.
func (t *Tree) Yield(nice int) {
	own, _ := unix.Getsid(0)
	for pid, one := range t.last {
		// The init's files are out of reach, and the caller's session is not the tree's to change.
		if pid == t.root || t.yielded[one.session] || t.root != Init && one.session == own {
			continue
		}
		fd, err := unix.Openat(int(t.proc), strconv.Itoa(pid)+"/autogroup", unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(strconv.Itoa(nice)))
			_ = unix.Close(fd)
			t.yielded[one.session] = !errors.Is(err, unix.EAGAIN)
		} else {
			t.yielded[one.session] = len(t.proc.read(pid, "stat")) > 0 // the kernel has no such groups
		}
	}
}

// Repin keeps every thread of a process and of its descendants to those CPUs, and
// unless tasks is 0 makes that their RLIMIT_NPROC. The PID is of the caller's namespace.
func Repin(root int, cpus *unix.CPUSet, tasks int) error {
	fd, err := unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	proc, done := procfs(fd), map[int]bool{}
	var errs []error
	// Another pass finds what was forked during this one. A storm gets only so many.
	for pass, count := 0, -1; pass < 8 && count != len(done); pass++ {
		count = len(done)
		for _, one := range proc.processes(root) {
			if done[one.PID] {
				continue
			}
			done[one.PID] = true
			for _, thread := range proc.threads(one.PID) {
				errs = append(errs, unix.SchedSetaffinity(thread, cpus))
			}
			var limit unix.Rlimit
			if tasks > 0 && unix.Prlimit(one.PID, unix.RLIMIT_NPROC, nil, &limit) == nil {
				limit.Cur = min(uint64(tasks), limit.Max)
				errs = append(errs, unix.Prlimit(one.PID, unix.RLIMIT_NPROC, &limit, nil))
			}
		}
	}
	for _, err := range errs {
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("cannot change the caps of a running process: %w", err)
		}
	}
	return nil
}
