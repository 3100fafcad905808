package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
)

var faults = flag.Int("faults", 48, "kills and full disks under apply, handoff, rm and clean")

// A trial is one user, whose state and projects lie on two small disks.
type trial struct {
	*world
	*rand.Rand
	name string
	// reach is how long each command takes, as far as kills have found out.
	reach        map[string]time.Duration
	kills, fills *atomic.Int64
}

func TestNothingIsLost(t *testing.T) {
	var kills, fills atomic.Int64
	kinds := []func(*trial){(*trial).apply, (*trial).handoff, (*trial).apply, (*trial).remove, (*trial).clean}
	t.Cleanup(func() { t.Logf("seed %d: %d kills hit, and %d disks filled up", *seed, kills.Load(), fills.Load()) })
	deadline := time.Now().Add(*limit)
	for worker := range 2 {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			w := &world{Env: harness.New(t), t: t}
			w.mountSmallDisks(".local/state", "disk")
			r := &trial{world: w, reach: map[string]time.Duration{}, kills: &kills, fills: &fills}
			for n := 0; (n < len(kinds) || kills.Load()+fills.Load() < int64(*faults)) && !t.Failed(); n++ {
				r.Rand, r.name = rand.New(rand.NewPCG(*seed, uint64(2*n+worker))), fmt.Sprint("trial-", n)
				r.sh(`mkdir "$1"; cd "$1"; git init -q; for i in $(seq 40); do echo old >$i; done; git add .; git commit -qm old`, "..")
				kinds[n%len(kinds)](r)
				r.sh(`rm -rf "$1"`, "..")
				if time.Now().After(deadline) {
					t.Errorf("the faults did not fit in %v", *limit)
				}
			}
		})
	}
}

func (r *trial) project() string { return r.Path("~/disk/" + r.name) }

// seen is how this process reaches a path on the small disks.
func (r *trial) seen(path string) string { return fmt.Sprintf("/proc/%d/root%s", r.holder, path) }

// start starts a command in a folder, named from the project.
func (r *trial) start(dir string, argv ...string) *harness.Process {
	return r.Start(r.enter(append([]string{"env", "--chdir", filepath.Join(r.project(), dir)}, argv...)...))
}

func (r *trial) sbx(args ...string) harness.Result {
	return r.start(".", append([]string{"sylph-sbx"}, args...)...).Wait()
}

// sh runs a script with the project's name as $1.
func (r *trial) sh(script, dir string) string {
	return r.start(dir, "sh", "-ec", script, "sh", r.name).Wait().OK().Stdout
}

// disturb runs sylph-sbx, and at a random moment kills it or fills a disk. It
// reports whether the command succeeded all the same.
func (r *trial) disturb(args ...string) bool {
	if r.reach[args[0]] == 0 {
		r.reach[args[0]] = 40 * time.Millisecond
	}
	process := r.start(".", append([]string{"sylph-sbx"}, args...)...)
	time.Sleep(time.Duration(r.Int64N(int64(r.reach[args[0]]))))
	switch {
	case process.Ended():
		r.reach[args[0]] = r.reach[args[0]] * 4 / 5
	case r.IntN(4) == 0:
		filler := r.seen(r.Path([]string{"~/.local/state/filler", "~/disk/filler"}[r.IntN(2)]))
		_ = os.WriteFile(filler, make([]byte, smallDisk), 0o600) // it cannot fit
		defer os.Remove(filler)                                  //nolint:errcheck // or the next command fails
		r.fills.Add(1)
	default:
		r.reach[args[0]] = r.reach[args[0]] * 21 / 20
		_ = process.Process.Kill() // it may have ended
	}
	result := process.Wait().Omits("goroutine ")
	if result.Signal == syscall.SIGKILL {
		r.kills.Add(1)
	}
	return result.Code == 0
}

// harass disturbs a command until it succeeds, a few times at most, and calls check after each.
func (r *trial) harass(check func(), args ...string) {
	for range 4 {
		succeeded := r.disturb(args...)
		if check(); succeeded {
			return
		}
	}
}

// apply has the job change files 1 to 30 and delete the rest, while the user saves some.
func (r *trial) apply() {
	r.sbx("--cow="+r.name, "sh", "-ec", "for i in $(seq 30) $(seq 41 60); do echo new >$i; done; rm $(seq 31 40)").OK()
	saved := map[int]bool{}
	for range r.IntN(2) * 3 {
		saved[1+r.IntN(60)] = true
	}
	saves := r.save(saved)
	r.harass(func() { r.requireFiles(saved, "old", "new") }, "apply", r.name)
	<-saves
	r.sbx("apply", r.name) // it clears up, whatever it refuses
	var others []string
	for i := 1; i <= 60; i++ {
		if !saved[i] && r.read(i) != jobsVersion(i) {
			others = append(others, fmt.Sprint(i))
		}
	}
	if len(others) > 0 {
		r.sbx(append([]string{"apply", r.name}, others...)...).OK()
	}
	r.requireFiles(saved, "new")
	for i := range saved {
		if !strings.HasSuffix(r.read(i), "saved\n") {
			r.t.Errorf("%s: the save of %d is lost: it holds %q", r.name, i, r.read(i))
		}
	}
	if left := r.sh("ls -A | grep -v -x -e .git -e '[0-9]*' || true", "."); left != "" {
		r.t.Errorf("%s: apply has left %s", r.name, left)
	}
	r.sbx("discard", r.name) // if a conflict has kept it
}

// save adds a line to each of the files, slowly, and closes the channel at its end.
func (r *trial) save(files map[int]bool) <-chan struct{} {
	done, pause := make(chan struct{}), time.Duration(r.Int64N(int64(r.reach["apply"]/2+1)))
	go func() {
		defer close(done)
		for i := range files {
			for written := false; !written; { // the disk may be full
				time.Sleep(pause)
				if file, err := os.OpenFile(r.file(i), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
					time.Sleep(pause / 8)
					_, err = file.WriteString("saved\n")
					written = file.Close() == nil && err == nil
				}
			}
		}
	}()
	return done
}

func (r *trial) file(i int) string { return r.seen(fmt.Sprint(r.project(), "/", i)) }

func (r *trial) read(i int) string {
	content, err := os.ReadFile(r.file(i))
	if err != nil {
		return "absent"
	}
	return string(content)
}

func jobsVersion(i int) string {
	if i > 30 && i <= 40 {
		return "absent"
	}
	return "new\n"
}

func (r *trial) requireFiles(except map[int]bool, versions ...string) {
	for i := 1; i <= 60; i++ {
		old := "old\n"
		if i > 40 {
			old = "absent"
		}
		if got := r.read(i); !except[i] && got != jobsVersion(i) && (got != old || versions[0] != "old") {
			r.t.Errorf("%s: file %d is %q, and not %v", r.name, i, got, versions)
		}
	}
}

// work leaves a session with a commit and an uncommitted file.
func (r *trial) work() {
	r.sbx("spawn", "shell", "--name", r.name, "--repo", ".", "--prompt", "echo committed >1; git commit -qam work; echo loose >new").OK()
}

// requireWork hands the work off, and finds it in the user's repository.
func (r *trial) requireWork() {
	r.sbx("handoff", r.name).OK()
	r.requireBranch()
}

func (r *trial) requireBranch() {
	if got := r.sh(`git fsck --no-dangling; git show sylph/$1:1 sylph/$1:new; git status --porcelain`, "."); got != "committed\nloose\n" {
		r.t.Errorf("%s: the branch holds %q", r.name, got)
	}
}

func (r *trial) handoff() {
	r.work()
	r.harass(func() {}, "handoff", r.name)
	r.requireWork()
	r.sbx("rm", r.name).OK()
}

func (r *trial) remove() { r.removeWith("rm", r.name) }

func (r *trial) clean() { r.removeWith("clean", "--older-than", "0s") }

// removeWith requires that a command keeps unsaved work, and leaves nothing of saved work.
func (r *trial) removeWith(args ...string) {
	r.work()
	r.disturb(args...)
	r.disturb(args...)
	r.requireWork()
	r.sbx("inbox", "ack", r.name) // if it is there
	r.harass(func() {}, args...)
	r.sbx(args...) // it may be gone
	r.requireBranch()
	r.sbx("list", "--json").OK().Omits(r.name)
	r.sbx("clean").OK()
	if left := r.sh(`find ~/.local/state -name "*$1*"`, "."); left != "" {
		r.t.Errorf("%s: %s has left %s", r.name, args[0], left)
	}
}
