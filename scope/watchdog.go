package scope

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Victims names the processes that must end for a sample to keep to the memory
// and task caps, as the kernel would have it in a Scope.
func (s Sample) Victims(config Config) ([]int, Cause) {
	limits := config.Limits
	if excess := s.Tasks - limits.Tasks; limits.Tasks > 0 && excess > 0 {
		if !config.KillOne || excess > max(limits.Tasks, 1024) { // a storm outruns single kills
			return []int{Init}, Tasks
		}
		var newest []int
		for i := len(s.Processes) - 1; i > 0 && excess > 0; i-- {
			excess -= s.Processes[i].Threads
			if s.Processes[i].Memory > 0 { // a zombie is dead already
				newest = append(newest, s.Processes[i].PID)
			}
		}
		return newest, Tasks
	}
	if limits.Memory == 0 || s.Firm <= limits.Memory {
		return nil, 0
	}
	// No kill frees a file, so files beyond the cap leave no room for any process.
	if !config.KillOne || s.Files >= limits.Memory {
		return []int{Init}, Memory
	}
	return []int{s.Largest().PID}, Memory
}

// Largest returns the process with the most memory. That is the init only if it is alone.
func (s Sample) Largest() Process {
	if len(s.Processes) < 2 {
		return Process{PID: Init}
	}
	return slices.MaxFunc(s.Processes[1:], func(a, b Process) int { return cmp.Compare(a.Memory, b.Memory) })
}

// Signalled tells whether a stopped process has been asked to end.
func (s Sample) Signalled() bool {
	return slices.ContainsFunc(s.Processes, func(p Process) bool { return p.Signalled })
}

const watchPause = 20 * time.Millisecond

// Watchdog holds the memory and task caps of a [Tree] by killing its Victims, so
// the processes can overshoot for a moment. It holds neither a CPU cap nor the budget.
type Watchdog struct {
	config Config

	mu       sync.Mutex
	tree     *Tree // nil once closed
	usage    Usage
	overruns Overruns
	victims  []int
}

// Watch starts a watchdog on the files that OpenTree takes. Close closes them.
func Watch(proc *os.File, tmpfs []*os.File, config Config) (*Watchdog, error) {
	tree, err := OpenTree(proc, tmpfs, config.Limits)
	if err != nil {
		return nil, err
	}
	w := &Watchdog{config: config, tree: tree}
	go func() {
		for w.look() {
			time.Sleep(watchPause)
		}
	}()
	return w, nil
}

func (w *Watchdog) look() (open bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tree == nil {
		return false
	}
	sample := w.tree.Sample()
	if limit := w.config.Limits.Tasks; limit > 0 && sample.Tasks >= limit {
		w.overruns.Refusals++
	}
	victims, cause := sample.Victims(w.config)
	for _, pid := range victims {
		if !slices.Contains(w.victims, pid) && w.tree.Signal(pid, syscall.SIGKILL) == nil {
			w.overruns.AddKills(1, cause)
		}
	}
	w.usage, w.victims = sample.Usage, victims
	return true
}

// Usage measures the processes. PeakMemory is the most that was seen.
func (w *Watchdog) Usage() Usage {
	w.look()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.usage
}

// Overruns includes any kill whose victim has died.
func (w *Watchdog) Overruns() Overruns {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overruns
}

// Close stops watching. It ends no process.
func (w *Watchdog) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tree != nil {
		err, w.tree = w.tree.Close(), nil
	}
	return err
}
