package scope

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The watchdog looks again before growth at these rates can pass a cap.
	bytesPerSecond = 4 << 30
	tasksPerSecond = 20_000
	shortestPause  = 10 * time.Millisecond
	longestPause   = 250 * time.Millisecond
	// exactPause spaces the costly measurements that only serve Usage.
	exactPause = time.Second
	initPID    = 1
)

// Watchdog holds the memory and task caps of a PID namespace by measuring it,
// so the processes can overshoot for a moment. It holds neither a CPU cap nor
// the budget, and does not see a memfd or System V segment that nobody maps.
type Watchdog struct {
	config Config
	dir    *os.File // keeps proc open
	proc   procfs
	tmpfs  []*os.File
	stop   func()

	mu       sync.Mutex
	usage    Usage
	overruns Overruns
	measured time.Time // the last exact measurement
	victim   int       // the last process killed for memory
	final    bool
}

// Watch starts a watchdog on the PID namespace whose /proc is open as proc.
// Files on each tmpfs count as memory; name each file system once. To end
// everything it kills the namespace's first process, so it refuses the caller's
// own namespace. Close closes the files.
func Watch(proc *os.File, tmpfs []*os.File, config Config) (*Watchdog, error) {
	w := &Watchdog{config: config, dir: proc, proc: procfs(proc.Fd()), tmpfs: tmpfs}
	if !w.proc.isForeign() {
		return nil, errors.New("a watchdog needs the /proc of another PID namespace")
	}
	w.stop = repeat(0, w.look)
	return w, nil
}

// Usage measures the processes. PeakMemory is the most that was seen.
func (w *Watchdog) Usage() Usage {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.final {
		w.measure(w.proc.processes())
		w.measureCPU()
	}
	return w.usage
}

// Overruns returns the counts as of the last look or Usage. They include any
// kill whose victim has died.
func (w *Watchdog) Overruns() Overruns {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overruns
}

// Close stops watching. It ends no process.
func (w *Watchdog) Close() error {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.final {
		return nil
	}
	w.final = true
	errs := []error{w.dir.Close()}
	for _, file := range w.tmpfs {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// look enforces the caps once, and returns the time until the next look.
func (w *Watchdog) look() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	limits := w.config.Limits
	all := w.proc.processes()
	if limits.Tasks > 0 && countTasks(all) > limits.Tasks {
		// Before measuring memory, which would give a storm more time.
		w.killForTasks(all)
		return shortestPause
	}
	ceiling := w.measure(all)
	if limits.Memory > 0 && w.usage.Memory > limits.Memory {
		w.killForMemory()
	}
	return w.pause(ceiling, w.usage.Tasks)
}

func (w *Watchdog) pause(memory int64, tasks int) time.Duration {
	seconds := longestPause.Seconds()
	if limit := w.config.Limits.Memory; limit > 0 {
		seconds = min(seconds, float64(limit-memory)/bytesPerSecond)
	}
	if limit := w.config.Limits.Tasks; limit > 0 {
		seconds = min(seconds, float64(limit-tasks)/tasksPerSecond)
	}
	return max(shortestPause, time.Duration(seconds*float64(time.Second)))
}

// measure updates the usage, and returns the most that the memory can be. The
// cheap figures count shared pages many times over, so they are only a ceiling.
func (w *Watchdog) measure(all []process) (ceiling int64) {
	limits := w.config.Limits
	w.usage.Tasks = countTasks(all)
	if limits.Tasks > 0 && w.usage.Tasks >= limits.Tasks {
		w.overruns.Refusals++
	}
	files := w.fileBytes()
	ceiling = sumMemory(all, files)
	floor := sumMemory(largest(all), files)
	switch overCap := limits.Memory > 0 && ceiling > limits.Memory; {
	case !overCap && ceiling-floor <= max(ceiling/16, 8<<20):
		w.usage.Memory = ceiling
	case overCap || time.Since(w.measured) > exactPause:
		ceiling = sumMemory(w.proc.proportional(all), files)
		w.usage.Memory, w.measured = ceiling, time.Now()
	default:
		w.usage.Memory = min(max(w.usage.Memory, floor), ceiling)
	}
	if limits.Memory == 0 || w.usage.Memory <= limits.Memory {
		w.usage.PeakMemory = max(w.usage.PeakMemory, w.usage.Memory)
	}
	return ceiling
}

// killForMemory measures again first: when forks end during a measurement,
// the pages that they shared are counted anew for those that remain.
func (w *Watchdog) killForMemory() {
	files := w.fileBytes()
	all := w.proc.proportional(w.proc.processes())
	w.usage.Memory = sumMemory(all, files)
	w.usage.PeakMemory = max(w.usage.PeakMemory, w.usage.Memory)
	if w.usage.Memory <= w.config.Limits.Memory {
		return
	}
	victim := initPID
	// No kill frees a file, so files beyond the cap leave no room for any process.
	if hog := largest(withoutInit(all)); w.config.KillOne && len(hog) > 0 && files < w.config.Limits.Memory {
		victim = hog[0].pid
	}
	if victim != w.victim && w.kill(victim, Memory) {
		w.victim = victim
	}
}

// killForTasks with KillOne ends the processes that a Scope would have
// refused to start, the newest, unless the storm outruns that.
func (w *Watchdog) killForTasks(all []process) {
	w.overruns.Refusals++
	excess := countTasks(all) - w.config.Limits.Tasks
	if !w.config.KillOne || excess > max(w.config.Limits.Tasks, 1024) {
		w.kill(initPID, Tasks)
		return
	}
	all = withoutInit(all)
	starts := make(map[int]time.Duration, len(all))
	for _, one := range all {
		_, starts[one.pid] = w.proc.times(one.pid)
	}
	slices.SortFunc(all, func(a, b process) int {
		return cmp.Or(cmp.Compare(starts[b.pid], starts[a.pid]), b.pid-a.pid)
	})
	for ; excess > 0 && len(all) > 0; all = all[1:] {
		excess -= all[0].threads
		if all[0].size > 0 { // a zombie is dead already
			w.kill(all[0].pid, Tasks)
		}
	}
}

func (w *Watchdog) kill(pid int, cause Cause) bool {
	if pid == initPID { // the CPU figures go with the namespace
		w.measureCPU()
	}
	if w.proc.kill(pid) != nil {
		return false // it has ended by itself
	}
	w.overruns.addKills(1, cause)
	return true
}

func (w *Watchdog) measureCPU() {
	var total time.Duration
	for _, pid := range w.proc.ids(".") {
		used, _ := w.proc.times(pid)
		total += used
	}
	w.usage.CPU = max(w.usage.CPU, total)
}

func (w *Watchdog) fileBytes() (total int64) {
	for _, dir := range w.tmpfs {
		var info unix.Statfs_t
		if unix.Fstatfs(int(dir.Fd()), &info) == nil {
			total += int64(info.Blocks-info.Bfree) * info.Bsize
		}
	}
	return total
}

// sumMemory takes mapped shared memory to be those same files as far as it can
// be, so that a mapped file in /dev/shm never counts twice.
func sumMemory(all []process, files int64) int64 {
	var private, shmem int64
	for _, one := range all {
		private += one.private
		shmem += one.shmem
	}
	return private + max(shmem, files)
}

func countTasks(all []process) (tasks int) {
	for _, one := range all {
		tasks += one.threads
	}
	return tasks
}

// largest returns the process with the most memory, if there is any.
func largest(all []process) []process {
	if len(all) == 0 {
		return nil
	}
	return []process{slices.MaxFunc(all, func(a, b process) int {
		return cmp.Compare(a.private+a.shmem, b.private+b.shmem)
	})}
}

func withoutInit(all []process) []process {
	return slices.DeleteFunc(slices.Clone(all), func(one process) bool { return one.pid == initPID })
}
