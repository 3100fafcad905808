package govern

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sylph-sbx/scope"
	"sylph-sbx/tests/assert"
)

var compilers = []string{"cc1plus", "rustc", "compile"}

func finishes(t *testing.T, w *world) *world {
	t.Helper()
	if !w.run() || w.killed != nil {
		t.Fatalf("after %v it has not finished; killed: %+v", w.now, w.killed)
	}
	return w
}

func isKilled(t *testing.T, w *world, cause scope.Cause) *world {
	t.Helper()
	if !w.run() || w.killed == nil || w.killed.Cause != cause {
		t.Fatalf("after %v: killed %+v, want cause %d", w.now, w.killed, cause)
	}
	return w
}

func TestABuildIsSlowedLittleAndNotKilled(t *testing.T) {
	for _, name := range compilers {
		for _, cpus := range []float64{2, 16} {
			build := func(jobs int, pace bool) *world {
				w := paced(600, cpus, jobs, times(48, func() *task { return recorded(name, 1) }))
				w.rules.Pace = pace
				return w
			}
			isKilled(t, build(16, false), scope.Memory)
			best, ours := finishes(t, build(3, false)), finishes(t, build(16, true))
			if ratio := float64(ours.now) / float64(best.now); ratio > map[float64]float64{2: 1.1, 16: 1.35}[cpus] {
				t.Errorf("%s on %g CPUs takes %.2f times as long as at -j3", name, cpus, ratio)
			}
			roomy := build(16, true)
			if roomy.rules.Limits.Memory = ours.state.Held.Avoidable * 9 / 8; finishes(t, roomy).state.Held.Time > 0 {
				t.Errorf("%s on %g CPUs is held under the cap that was to avoid that, %d MiB", name, cpus, ours.state.Held.Avoidable/mib)
			}
		}
	}
}

func TestABuildThatFitsIsHardlySlowed(t *testing.T) {
	for _, name := range compilers {
		build := func(limit int64) *world {
			return paced(limit, 8, 16, times(160, func() *task { return recorded(name, 1) }))
		}
		free := finishes(t, build(1<<20))
		if w := finishes(t, build(free.peak/mib*9/4)); w.state.Held.Time > 0 {
			t.Errorf("%s is held below half of its cap", name)
		}
		// Until one step has ended, nothing tells how large they get. That costs about one step's time.
		if w := finishes(t, build(free.peak/mib*5/4)); w.now > free.now+5*time.Second {
			t.Errorf("%s takes %v at four fifths of its cap, and %v with none", name, w.now, free.now)
		}
	}
}

func TestUnevenStepsFinish(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		tasks := times(30, func() *task {
			return recorded(compilers[random.IntN(3)], []float64{0.1, 0.3, 0.3, 1, 1.4}[random.IntN(5)])
		})
		if w := paced(600, float64(1+random.IntN(16)), 16, tasks); !w.run() || w.killed != nil {
			t.Errorf("seed %d: after %v, killed %+v", seed, w.now, w.killed)
		}
	}
}

func TestAStepThatCannotFitIsKilledAtOnce(t *testing.T) {
	if w := isKilled(t, paced(100, 2, 1, []*task{ramp(400, time.Second)}), scope.Memory); w.state.Held.Time > 0 {
		t.Errorf("it was held for %v", w.state.Held.Time)
	}
}

// At a barrier, what runs waits for what is held.
func TestStepsThatWaitForEachOtherAreLetGo(t *testing.T) {
	for _, spins := range []bool{false, true} {
		barrier := func(each int64) *world {
			tasks := times(8, func() *task { return ramp(each, time.Second) })
			for _, one := range tasks {
				one.spins = spins
				one.awaits = func() bool { return !slices.ContainsFunc(tasks, func(t *task) bool { return !t.grown() }) }
			}
			return paced(800, 8, 8, tasks)
		}
		for _, w := range []*world{finishes(t, barrier(70)), finishes(t, barrier(98)), isKilled(t, barrier(200), scope.Memory)} {
			if w.now > 90*time.Second {
				t.Errorf("spinning %v, it takes %v", spins, w.now)
			}
		}
	}
}

func TestDecideLeavesItsInputAlone(t *testing.T) {
	w := paced(600, 2, 8, times(9, func() *task { return recorded("rustc", 1) }))
	w.tasks[8].awaits = func() bool { return false }
	w.run()
	steps, peaks := slices.Clone(w.state.pacer.steps), slices.Clone(w.state.pacer.peaks["rustc"])
	Decide(w.state, Reading{Elapsed: time.Second}, w.rules)
	if len(steps) != 1 || !slices.Equal(steps, w.state.pacer.steps) || !slices.Equal(peaks, w.state.pacer.peaks["rustc"]) {
		t.Errorf("the state was %v and %v, and is %+v", steps, peaks, w.state.pacer)
	}
}

// beside runs a task under a cap of 1 GiB on a machine of 2, whose desktop takes that many MiB.
func beside(one *task, desktop func(now time.Duration) int64) (w *world, least *int64) {
	w, least = paced(1024, 1, 1, []*task{one}), new(int64(2048*mib))
	var stalled, last time.Duration
	w.machine = func(now time.Duration, used int64) scope.Pool {
		available := max((2048-desktop(now))*mib-used, 0)
		if available == 0 {
			stalled += now - last
		}
		last, *least = now, min(*least, available)
		return scope.Pool{Size: 2048 * mib, Available: available, Stalled: stalled}
	}
	return w, least
}

func TestTheMachineComesFirst(t *testing.T) {
	until := func(then time.Duration, before, after int64) func(time.Duration) int64 {
		return func(now time.Duration) int64 { return map[bool]int64{true: before, false: after}[now < then] }
	}
	forEver := func(one *task) *task {
		one.awaits = func() bool { return false }
		return one
	}
	w, _ := beside(ramp(500, time.Second), until(0, 0, 1300))
	if finishes(t, w).state.Held.Time > 0 {
		t.Error("a job that fits is held")
	}
	w, least := beside(ramp(900, time.Second), until(time.Minute, 1300, 300))
	if finishes(t, w); w.now < time.Minute || *least < 64*mib {
		t.Errorf("a job that must wait ended after %v, and left %d MiB", w.now, *least/mib)
	}
	w, least = beside(ramp(900, time.Second), until(0, 0, 1300))
	if isKilled(t, w, scope.HostMemory); w.now < machinePatience || *least < 64*mib {
		t.Errorf("a job that never gets room ended after %v, and left %d MiB", w.now, *least/mib)
	}
	// The desktop grows, and holding a job that does not grow gains nothing.
	w, _ = beside(forEver(ramp(900, time.Second)), until(time.Minute, 300, 1500))
	if isKilled(t, w, scope.HostMemory); w.now > time.Minute+5*time.Second {
		t.Errorf("the machine thrashed until %v", w.now)
	}
	w, _ = beside(forEver(ramp(60, time.Second)), until(time.Minute, 300, 2048))
	if w.run() {
		t.Errorf("a small job died for the desktop: %+v", w.killed)
	}
}

func TestOnlyTheLargestJobDiesForTheBudget(t *testing.T) {
	over := func(others Others) *world {
		w := paced(300, 1, 1, []*task{ramp(200, 5*time.Second)})
		w.rules.Budget.Memory, w.others = 300*mib, others
		return w
	}
	finishes(t, over(Others{Memory: 90 * mib, Largest: 90 * mib}))
	finishes(t, over(Others{Memory: 250 * mib, Largest: 250 * mib}))
	isKilled(t, over(Others{Memory: 150 * mib, Largest: 75 * mib}), scope.SharedMemory)
}

func TestOnlyAWriterDiesForADisk(t *testing.T) {
	here, elsewhere := scope.FileID{Device: 1}, scope.FileID{Device: 2}
	for name, test := range map[string]struct {
		falls  int64 // MiB a look
		writes func(sum int64) scope.Writes
		killed bool
	}{
		"short-lived writers": {10, func(sum int64) scope.Writes { return scope.Writes{Stored: sum} }, true},
		"one writer of several": {50, func(sum int64) scope.Writes {
			return scope.Writes{Stored: sum, Open: map[scope.FileID]int64{here: sum}}
		}, true},
		"a bystander":        {10, func(int64) scope.Writes { return scope.Writes{} }, false},
		"a writer to a pipe": {10, func(sum int64) scope.Writes { return scope.Writes{Passed: sum} }, false},
		"a writer to another disk": {10, func(sum int64) scope.Writes {
			return scope.Writes{Stored: sum, Open: map[scope.FileID]int64{elsewhere: sum}}
		}, false},
		"a job that makes room": {-1, func(sum int64) scope.Writes { return scope.Writes{Stored: sum} }, false},
	} {
		var state State
		var all []Action
		for look := range int64(10) {
			disk := Disk{Path: "/data", Device: 1, Free: (500 - look*test.falls) * mib, Floor: 600 * mib}
			var actions []Action
			state, actions = Decide(state, Reading{Disks: []Disk{disk}, Writes: new(test.writes(look * 10 * mib))}, Rules{})
			all = append(all, actions...)
		}
		if (len(all) > 0) != test.killed || test.killed && !strings.Contains(all[0].Why, "/data below 600 MiB") {
			t.Errorf("%s: %+v", name, all)
		}
	}
}

func TestOnATmpfsAWriterIsToldFromAWriterToPipes(t *testing.T) {
	for name, test := range map[string]struct {
		passed func(look int64) int64 // MiB so far, while the disk loses one a look
		seen   bool                   // with a file open there, now and then
		killed bool
	}{
		"files that no look sees":       {func(look int64) int64 { return look }, false, true},
		"the same, counted late":        {func(look int64) int64 { return look - look%2 }, false, true},
		"the same, after much output":   {func(look int64) int64 { return look + min(look, 1)*900 }, false, true},
		"pipelines that end in files":   {func(look int64) int64 { return look * 3 }, true, true},
		"more to pipes than disk loses": {func(look int64) int64 { return look * 3 }, false, false},
		"as much to pipes, by chance":   {func(look int64) int64 { return min(look, 1) * 3 }, false, false},
		"less to pipes":                 {func(look int64) int64 { return look / 2 }, false, false},
	} {
		var state State
		var all, actions []Action
		for look := range int64(30) {
			writes := scope.Writes{Passed: test.passed(look) * mib}
			if test.seen && look%4 == 0 {
				writes.Open = map[scope.FileID]int64{{Device: 1, Inode: uint64(look)}: 0}
			}
			disk := Disk{Device: 1, InMemory: true, Free: (500 - look) * mib, Floor: 600 * mib}
			state, actions = Decide(state, Reading{Disks: []Disk{disk}, Writes: &writes}, Rules{})
			all = append(all, actions...)
		}
		assert.Equal(t, name+": killed", len(all) > 0, test.killed)
	}
}

func TestOneLateLookAtATmpfsIsEnoughIfItIsClose(t *testing.T) {
	for written, killed := range map[int64]bool{40: true, 39: true, 33: false, 48: false} {
		look := func(lost, written int64) Reading {
			disk := Disk{Device: 1, InMemory: true, Free: (500 - lost) * mib, Floor: 600 * mib}
			return Reading{Disks: []Disk{disk}, Writes: &scope.Writes{Passed: written * mib}}
		}
		state, _ := Decide(State{}, look(0, 0), Rules{})
		if _, actions := Decide(state, look(40, written), Rules{}); (len(actions) > 0) != killed {
			t.Errorf("the disk lost 40 MiB and the job wrote %d: %+v", written, actions)
		}
	}
}

func TestASteadyJobIsLookedAtLessOften(t *testing.T) {
	rules := Rules{Pace: true, Config: scope.Config{Limits: scope.Limits{Memory: 4096 * mib, CPUs: 1}}}
	waitAfter := func(firm, growth int64) time.Duration {
		var state State
		for look := range int64(200) {
			now := Reading{Elapsed: shortestWait, Sample: scope.Sample{Firm: firm - (199-look)*growth}}
			state, _ = Decide(state, now, rules)
		}
		return state.Wait
	}
	assert.Equal(t, "at 200 MiB a second", waitAfter(2048*mib, 2*mib), calmWait)
	assert.Equal(t, "at 800 MiB a second", waitAfter(2048*mib, 8*mib), shortestWait)
	assert.Equal(t, "slowly, just below the cap", waitAfter(4090*mib, 2*mib), shortestWait)
}

func TestAHeldStepThatHasFreedItsMemoryIsLetGo(t *testing.T) {
	rules := Rules{Pace: true, Config: scope.Config{Limits: scope.Limits{Memory: 200 * mib, CPUs: 1}}}
	var state State
	look := func(newer scope.Process) (actions []Action) {
		older := scope.Process{PID: 2, Memory: 150 * mib, Running: true}
		now := Reading{Elapsed: shortestWait, Sample: scope.Sample{Firm: older.Memory + newer.Memory, Processes: []scope.Process{older, newer}}}
		state, actions = Decide(state, now, rules)
		return actions
	}
	for _, c := range []struct {
		newer scope.Process
		want  Verb
	}{{scope.Process{PID: 3, Memory: 10 * mib, Running: true}, Hold}, {scope.Process{PID: 3, Stopped: true}, Release}} {
		if got := look(c.newer); !slices.Equal(got, []Action{{Verb: c.want, PID: 3}}) {
			t.Errorf("for %+v the actions are %v, want verb %v", c.newer, got, c.want)
		}
	}
}
