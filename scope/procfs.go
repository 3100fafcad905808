package scope

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/program"
)

// procfs is a descriptor of the /proc of one PID namespace. A process may end
// between any two reads; what cannot be read counts as nothing.
type procfs int

// process is what /proc says of one process. Pages shared with a fork count in full.
type process struct {
	Process
	state          byte
	group, session int
	foreground     bool          // its group has a terminal's keyboard
	forked         bool          // it has run no program since its fork
	reaped         time.Duration // the CPU time of children that it has waited for
	size, resident int64         // the address space, and pages of any kind
	private        int64         // anonymous memory, swapped or not
	shmem          int64         // mapped from a tmpfs, a memfd or a shared anonymous mapping
	// discount is how much of those two is shared, freed or a file's.
	discount int64
}

const (
	kiB        = 1024
	tick       = 10 * time.Millisecond
	forkNoExec = 0x40 // PF_FORKNOEXEC
	// endSignals are SIGHUP, SIGINT, SIGQUIT and SIGTERM, as a mask.
	endSignals = 1<<0 | 1<<1 | 1<<2 | 1<<14
)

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

// family returns a process of our namespace and those below it, parents first.
// One whose parent ends meanwhile may be missed.
func family(root int) []int {
	all := []int{root}
	for i := 0; i < len(all); i++ {
		program.Children(all[i], func(child int) { all = append(all, child) })
	}
	return all
}

// processes lists root's descendants, or for Init the whole namespace, by age and
// with what their stat files say.
func (p procfs) processes(root int) []process {
	var pids []int
	if root == Init {
		pids = p.ids(".")
	} else {
		pids = family(root)
	}
	all := make([]process, 0, len(pids))
	for _, pid := range pids {
		if one, ok := parseStat(pid, p.read(pid, "stat")); ok {
			all = append(all, one)
		}
	}
	slices.SortStableFunc(all, func(a, b process) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func parseStat(pid int, stat []byte) (process, bool) {
	// The name may hold any character, so fields count from its end.
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || end < open || len(stat) < end+3 {
		return process{}, false
	}
	var n [22]int64
	rest := stat[end+4:]
	for i := 1; i < len(n); i++ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte(" "))
		n[i] = number(field)
	}
	state := stat[end+2]
	return process{
		Process: Process{
			PID: pid, Parent: int(n[1]), Name: string(stat[open+1 : end]), Threads: int(n[17]),
			Start: time.Duration(n[19]) * tick, CPU: time.Duration(n[11]+n[12]) * tick,
			Running: state == 'R' || state == 'D', Stopped: state == 'T' || state == 't',
		},
		state: state, group: int(n[2]), session: int(n[3]), foreground: n[2] == n[5], forked: n[6]&forkNoExec != 0,
		reaped: time.Duration(n[13]+n[14]) * tick, size: n[20], resident: n[21],
	}, true
}

// addStatus fills in what takes the slower status file.
func (p procfs) addStatus(one *process) {
	status := p.readLive(one.PID, "status", "VmSize:")
	one.private = (field(status, "RssAnon:") + field(status, "VmSwap:")) * kiB
	one.shmem = field(status, "RssShmem:") * kiB
	if one.Threads == 1 {
		one.Promised = field(status, "VmData:") * kiB
	}
	if one.Stopped {
		pending, _ := strconv.ParseUint(string(word(status, "ShdPnd:")), 16, 64)
		one.Signalled = pending&endSignals != 0
	}
}

// isBlocked goes by the name of the kernel's function in which a process sleeps.
func (p procfs) isBlocked(pid int) bool {
	function := p.read(pid, "wchan")
	return slices.ContainsFunc([]string{"pipe_", "unix_stream_", "sock_alloc_send", "sk_wait_data", "do_wait", "sigsuspend"},
		func(part string) bool { return bytes.Contains(function, []byte(part)) })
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

// share returns a process's memory with each shared page divided among its users.
// This walks the page tables, at about 10 ms for each GiB.
func (p procfs) share(one process, all []process) int64 {
	if p.borrowsMemory(one, all) {
		return 0
	}
	rollup := p.readLive(one.PID, "smaps_rollup", "Pss_Anon:")
	if word(rollup, "Pss_Anon:") == nil {
		p.addStatus(&one) // it has ended, or is merely unreadable and counts in full
		return one.private + one.shmem
	}
	// The kernel drops pages given back with MADV_FREE before it kills.
	share := max(field(rollup, "Pss_Anon:")-field(rollup, "LazyFree:"), 0) + field(rollup, "SwapPss:")
	if field(rollup, "Pss_Shmem:") > 0 {
		share += namelessShare(p.readLive(one.PID, "smaps", "Pss:"))
	}
	return share * kiB
}

// namelessShare sums, in KiB, the shared mappings that are no file of a tmpfs. Such
// a file is either the host's, or counted with its file system.
func namelessShare(smaps []byte) (sum int64) {
	nameless := false
	for line := range bytes.Lines(smaps) {
		if key, _, _ := bytes.Cut(line, []byte(" ")); !bytes.HasSuffix(key, []byte(":")) {
			nameless = slices.ContainsFunc([]string{" /memfd:", " /dev/zero (deleted)", " /SYSV", " [anon_shmem:"},
				func(name string) bool { return bytes.Contains(line, []byte(name)) })
		} else if nameless {
			sum += field(line, "Pss:")
		}
	}
	return sum
}

// borrowsMemory tells whether child is between vfork and exec. It then shows
// its parent's memory as its own, while a thread of the parent waits in state D.
func (p procfs) borrowsMemory(child process, all []process) bool {
	twin := func(other process) bool { return other.PID == child.Parent && other.size == child.size }
	return child.forked && slices.ContainsFunc(all, twin) && slices.ContainsFunc(p.threads(child.Parent), func(thread int) bool {
		return string(word(p.read(thread, "status"), "State:")) == "D"
	})
}

// signal goes through the process's folder, since its PID means another process here.
func (p procfs) signal(pid int, signal syscall.Signal) error {
	fd, err := unix.Openat(int(p), strconv.Itoa(pid), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.PidfdSendSignal(fd, signal, nil, 0)
}

// isForeign tells whether this is the /proc of a namespace that the caller is not in.
func (p procfs) isForeign() bool {
	var info unix.Statfs_t
	return unix.Fstatfs(int(p), &info) == nil && info.Type == unix.PROC_SUPER_MAGIC &&
		errors.Is(unix.Faccessat(int(p), "self/stat", unix.F_OK, 0), unix.ENOENT)
}
