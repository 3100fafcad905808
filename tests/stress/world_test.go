package stress

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

// A world is one user's home and project, which many runs share.
type world struct {
	*harness.Env
	t        *testing.T
	holder   int // keeps the mount namespace with the small state disk; 0 if there is none
	calm     []string
	allKinds bool

	mu    sync.Mutex
	tally map[string]int
}

// note counts what has happened, for the log.
func (w *world) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally[what]++
}

// newWorld notes which files a calm life leaves, for checkRecovery.
func newWorld(t *testing.T, cramped, allKinds bool) *world {
	w := &world{Env: harness.New(t), t: t, allKinds: allKinds, tally: map[string]int{}}
	w.Setenv("TMPDIR", w.Root+"/tmp")
	w.Sh(`mkdir -p "$TMPDIR" ~/.local/state; echo original >kept; echo hidden >secret`)
	w.Write("Dockerfile", dockerfile)
	w.Git()
	w.Config("[agents.claude]\ncommand = [%q]\nbase-url = %q\ncredential-file = %q\n[prices.priced]\ninput = 1\noutput = 1\n",
		w.Write("~/bin/agent", steppingAgent), mockapi.Start(t).URL, w.Write("~/key", mockapi.Key))
	if cramped {
		w.mountSmallDisks(".local/state")
	}
	w.sbx(strings.Fields("--net public --volume shared:/shared --queue --lock one --lock other --cow=calm touch new")...).OK()
	w.sbx("--blacklist", "true").OK()
	w.sbx("spawn", "shell", "--name", "calm", "--prompt", "true").OK()
	if allKinds {
		w.sbx("spawn", "claude", "--background", "--name", "stepping", "--here", "--prompt", "work").OK()
		harness.Eventually(t, "the agent has its answers", func() bool { return strings.Count(w.log("stepping"), "answered") == 2 })
		w.sbx("stop", "stepping").OK()
		w.sbx("diff", "--step", "2", "stepping").OK().Prints("+line-2")
		w.Start(w.enter("sh", "-c", `tar -chf - /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') | sylph-sbx image import base -`)).Wait().OK()
	}
	w.tidy()
	w.calm = w.files()
	return w
}

const smallDisk = 16 << 20

// mountSmallDisks puts one on each of these folders of the home.
func (w *world) mountSmallDisks(folders ...string) {
	script := fmt.Sprintf("for dir; do mkdir -p ~/$dir; mount -t tmpfs -o size=%d small ~/$dir; done; echo mounted; exec sleep infinity", smallDisk)
	unshare := w.Command("unshare", append([]string{"--map-current-user", "--keep-caps", "--mount", "sh", "-ec", script, "sh"}, folders...)...)
	unshare.Cancel, unshare.WaitDelay = nil, 0 // it lasts as long as the test
	w.holder = w.Start(unshare).Await("mounted").Process.Pid
}

// enter returns a command that sees the world's state disk. nsenter does not fork.
func (w *world) enter(argv ...string) *exec.Cmd {
	if w.holder != 0 {
		argv = append([]string{"nsenter", "--target", strconv.Itoa(w.holder), "--user", "--mount", "--preserve-credentials", "--wd"}, argv...)
	}
	return w.Command(argv[0], argv[1:]...)
}

func (w *world) command(args ...string) *exec.Cmd {
	return w.enter(append([]string{"sylph-sbx"}, args...)...)
}

func (w *world) sbx(args ...string) harness.Result { return w.Start(w.command(args...)).Wait() }

func (w *world) log(session string) string {
	result := w.sbx("logs", session)
	return result.Stdout + result.Stderr
}

// keepFilling makes the state disk full for every other period, until stop.
func (w *world) keepFilling(period time.Duration) (stop func()) {
	filler := fmt.Sprintf("/proc/%d/root%s/.local/state/filler", w.holder, w.Home)
	quit := make(chan struct{})
	go func() {
		for {
			if err := os.WriteFile(filler, make([]byte, smallDisk+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
				w.t.Errorf("the disk did not fill up: %v", err)
			}
			time.Sleep(period)
			_ = os.Remove(filler) // checkRecovery would find it
			select {
			case quit <- struct{}{}:
				return
			case <-time.After(period):
			}
		}
	}()
	return func() { <-quit }
}

// killSupervisor kills a session's supervisor, unless the session has ended.
func (w *world) killSupervisor(name string) {
	harness.Eventually(w.t, name+" has a supervisor or an end", func() bool {
		var session struct {
			State string
			PID   int
		}
		_ = json.Unmarshal([]byte(w.sbx("status", "--json", name).Stdout), &session) // then it is asked again
		if slices.Contains(w.Processes(), session.PID) {
			return syscall.Kill(session.PID, syscall.SIGKILL) == nil
		}
		return slices.Contains([]string{"failed", "lost"}, session.State)
	})
}

func (w *world) sessions() (names []string) {
	var sessions []struct{ Name, State string }
	w.sbx("list", "--json").OK().JSON(&sessions)
	for _, session := range sessions {
		if session.State == "queued" || session.State == "running" {
			w.t.Errorf("%s is still %s", session.Name, session.State)
		}
		names = append(names, session.Name)
	}
	return names
}

// tidy reads every record, and removes what runs keep on purpose.
func (w *world) tidy() {
	for _, query := range []string{"timeline", "inbox", "cost"} {
		w.sbx(query, "--json").OK().Omits("sylph-sbx:")
	}
	for _, name := range w.sessions() {
		w.sbx("status", name).OK()
		w.sbx("rm", "--force", name).OK()
	}
	var layers []struct{ Name string }
	w.sbx("diff", "--list", "--json").OK().JSON(&layers)
	for _, layer := range layers {
		w.sbx("diff", "--stat", layer.Name).OK()
		w.sbx("discard", layer.Name).OK()
	}
	if w.allKinds {
		w.tidyImages()
	}
}

// tidyImages builds once more, which also clears up after those that were killed.
func (w *world) tidyImages() {
	w.sbx("image", "build", "-t", "last", ".").OK()
	var images []struct{ Name string }
	w.sbx("image", "list", "--json").OK().JSON(&images)
	for _, image := range images {
		if image.Name != "base" {
			w.sbx("image", "rm", image.Name).OK()
		}
	}
}

func (w *world) files() []string {
	find := w.enter("find", w.Home, w.Project, w.Root+"/tmp", w.Root+"/run", "-name", ".git", "-prune", "-o", "-print")
	return strings.Fields(w.Start(find).Wait().Stdout)
}

// checkRecovery requires that the locks and the whole budget are free, that
// every record opens, and that no file is left that a calm life would not leave.
func (w *world) checkRecovery() {
	w.sbx("--queue", "--memory", "75%", "--lock", "one", "--lock", "other", "true").OK().Omits("waiting")
	w.sbx("ps", "--json").OK().Omits("{")
	w.sbx("volume", "rm", "shared").OK()
	w.tidy()
	// A run that was killed before it had a record leaves an empty layer, which is for clean to remove.
	w.leavesNothing(func(path string) bool { return strings.Contains(path, "/layers/") })
	w.sbx("clean").OK()
	w.leavesNothing(func(string) bool { return false })
	if changes := w.Sh("git status --porcelain"); changes != "" {
		w.t.Errorf("the project has changed:\n%s", changes)
	}
}

func (w *world) leavesNothing(excused func(path string) bool) {
	left := slices.DeleteFunc(w.files(), func(path string) bool { return slices.Contains(w.calm, path) || excused(path) })
	if len(left) > 0 {
		w.t.Errorf("%d files are left:\n%s", len(left), strings.Join(left[:min(len(left), 30)], "\n"))
	}
}

// awaitNoDescendants waits until our only live child is the holder.
func awaitNoDescendants(t *testing.T, holder int) {
	var left []string
	defer func() {
		if len(left) > 0 {
			t.Errorf("processes left:\n%s", strings.Join(left, "\n"))
		}
	}()
	harness.Eventually(t, "no process is left", func() bool {
		left = nil
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, path := range stats {
			stat, _ := os.ReadFile(path)
			name, rest, _ := strings.Cut(string(stat), ") ")
			fields := strings.Fields(rest)
			if len(fields) > 1 && fields[0] != "Z" && fields[1] == strconv.Itoa(os.Getpid()) && path != fmt.Sprintf("/proc/%d/stat", holder) {
				left = append(left, name+") "+fields[0])
			}
		}
		return len(left) == 0
	})
}
