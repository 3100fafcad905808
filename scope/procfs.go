package scope

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// procfs is a descriptor of the /proc of one PID namespace. A process may end
// between any two reads; what cannot be read counts as nothing.
type procfs int

// process is what /proc/PID/status says. Pages shared with a fork count in full.
type process struct {
	pid, parent int
	threads     int
	size        int64 // of the address space
	private     int64 // anonymous memory, swapped or not
	shmem       int64 // mapped from a tmpfs, a memfd or a shared anonymous mapping
}

const kiB = 1024

func (p procfs) read(pid int, name string) []byte {
	text, _ := readAt(int(p), strconv.Itoa(pid)+"/"+name)
	return text
}

// ids lists the numbered entries of a folder.
func (p procfs) ids(path string) []int {
	fd, err := unix.Openat(int(p), path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var ids []int
	for _, name := range names {
		if name[0] <= '9' {
			ids = append(ids, int(number([]byte(name))))
		}
	}
	return ids
}

func (p procfs) threads(pid int) []int { return p.ids(strconv.Itoa(pid) + "/task") }

func (p procfs) processes() []process {
	var all []process
	for _, pid := range p.ids(".") {
		status := p.readLive(pid, "status", "VmSize:")
		if len(status) == 0 {
			continue
		}
		all = append(all, process{
			pid:     pid,
			parent:  int(field(status, "PPid:")),
			threads: int(field(status, "Threads:")),
			size:    field(status, "VmSize:") * kiB,
			private: (field(status, "RssAnon:") + field(status, "VmSwap:")) * kiB,
			shmem:   field(status, "RssShmem:") * kiB,
		})
	}
	return all
}

// readLive reads a file about a process's memory. If the main thread has
// exited the file lacks key, and another thread has the figures.
func (p procfs) readLive(pid int, name, key string) []byte {
	text := p.read(pid, name)
	if word(text, key) == nil {
		if threads := p.threads(pid); len(threads) > 1 {
			return p.read(threads[len(threads)-1], name)
		}
	}
	return text
}

// proportional returns all with each shared page divided among its users.
// This walks the page tables, at about 10 ms for each GiB.
func (p procfs) proportional(all []process) []process {
	var exact []process
	for _, one := range all {
		if p.borrowsMemory(one, all) {
			continue
		}
		rollup := p.readLive(one.pid, "smaps_rollup", "Pss_Anon:")
		if word(rollup, "Pss_Anon:") != nil {
			one.private = (field(rollup, "Pss_Anon:") + field(rollup, "SwapPss:")) * kiB
			one.shmem = field(rollup, "Pss_Shmem:") * kiB
		} else if word(p.readLive(one.pid, "status", "VmSize:"), "VmSize:") == nil {
			continue // it has ended; one that is merely unreadable counts in full
		}
		exact = append(exact, one)
	}
	return exact
}

// borrowsMemory tells whether child is between vfork and exec. It then shows
// its parent's memory as its own, while a thread of the parent waits in state D.
func (p procfs) borrowsMemory(child process, all []process) bool {
	twin := func(other process) bool { return other.pid == child.parent && other.size == child.size }
	return slices.ContainsFunc(all, twin) && slices.ContainsFunc(p.threads(child.parent), func(thread int) bool {
		return string(word(p.read(thread, "status"), "State:")) == "D"
	})
}

// times returns the CPU time of a process with the children that it has
// reaped, and its start since boot.
func (p procfs) times(pid int) (cpu, start time.Duration) {
	const tick = 10 * time.Millisecond
	stat := p.read(pid, "stat")
	// The name may hold any character, so fields count from its end.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 20 {
		return 0, 0
	}
	for _, ticks := range fields[11:15] {
		cpu += time.Duration(number(ticks)) * tick
	}
	return cpu, time.Duration(number(fields[19])) * tick
}

// kill goes through the process's folder, since its PID means another process here.
func (p procfs) kill(pid int) error {
	fd, err := unix.Openat(int(p), strconv.Itoa(pid), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
}

// isForeign tells whether this is the /proc of a namespace that the caller is not in.
func (p procfs) isForeign() bool {
	var info unix.Statfs_t
	return unix.Fstatfs(int(p), &info) == nil && info.Type == unix.PROC_SUPER_MAGIC &&
		errors.Is(unix.Faccessat(int(p), "self/stat", unix.F_OK, 0), unix.ENOENT)
}
