package govern

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/scope"
	"sylph-sbx/tests/assert"
)

const (
	mib = 1 << 20
	// A trace has a size for each such span of CPU time.
	traceStep = 50 * time.Millisecond
)

// A task is a process that follows a trace.
type task struct {
	name  string
	trace []int64
	// awaits, if set, keeps it from passing the end of its trace, asleep or spinning.
	awaits func() bool
	spins  bool

	process scope.Process
	done    bool
}

// recorded returns a compiler's run, scaled in size.
func recorded(name string, scale float64) *task {
	t := &task{name: name}
	for line := range strings.Lines(string(assert.Must(os.ReadFile("testdata/steps.txt")))) {
		if sizes, ok := strings.CutPrefix(line, name+" "); ok {
			for size := range strings.FieldsSeq(sizes) {
				t.trace = append(t.trace, int64(float64(assert.Must(strconv.Atoi(size))*mib)*scale)+1)
			}
		}
	}
	return t
}

// ramp grows evenly to that many MiB.
func ramp(size int64, over time.Duration) *task {
	t := &task{name: "ramp"}
	for i, n := int64(1), int64(over/traceStep); i <= n; i++ {
		t.trace = append(t.trace, size*mib*i/n)
	}
	return t
}

func (t *task) grown() bool { return int(t.process.CPU/traceStep) >= len(t.trace) }

func times(n int, another func() *task) (tasks []*task) {
	for range n {
		tasks = append(tasks, another())
	}
	return tasks
}

// A world runs tasks as make -j does, and obeys Decide.
type world struct {
	rules Rules
	jobs  int
	tasks []*task
	// machine, if set, gives the pool for the time and the job's size.
	machine func(now time.Duration, used int64) scope.Pool
	others  Others

	now    time.Duration
	state  State
	frozen bool
	peak   int64
	killed *Action
}

func paced(limit int64, cpus float64, jobs int, tasks []*task) *world {
	limits := scope.Limits{Memory: limit * mib, CPUs: cpus}
	return &world{rules: Rules{Config: scope.Config{Limits: limits}, Watchdog: true, Pace: true}, jobs: jobs, tasks: tasks}
}

// run returns when the tasks have ended or the job is killed, and reports false if neither comes.
func (w *world) run() bool {
	var cpu time.Duration
	for wait := shortestWait; w.now < time.Hour; wait = w.state.Wait {
		w.now += wait
		reading := Reading{Elapsed: wait, Others: w.others}
		reading.Processes = []scope.Process{{PID: scope.Init}, {PID: 2, Parent: scope.Init, Name: "make", Memory: mib, Stopped: w.frozen}}
		live := w.start()
		if len(live) == 0 {
			return true
		}
		cpu += w.advance(live, wait)
		for _, t := range live {
			if p := t.process; !t.done {
				p.Stopped = p.Stopped || w.frozen
				reading.Processes, reading.Firm = append(reading.Processes, p), reading.Firm+p.Memory
			}
		}
		reading.CPU, reading.Memory, w.peak = cpu, reading.Firm, max(w.peak, reading.Firm)
		if w.machine != nil {
			reading.Pools = []scope.Pool{w.machine(w.now, reading.Firm)}
		}
		var actions []Action
		w.state, actions = Decide(w.state, reading, w.rules)
		for _, action := range actions {
			switch action.Verb {
			case Hold, Release:
				w.tasks[action.PID-3].process.Stopped = action.Verb == Hold
			case Freeze, Thaw:
				w.frozen = action.Verb == Freeze
			case Kill:
				w.killed = &action
				return true
			case Reclaim:
			}
		}
	}
	return false
}

func (w *world) start() (live []*task) {
	for i, t := range w.tasks {
		if t.done || len(live) == w.jobs {
			continue
		}
		if t.process.PID == 0 {
			t.process = scope.Process{PID: i + 3, Parent: 2, Name: t.name, Start: w.now}
		}
		live = append(live, t)
	}
	return live
}

func (w *world) advance(live []*task, by time.Duration) (used time.Duration) {
	ready := slices.DeleteFunc(slices.Clone(live), func(t *task) bool {
		t.process.Running = !w.frozen && !t.process.Stopped && (!t.grown() || t.spins || t.awaits == nil || t.awaits())
		return !t.process.Running
	})
	for _, t := range ready {
		share := time.Duration(float64(by) * min(1, w.rules.Limits.CPUs/float64(len(ready))))
		t.process.CPU, used = t.process.CPU+share, used+share
		at, last := int(t.process.CPU/traceStep), len(t.trace)-1
		from, to := t.trace[min(at, last)], t.trace[min(at+1, last)]
		t.process.Memory = from + (to-from)*int64(t.process.CPU%traceStep)/int64(traceStep)
		t.done = t.grown() && (t.awaits == nil || t.awaits())
	}
	return used
}
