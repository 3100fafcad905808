package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/govern"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

const (
	// firstLook spares a short job the cost of a governor. No two looks are closer,
	// so nothing is seen later for it.
	firstLook = 10 * time.Millisecond
	// longestRest is how old a reading of the machine may be beside a job that sleeps.
	longestRest = 2 * time.Second
	// yieldBy is how much nicer than its caller a job is: a third of the desktop's share.
	yieldBy = 5
	// sizable is the size from which a job looks at other jobs, and at the kernel's kills.
	sizable = 8 << 20
)

// governor is the one loop that looks at a job and acts on what package govern
// decides. Its rules are the one place of the job's present caps.
type governor struct {
	job      *Job
	lastStop atomic.Int64 // when we last stopped a process, in Unix nanoseconds

	mu     sync.Mutex
	rules  govern.Rules
	timer  *time.Timer // nil before the start and after the end
	tree   *scope.Tree // nil until the first look
	group  scope.Group
	around scope.Surroundings
	disks  disks

	state       govern.State
	last        scope.Sample
	restful     govern.Reading // the latest
	restfulAt   time.Time      // when it was taken; zero once it may not be repeated
	looked      time.Time
	kernelKills int
	overruns    scope.Overruns // our own kills; a scope counts the kernel's
	why         string         // of the latest, if its cause does not say it all
	fullest     scope.Sample   // of late
	fullestAt   time.Time
	failure     error // for which the job was ended
}

// holdCaps starts the governor, which every job has.
func (j *Job) holdCaps(context.Context) error {
	g := &j.governor
	g.mu.Lock()
	defer g.mu.Unlock()
	g.job, g.looked = j, time.Now()
	g.timer = time.AfterFunc(firstLook, g.tick)
	// Before the end, so that the init and not we let go of the mounts last.
	j.beforeEnd = append(j.beforeEnd, g.close, j.serveSoon())
	return j.admission.Enforced(string(j.caps.enforcedBy))
}

func (g *governor) tick() {
	for _, line := range g.look() {
		g.job.notice(line) // which may block, so the next look does not wait for it
	}
}

func (g *governor) look() (news []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.open() {
		return nil
	}
	now := g.read()
	if g.rules.Paused && g.job.config.Foreground && now.Signalled() {
		g.unpause() // Ctrl-C or kill must end a paused command
	}
	held := g.state.Held.Time
	var actions []govern.Action
	g.state, actions = govern.Decide(g.state, now, g.rules)
	if len(actions) > 0 || g.state.Held.Time > held || g.rules.Paused {
		g.restfulAt = time.Time{}
	}
	for _, action := range actions {
		g.act(action)
		if action.Verb == govern.Freeze && action.Why != "" && g.state.Held.ForOthers == 0 {
			news = append(news, "holding the job: "+action.Why)
		}
	}
	if g.job.caps.enforcedBy == config.EnforceWatchdog {
		g.tree.Yield(min(scope.Nice()+yieldBy, 19))
	}
	g.job.admission.Record(now.Sample)
	g.timer.Reset(g.state.Wait)
	return news
}

// read repeats a reading that led to nothing, while the job has not run since.
func (g *governor) read() govern.Reading {
	// While we are stopped, as by Ctrl-Z, so is the job.
	elapsed := min(time.Since(g.looked), time.Second)
	unit := g.job.caps.unit
	if unit == nil || time.Since(g.restfulAt) > longestRest || unit.CPU() != g.restful.CPU {
		g.restful, g.restfulAt = g.measure(), time.Now()
	}
	g.looked, g.restful.Elapsed = time.Now(), elapsed
	return g.restful
}

func (g *governor) measure() govern.Reading {
	now := govern.Reading{Sample: g.sample()}
	now.Pools = g.around.Pools()
	if now.Firm >= sizable {
		now.Others.Memory, now.Others.Largest = g.job.admission.Others()
	}
	var watch bool
	if now.Disks, watch = g.disks.read(); watch {
		now.Writes = new(g.tree.Writes())
	}
	return now
}

// sample measures the job, and notes what blame will need.
func (g *governor) sample() scope.Sample {
	now := g.group.Sample()
	if g.rules.Watchdog {
		if now.Tasks >= g.rules.Limits.Tasks {
			g.overruns.Refusals++
		}
		g.noticeKernelKill(now)
	}
	// After the kernel's kill, the culprit is in no sample.
	if limit := g.rules.Limits.Memory; now.Firm > limit/4 && (now.Firm >= g.fullest.Firm || time.Since(g.fullestAt) > killFallout) {
		g.fullest, g.fullestAt = now, time.Now()
	}
	if len(now.Processes) > 0 {
		g.last = now
	}
	return now
}

func (g *governor) act(action govern.Action) {
	switch action.Verb {
	case govern.Hold:
		g.lastStop.Store(time.Now().UnixNano())
		_ = g.group.Signal(action.PID, syscall.SIGSTOP) // it may have ended
	case govern.Release:
		_ = g.group.Signal(action.PID, syscall.SIGCONT)
	case govern.Freeze:
		g.lastStop.Store(time.Now().UnixNano())
		g.group.Freeze()
	case govern.Thaw:
		g.group.Thaw()
	case govern.Reclaim:
		g.group.Reclaim(action.Bytes)
	case govern.Kill:
		if g.group.Signal(action.PID, syscall.SIGKILL) == nil {
			g.overruns.AddKills(1, action.Cause)
			g.why = action.Why
		}
	}
}

// stoppedIt tells whether a process that has just stopped did so by our doing.
func (g *governor) stoppedIt() bool {
	return time.Since(time.Unix(0, g.lastStop.Load())) < 2*time.Second
}

// open readies the group at the first need, and reports whether there is one.
// A job that cannot be watched is ended.
func (g *governor) open() bool {
	if g.timer == nil || g.group != nil {
		return g.timer != nil
	}
	j := g.job
	tree, err := j.openTree(g.rules.Limits)
	if err != nil {
		if g.timer = nil; !errors.Is(err, sandbox.ErrEnded) {
			g.failure = err
			j.sandbox.Close()
		}
		return false
	}
	g.tree, g.group = tree, tree
	if j.caps.unit != nil {
		g.group = j.caps.unit.Group(tree)
	}
	g.around, g.disks = scope.Around(j.caps.unit), j.openDisks()
	return true
}

func (g *governor) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
	if g.group != nil {
		g.group.Close()
		g.disks.close()
	}
}

// totals returns what the job has used, and how it was held. Its processes must still live.
func (g *governor) totals() (scope.Usage, govern.Held) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.group == nil && g.job != nil && g.job.caps.unit != nil {
		return g.job.caps.unit.Usage(), g.state.Held
	}
	if g.group == nil {
		return scope.Usage{}, g.state.Held
	}
	return g.group.Sample().Usage, g.state.Held
}

func (j *Job) openTree(limits scope.Limits) (tree *scope.Tree, err error) {
	if j.spec.CapsOnly {
		return scope.OpenDescendants(j.sandbox.PID(), limits)
	}
	root, err := j.sandbox.Open("/") // not Root: this tells of a sandbox that has ended
	if err != nil {
		return nil, err
	}
	defer root.Close()
	paths := []string{"/proc"}
	for _, m := range j.config.View.Mounts() {
		if m.Kind == overlay.Tmpfs && m.Upper == "" {
			paths = append(paths, m.Dest)
		}
	}
	var files []*os.File
	defer func() {
		for i := 0; err != nil && i < len(files); i++ {
			files[i].Close()
		}
	}()
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	for _, path := range paths {
		fd, err := unix.Openat2(int(root.Fd()), path, &how)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		files = append(files, os.NewFile(uintptr(fd), path))
	}
	return scope.OpenTree(files[0], files[1:], limits)
}

// tellHeld is the closing line of a job that was slowed.
func (j *Job) tellHeld(held govern.Held) {
	switch spent := text.Duration(held.Time); {
	case held.Time == 0:
	case held.ForOthers > held.Time/2:
		j.notice("the job was held back for " + spent + ", while other jobs or the machine needed the memory")
	default:
		const round = 100 << 20
		enough := (max(held.Avoidable, j.Limits().Memory)/round + 1) * round
		j.notice(fmt.Sprintf("parts of the job were held back for %s to fit its cap; --memory %dM would have avoided that", spent, enough>>20))
	}
}
