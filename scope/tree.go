package scope

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// doubtful is how much memory may be miscounted before it is measured exactly.
	doubtful = 8 << 20
	// exactShare keeps exact measurements that no cap calls for to 1% of the time.
	exactShare = 100
	// freezePasses bounds the wait for a parent that is slow to stop.
	freezePasses = 200
)

// Tree is a Group with no cgroup: it counts through /proc, and holds no cap. It
// does not see kernel memory, nor a memfd or System V segment that nobody maps.
type Tree struct {
	dir    *os.File // keeps proc open
	proc   procfs
	root   int // the PID that samples call Init
	tmpfs  []*os.File
	limits Limits

	last      map[int]process
	usage     Usage
	ceiling   int64
	nextExact time.Time
	frozen    []int        // parents first
	yielded   map[int]bool // by session
}

// OpenTree takes over the /proc of a PID namespace, and folders whose tmpfs
// counts as its memory; name each file system once. It refuses the caller's own
// namespace. Memory is counted exactly once it seems to pass limits.
func OpenTree(proc *os.File, tmpfs []*os.File, limits Limits) (*Tree, error) {
	t := &Tree{dir: proc, proc: procfs(proc.Fd()), root: Init, tmpfs: tmpfs, limits: limits, yielded: map[int]bool{}}
	if !t.proc.isForeign() {
		return nil, errors.New("a tree of processes needs the /proc of another PID namespace")
	}
	return t, nil
}

// OpenDescendants returns the Tree of a process of the caller's namespace, which must
// be a subreaper and stay unreaped. It stands in for [Init], in samples and for Signal.
func OpenDescendants(root int, limits Limits) (*Tree, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		proc.Close()
		return nil, errors.New("this kernel does not list a process's children (CONFIG_PROC_CHILDREN)")
	}
	return &Tree{dir: proc, proc: procfs(proc.Fd()), root: root, limits: limits, yielded: map[int]bool{}}, nil
}

// Sample measures the processes. PeakMemory is the most that was seen.
func (t *Tree) Sample() Sample {
	all, files := t.read(), t.fileBytes()
	var cpu time.Duration
	var ceiling, doubt int64
	tasks := 0
	for _, one := range all {
		cpu, tasks = cpu+one.CPU+one.reaped, tasks+one.Threads
		ceiling, doubt = ceiling+one.private+one.shmem, doubt+max(one.shmem, one.discount)
	}
	// The cheap figures count a shared page many times over, so they are only a ceiling.
	overCap := func(memory int64) bool { return t.limits.Memory > 0 && memory+files > t.limits.Memory }
	changed, due := cpu != t.usage.CPU || ceiling != t.ceiling, time.Now().After(t.nextExact)
	if overCap(ceiling) && (changed || due) || doubt > doubtful && changed && due {
		// Forks that end during a measurement have their shared pages counted anew
		// for those that remain, so an overrun must show twice.
		if overCap(t.measure(all)) {
			all, files = t.read(), t.fileBytes()
			t.measure(all)
		}
	}
	sample := t.sample(all, files)
	t.ceiling = ceiling
	t.usage = Usage{Memory: sample.Firm, PeakMemory: max(t.usage.PeakMemory, sample.Firm), CPU: max(t.usage.CPU, cpu), Tasks: tasks}
	sample.Usage = t.usage
	return sample
}

// read reads of each process only what may have changed.
func (t *Tree) read() []process {
	all := t.proc.processes(t.root)
	now := make(map[int]process, len(all))
	anyStopped := slices.ContainsFunc(all, func(one process) bool { return one.Stopped })
	for i := range all {
		one := &all[i]
		before, seen := t.last[one.PID]
		seen = seen && before.Start == one.Start && before.forked == one.forked
		if seen && one.resident == before.resident && one.size == before.size && one.state != 'Z' && !one.Stopped {
			one.private, one.shmem, one.Promised = before.private, before.shmem, before.Promised
		} else {
			t.proc.addStatus(one)
		}
		one.Blocked = anyStopped && one.state == 'S' && one.Threads == 1 && t.proc.isBlocked(one.PID)
		parent := now[one.Parent]
		if seen {
			one.discount = min(before.discount, one.private+one.shmem)
		} else if one.forked {
			one.discount = min(one.private, parent.private)
		}
		// The root tells of Ctrl-Z when its first child stops, which one that is held cannot.
		one.Watched = i == 1 || one.foreground && one.Parent != t.root && one.group != parent.group
		now[one.PID] = *one
	}
	parted := map[int]bool{}
	for pid, before := range t.last {
		if before.forked && (!now[pid].forked || now[pid].private < before.private) {
			parted[before.Parent] = true
		}
	}
	// What a parent shared with a fork that has gone may now be its alone.
	for i := 0; i < len(all) && len(parted) > 0; i++ {
		if parted[all[i].PID] {
			all[i].discount = 0
			now[all[i].PID] = all[i]
		}
	}
	t.last = now
	return all
}

// measure finds each process's exact share, and returns their sum.
func (t *Tree) measure(all []process) (sum int64) {
	began := time.Now()
	for i := range all {
		one := &all[i]
		share := t.proc.share(*one, all)
		// It may have grown since its status was read.
		one.private = max(one.private, share-one.shmem)
		one.discount = one.private + one.shmem - share
		t.last[one.PID] = *one
		sum += share
	}
	t.nextExact = time.Now().Add(min(exactShare*time.Since(began), 5*time.Second))
	return sum
}

func (t *Tree) sample(all []process, files int64) Sample {
	sample := Sample{Firm: files, Files: files, Processes: make([]Process, len(all))}
	for i, one := range all {
		one.Memory = one.private + one.shmem - one.discount
		sample.Firm += one.Memory
		if one.PID == t.root {
			one.PID, one.Parent = Init, 0
		} else if one.Parent == t.root {
			one.Parent = Init
		}
		sample.Processes[i] = one.Process
	}
	return sample
}

func (t *Tree) fileBytes() (total int64) {
	for _, dir := range t.tmpfs {
		var info unix.Statfs_t
		if unix.Fstatfs(int(dir.Fd()), &info) == nil {
			total += int64(info.Blocks-info.Bfree) * info.Bsize
		}
	}
	return total
}

// Set notes the caps, which are its caller's to hold.
func (t *Tree) Set(_ context.Context, limits Limits) error {
	t.limits, t.ceiling = limits, 0
	return nil
}

// Freeze sends SIGSTOP. A cgroup's freezer would stop the init too, which then
// could not end the namespace when its owner dies. Call it again for any process
// that has started or been continued since.
func (t *Tree) Freeze() {
	sent := map[int]bool{}
	for pass, busy := 0, true; busy && pass <= freezePasses; pass++ {
		busy = false
		seen := map[int]process{}
		for _, one := range t.proc.processes(t.root) {
			seen[one.PID] = one
			if one.PID == t.root || one.Stopped || sent[one.PID] {
				continue
			}
			busy = true // it may fork until the signal arrives
			// A shell with job control, or tmux, must be stopped before it can see its child stop.
			parent, has := seen[one.Parent]
			if has && parent.PID != t.root && parent.group != one.group && !parent.Stopped && pass < freezePasses {
				continue
			}
			sent[one.PID] = true
			if t.Signal(one.PID, syscall.SIGSTOP) == nil && !slices.Contains(t.frozen, one.PID) {
				t.frozen = append(t.frozen, one.PID)
			}
		}
		time.Sleep(time.Millisecond)
	}
}

// Thaw continues children first, so that no parent finds one stopped.
func (t *Tree) Thaw() {
	for _, pid := range slices.Backward(t.frozen) {
		_ = t.Signal(pid, syscall.SIGCONT) // it may have been killed
	}
	t.frozen = nil
}

// Signal sends a signal to one process.
func (t *Tree) Signal(pid int, signal syscall.Signal) error {
	if pid != Init {
		return t.proc.signal(pid, signal)
	}
	// Only a namespace ends with its first process.
	if signal == syscall.SIGKILL && t.root != Init {
		t.Freeze()
		_ = t.proc.signal(t.root, syscall.SIGSTOP) // or it could see the others end, and exit with 0
		for _, pid := range family(t.root)[1:] {
			_ = t.proc.signal(pid, signal) // it may have ended
		}
	}
	return t.proc.signal(t.root, signal)
}

// Reclaim does nothing: without a cgroup, page cache has no owner.
func (t *Tree) Reclaim(int64) {}

// Close closes the files.
func (t *Tree) Close() error {
	errs := []error{t.dir.Close()}
	for _, file := range t.tmpfs {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}
