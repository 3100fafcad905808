package admit

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

const budget = 10 << 30

// machine is a state folder. Its locks belong to open files and not to
// processes, so tickets in one test stand in each other's way as jobs do.
type machine struct {
	testing.TB
	dirs store.Dirs
}

func newMachine(t testing.TB) machine { return machine{t, store.Dirs{State: t.TempDir()}} }

func job(name string, gib int64, queue bool, locks ...string) Request {
	return Request{Argv: []string{name}, Limits: scope.Limits{Memory: gib << 30}, Budget: budget, Queue: queue, Locks: locks}
}

// enter fails the test if the job has to wait.
func (m machine) enter(request Request) *Ticket {
	m.Helper()
	ctx, cancel := context.WithCancelCause(m.Context())
	defer cancel(nil)
	request.Waiting = func(why string) { cancel(errors.New("it waits for " + why)) }
	ticket, err := Enter(ctx, m.dirs, request)
	if err != nil {
		m.Fatalf("%s: %v", request.Argv, err)
	}
	m.Cleanup(func() { ticket.Close() })
	return ticket
}

// queue requires the job to wait for why, and returns a function that awaits its start.
func (m machine) queue(request Request, why string) func() *Ticket {
	m.Helper()
	told, admitted := make(chan string, 100), make(chan *Ticket, 1)
	request.Waiting = func(why string) { told <- why }
	go func() {
		ticket, _ := Enter(m.Context(), m.dirs, request)
		admitted <- ticket
	}()
	select {
	case got := <-told:
		if !strings.Contains(got, why) {
			m.Fatalf("%s waits for %q, want %q", request.Argv, got, why)
		}
	case <-admitted:
		m.Fatalf("%s did not wait for %s", request.Argv, why)
	}
	return func() *Ticket {
		m.Helper()
		select {
		case ticket := <-admitted:
			m.Cleanup(func() { ticket.Close() })
			return ticket
		case <-time.After(time.Minute):
			m.Fatalf("%s never started: %+v", request.Argv, m.list())
			return nil
		}
	}
}

func (m machine) list() []Job {
	m.Helper()
	jobs, err := List(m.dirs)
	if err != nil {
		m.Fatal(err)
	}
	return jobs
}

func (m machine) expect(want ...string) {
	m.Helper()
	var got []string
	for _, job := range m.list() {
		got = append(got, job.Command+" "+job.State)
	}
	if !slices.Equal(got, want) {
		m.Fatalf("jobs are %q, want %q", got, want)
	}
}

// share takes a lock as a job does that was given it with --share-lock.
func (m machine) share(name string) (*os.File, error) {
	path, err := LockFile(m.dirs, name)
	if err != nil {
		m.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		m.Fatal(err)
	}
	m.Cleanup(func() { file.Close() })
	return file, unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
}

// die drops a ticket's files as the kernel does for a killed process.
func die(ticket *Ticket) {
	ticket.table.close()
	ticket.releaseLocks()
}

func TestQueueIsFirstComeFirstServed(t *testing.T) {
	m := newMachine(t)
	first := m.enter(job("first", 6, false))
	large := m.queue(job("large", 10, true), "10 GiB of memory, with 4 GiB of the 10 GiB budget free")
	small := m.queue(job("small", 1, true), "1 ahead in the queue")
	m.enter(job("unqueued", 9, false)).Close()
	m.expect("first running", "large queued", "small queued")
	first.Close()
	second := large()
	m.expect("large running", "small queued")
	second.Close()
	small().Close()
	m.expect()
}

func TestMoreThanTheBudgetIsRefused(t *testing.T) {
	m := newMachine(t)
	_, err := Enter(t.Context(), m.dirs, job("vast", 11, true))
	if err == nil || !strings.Contains(err.Error(), "11 GiB can never fit") || len(text.Hints(err)) == 0 {
		t.Fatalf("got %v", err)
	}
	m.enter(job("exact", 10, true))
}

func TestDeadJobFreesEverything(t *testing.T) {
	m := newMachine(t)
	holder := m.enter(job("holder", 10, true, "emulator"))
	next := m.queue(job("next", 10, true, "emulator"), fmt.Sprintf(`lock "emulator", held by holder (pid %d)`, os.Getpid()))
	die(holder)
	die(next())
	m.expect()
	if slot := m.enter(job("later", 10, true, "emulator")).slot; slot != 0 {
		t.Errorf("took slot %d beside no other job", slot)
	}
}

func TestLockGoesInOrderOfArrival(t *testing.T) {
	m := newMachine(t)
	holder := m.enter(job("holder", 1, false, "a", "a"))
	both := m.queue(job("both", 1, false, "b", "a"), `lock "a", held by holder`)
	last := m.queue(job("last", 1, false, "b"), `lock "b", behind both`)
	m.enter(job("other", 1, false, "c")).Close()
	holder.Close()
	second := both()
	m.expect("both running", "last queued")
	second.Close()
	last()
}

func TestWaitForALockDoesNotHoldUpTheQueue(t *testing.T) {
	m := newMachine(t)
	m.enter(job("holder", 1, true, "a"))
	m.queue(job("waiter", 9, true, "a"), `lock "a"`)
	m.enter(job("passer", 9, true))
}

// If the waiter kept the lock, it and the sharer would wait for each other.
func TestWaitForMemoryHoldsNoLock(t *testing.T) {
	m := newMachine(t)
	sharer := m.enter(job("sharer", 6, true))
	waiter := m.queue(job("waiter", 6, true, "a"), "memory")
	lock, err := m.share("a")
	if err != nil {
		t.Fatal(err)
	}
	sharer.Close()
	m.expect("waiter queued")
	lock.Close()
	waiter()
	if _, err := m.share("a"); err == nil {
		t.Error("the lock has two holders")
	}
}

// Whoever is stopped while it judges the queue holds up all others.
func TestAJobThatCannotStartDoesNotJudgeTheQueue(t *testing.T) {
	m := newMachine(t)
	holder := m.enter(job("holder", 10, true, "gpu"))
	var starts []func() *Ticket
	err := holder.table.alone(t.Context(), func() error {
		starts = append(starts, m.queue(job("a", 1, true), "memory"), m.queue(job("b", 1, false, "gpu"), "gpu"))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	holder.Close()
	for _, start := range starts {
		start()
	}
}

func TestCancelledWaitLeavesNothing(t *testing.T) {
	m := newMachine(t)
	lock, _ := m.share("a")
	ctx, cancel := context.WithCancel(t.Context())
	request := job("waiter", 1, true, "a")
	request.Waiting = func(string) { cancel() }
	if _, err := Enter(ctx, m.dirs, request); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	m.expect()
	next := m.queue(job("next", 10, true, "a"), "held by a job that shares it")
	lock.Close()
	next()
}

func TestCrowdNeverPassesTheBudgetOrSharesALock(t *testing.T) {
	m := newMachine(t)
	var memory, finished atomic.Int64
	holders := map[string]*atomic.Int64{"a": {}, "b": {}}
	var crowd sync.WaitGroup
	for i := range 40 {
		request := job("crowd", int64(1+i%7), true, [][]string{nil, {"a"}, {"b", "a"}, {"a", "b"}, {"b"}}[i%5]...)
		crowd.Go(func() {
			ticket, err := Enter(t.Context(), m.dirs, request)
			if err != nil {
				t.Error(err)
				return
			}
			defer ticket.Close()
			defer finished.Add(1)
			defer memory.Add(-request.Limits.Memory)
			if memory.Add(request.Limits.Memory) > budget {
				t.Error("the budget is passed")
			}
			for _, name := range request.Locks {
				defer holders[name].Add(-1)
				if holders[name].Add(1) > 1 {
					t.Errorf("lock %s has two holders", name)
				}
			}
			time.Sleep(time.Millisecond)
		})
	}
	crowd.Wait()
	if finished.Load() != 40 {
		t.Errorf("%d of 40 ran", finished.Load())
	}
}

func TestBadLocksAreRefused(t *testing.T) {
	m := newMachine(t)
	for _, locks := range [][]string{
		{""}, {".."}, {"a/b"}, {"a\x00"}, {strings.Repeat("a", 101)}, strings.Split("abcdefghijklmnopq", ""),
	} {
		if _, err := Enter(t.Context(), m.dirs, job("bad", 1, false, locks...)); err == nil || !strings.Contains(err.Error(), "lock") {
			t.Errorf("%q: got %v", locks, err)
		}
	}
	m.expect()
}

func TestArgumentsAreNotRecorded(t *testing.T) {
	for argv, want := range map[string]string{
		"/usr/bin/cargo build --release": "cargo build",
		"curl https://u:pw@example.org":  "curl",
		"login sk-1234":                  "login",
		"sh -c x":                        "sh",
		"\x1b[2Jx":                       "x",
	} {
		if got := commandName(strings.Fields(argv)); got != want {
			t.Errorf("%q is recorded as %q, want %q", argv, got, want)
		}
	}
}

func TestConcurrentJobsGetDifferentCPUsWhileThereAreEnough(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		allowed := rapid.SliceOfNDistinct(rapid.IntRange(0, 1023), 1, 64, rapid.ID).Draw(t, "allowed")
		slices.Sort(allowed)
		var others []entry
		used := map[int]bool{}
		for _, limit := range rapid.SliceOf(rapid.Float64Range(0.1, 20)).Draw(t, "caps") {
			set := leastUsed(allowed, limit, others, rapid.IntRange(0, 200).Draw(t, "slot"))
			picked, idle := cpusIn(set), len(allowed)-len(used)
			if want := min(int(math.Ceil(limit)), len(allowed)); len(picked) != want {
				t.Fatalf("%v CPUs gave %v", limit, picked)
			}
			for _, cpu := range picked {
				if !slices.Contains(allowed, cpu) || used[cpu] && len(picked) <= idle {
					t.Fatalf("picked %d of %v beside %v", cpu, allowed, used)
				}
				used[cpu] = true
			}
			others = append(others, entry{header: header{CPUs: limit, Affinity: set}})
		}
	})
}

func TestJobsThatDoNotSeeEachOtherStillSpread(t *testing.T) {
	allowed := []int{0, 1, 2, 3}
	if leastUsed(allowed, 2, nil, 0)[0]&leastUsed(allowed, 2, nil, 1)[0] != 0 {
		t.Error("slots 0 and 1 share a CPU")
	}
}

// Jobs of an older release may be running during an upgrade.
func TestFormat1(t *testing.T) {
	if size := binary.Size(header{}); size != headerSize {
		t.Fatalf("a header has %d bytes", size)
	}
	m := newMachine(t)
	if err := os.CopyFS(filepath.Join(m.dirs.State, "run"), os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	m.expect()
	owner, err := openTable(m.dirs)
	if err != nil {
		t.Fatal(err)
	}
	defer owner.close()
	if err := owner.announce(0); err != nil {
		t.Fatal(err)
	}
	want := []Job{{
		PID: 412, Command: "cargo build", Project: "/home/user/app", Session: "fix", State: Running,
		Since: time.Unix(1_700_000_000, 0), EnforcedBy: "systemd", Locks: []string{"emulator", "gpu"},
		Memory: 1 << 30, MemoryCap: 7 << 30, Budget: budget, CPUs: 1.5, CPUsCap: 6, CPUSeconds: 90, Tasks: 31, TasksCap: 4096,
		Folder: filepath.Join(m.dirs.State, "run/folders/0-412"),
	}}
	if diff := cmp.Diff(want, m.list()); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkEnter(b *testing.B) {
	for _, others := range []int{0, 10, 100} {
		b.Run(fmt.Sprint("beside-", others), func(b *testing.B) {
			m, request := newMachine(b), job("cargo", 1, false)
			request.Limits.CPUs = 1
			for range others {
				m.enter(request)
			}
			for b.Loop() {
				ticket, err := Enter(b.Context(), m.dirs, request)
				if err != nil {
					b.Fatal(err)
				}
				ticket.Close()
			}
		})
	}
}
