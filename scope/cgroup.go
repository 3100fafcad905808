package scope

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// cpuRounding allows for systemd, which keeps a quota in whole percent when it reloads.
	cpuRounding = 0.011
)

// cgroup is a folder of the unified hierarchy. Its settings are systemd's to write.
type cgroup string

func (c cgroup) parent() cgroup { return cgroup(filepath.Dir(string(c))) }

// file returns a control file's text, or nothing if it is absent.
func (c cgroup) file(name string) []byte {
	text, _ := readAt(unix.AT_FDCWD, string(c)+"/"+name)
	return bytes.TrimSpace(text)
}

// unapplied names the caps among limits that the cgroup does not have.
func (c cgroup) unapplied(limits Limits) []string {
	var caps []string
	if limits.Memory > 0 {
		page := int64(os.Getpagesize())
		if string(c.file("memory.max")) != strconv.FormatInt(limits.Memory/page*page, 10) {
			caps = append(caps, "memory")
		} else if string(c.file("memory.swap.max")) != "0" && hostHasSwap() {
			caps = append(caps, "swap")
		}
	}
	if limits.CPUs > 0 && !(math.Abs(c.cpus()-limits.CPUs) < cpuRounding) {
		caps = append(caps, "cpu")
	}
	if limits.Tasks > 0 && number(c.file("pids.max")) != int64(limits.Tasks) {
		caps = append(caps, "pids")
	}
	return caps
}

// hasCap tells whether a cap that unapplied names has any value.
func (c cgroup) hasCap(name string) bool { return field(c.file(name+".max"), "") > 0 }

// hasCapsBeyond tells whether the cgroup caps something that limits does not.
func (c cgroup) hasCapsBeyond(limits Limits) bool {
	return limits.Memory == 0 && c.hasCap("memory") ||
		limits.CPUs == 0 && c.hasCap("cpu") ||
		limits.Tasks == 0 && c.hasCap("pids")
}

// cpus is the quota in cpu.max, or NaN without one.
func (c cgroup) cpus() float64 {
	quota, period, _ := bytes.Cut(c.file("cpu.max"), []byte(" "))
	if number(quota) == 0 {
		return math.NaN()
	}
	return float64(number(quota)) / float64(number(period))
}

// firm is the memory that the kernel cannot drop. Pages given back with MADV_FREE
// are on the lists for files, and those of a tmpfs are not.
func (c cgroup) firm() (sum int64) {
	stat := c.file("memory.stat")
	for _, key := range []string{"active_anon ", "inactive_anon ", "unevictable ", "kernel_stack ", "pagetables ", "slab_unreclaimable "} {
		sum += field(stat, key)
	}
	return sum
}

// changePause spaces the calls of onChange, since a cgroup whose page cache has
// filled its cap has events all the time. A short job never sees a call.
const changePause = 500 * time.Millisecond

// onChange calls react after changes to an events file, until stop is called,
// and sleeps for as long as there is none.
func (c cgroup) onChange(name string, react func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(changePause, func() {
		file, err := os.Open(filepath.Join(string(c), name))
		if err != nil {
			return // the cgroup lacks that controller
		}
		context.AfterFunc(ctx, func() { file.Close() })
		// Go's poller calls back at once, and then at each notice from the kernel.
		poller, _ := file.SyscallConn()
		_ = poller.Read(func(uintptr) (done bool) {
			react()
			time.Sleep(changePause)
			return false
		})
	})
	return cancel
}

func hostHasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}

type cgroupSample struct {
	usage                 Usage
	ooms, kills, refusals int
}

// read reports false once the cgroup has been removed.
func (c cgroup) read() (cgroupSample, bool) {
	events := c.file("memory.events")
	sample := cgroupSample{
		usage: Usage{
			Memory:     number(c.file("memory.current")),
			PeakMemory: number(c.file("memory.peak")),
			Tasks:      int(number(c.file("pids.current"))),
		},
		ooms:     int(field(events, "oom ")),
		kills:    int(field(events, "oom_kill ")),
		refusals: int(field(c.file("pids.events"), "max ")),
	}
	// Every cgroup has this file. Read last, it vouches for those above.
	cpu := c.file("cpu.stat")
	sample.usage.CPU = usedCPU(cpu)
	return sample, len(cpu) > 0
}

func usedCPU(stat []byte) time.Duration {
	return time.Duration(field(stat, "usage_usec ")) * time.Microsecond
}
