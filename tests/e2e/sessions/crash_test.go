package sessions

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// supervisor finds the one supervisor of a world, even before it has recorded itself.
func (w world) supervisor() (pid int) {
	harness.Eventually(w.t, "the supervisor appears", func() bool {
		for _, pid = range w.Processes() {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			// A child between fork and exec has its command line, but leads no session.
			if fields := strings.Fields(string(stat)); strings.Contains(string(line), session.SuperviseWord) &&
				len(fields) > 5 && fields[5] == fields[0] {
				return true
			}
		}
		return false
	})
	return pid
}

func (w world) killSupervisor(name string) {
	w.t.Helper()
	if err := syscall.Kill(w.supervisor(), syscall.SIGKILL); err != nil {
		w.t.Fatal(err)
	}
	w.ends(name, store.Lost, "", 125)
	harness.Eventually(w.t, "no process is left", func() bool { return len(w.Processes()) == 0 })
}

func TestKilledSupervisorLosesNoWork(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "echo work >new.txt; setsid sleep 600 & touch /gate/ready; sleep 600", "--repo", ".")
	w.awaitGate("ready")
	w.killSupervisor("a")
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx resume a")
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started lost")
	w.Sbx("handoff", "a").OK()
	assert.Equal(t, "the work", w.Sh("git show sylph/a:new.txt"), "work\n")
	w.Sbx("resume", "--prompt", "cat new.txt", "a").OK()
	w.succeeds("a")
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started handed-off lost spawned started done")
}

func TestSupervisorKilledAtAnyMoment(t *testing.T) {
	w := newWorld(t)
	w.repo()
	moments := rand.New(rand.NewPCG(5, 5))
	for round := range 12 {
		// The loop keeps it cloning, starting, verifying, pausing and recording.
		name := fmt.Sprint("round-", round)
		w.shell(name, "seq 500; date +%N >new.txt", "--repo", ".", "--loop", "1ms", "--verify", "true")
		time.Sleep(time.Duration(moments.Int64N(int64(round*25+1))) * time.Millisecond)
		w.killSupervisor(name)
		var summary session.Summary
		w.Sbx("summary", "--json", name).OK().JSON(&summary)
		assert.Equal(t, "agent, from a record that opens", summary.Agent, "shell")
		w.Sbx("logs", name).OK()
		if summary.Clones[0].Ready {
			w.Sbx("handoff", name).OK()
		}
		w.Sbx("rm", name).OK()
	}
}

func TestTornLinesAndDamagedRecords(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "echo hello")
	w.shell("b", "true")
	w.succeeds("a")
	w.succeeds("b")
	w.Sh("cd " + w.state("") + `; printf '{"time":"2026-01-01T00:00:00Z","session":"a","ki' | tee -a charges.jsonl >>events.jsonl
printf '2026-01-0' >>sessions/a/log; truncate -s 40 sessions/b/session.json`)
	w.Sbx("resume", "a").OK()
	w.succeeds("a")
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started done spawned started done")
	assert.Equal(t, "log", w.Sbx("logs", "--raw", "a").Stdout, "hello\nhello\n")
	w.Sbx("cost", "--history", "1h").OK()

	assert.Contains(t, w.status("b").Detail, "session.json is damaged")
	w.Sbx("list").OK().Prints("lost", "done")
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx rm b")
	w.Sbx("rm", "b").Exits(125).Says("--force")
	w.Sbx("rm", "--force", "b").OK()
}

func TestFullDisk(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Write(w.state(".keep"), "")
	w.Write("~/script", `#!/bin/sh -eu
sylph-sbx spawn shell --background --name a --repo . --min-free 0 --on-exit 'touch /gate/hook' --notify 'command:echo $SYLPH_MESSAGE >~/told' \
	--prompt 'echo work >new.txt; cat /dev/zero >/run/sylph-sbx/agent/filler; while seq 2000; do sleep 0.01; done'
sylph-sbx wait a || echo "wait: $?"
cat /dev/zero >"$1/filler" || true
for query in list inbox timeline cost "logs -n 1 a" "output a" "summary a" "diff a" "handoff a"; do sylph-sbx $query; done
sylph-sbx spawn shell --background --prompt true || echo "spawn: $?"
sylph-sbx rm --force a
sylph-sbx spawn shell --prompt 'echo room again'`)
	w.Run("bwrap", "--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", w.state(""), w.Path("~/script"), w.state("")).
		OK().Prints("wait: 125", "lost", "+work", "sylph/a", "spawn: 125", "room again").Says("no space left")
	assert.Equal(t, "the work", w.Sh("git show sylph/a:new.txt"), "work\n")
	assert.Equal(t, "the hook ran", w.Exists("~/gate/hook"), true)
	assert.Contains(t, w.Read("~/told"), "a: lost")
}

func TestGuestSessionSurvivesLogout(t *testing.T) {
	w := newWorld(t)
	login := []string{"systemd-run", "--quiet", "--uid=" + fmt.Sprint(os.Getuid()), "--property=PAMName=login"}
	for _, variable := range w.Environ() {
		login = append(login, "--setenv="+variable)
	}
	w.Run("sudo", append(login, w.Write("~/login", `#!/bin/sh
setsid sh -c 'echo $$ >~/plain; exec sleep 600' &
sylph-sbx spawn shell --background --name a --prompt '`+until("go")+`; echo survived'
until [ -s ~/plain ]; do sleep 0.1; done
echo $XDG_SESSION_ID >~/id; mv ~/id ~/gate/session
sleep 600`))...).OK()
	w.awaitGate("session")
	w.Run("sudo", "loginctl", "terminate-session", strings.TrimSpace(w.gate("session"))).OK()
	plain := "/proc/" + strings.TrimSpace(w.Read("~/plain"))
	harness.Eventually(t, "the logout ends a process that only left its terminal", func() bool { return !w.Exists(plain) })
	w.open("go")
	w.succeeds("a")
	w.Sbx("output", "a").Prints("survived")
	harness.Eventually(t, "the supervisor's unit is gone", func() bool {
		return !strings.Contains(w.Sh("systemctl --user list-units --all 'sylph-supervisor-*'"), "sylph-supervisor")
	})
}
