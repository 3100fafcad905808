package automation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
)

const cronDir = "~/.local/state/sylph-sbx/cron/"

type schedule struct {
	Name    string
	Timer   bool
	NextRun time.Time `json:"next_run"`
	LastRun run       `json:"last_run"`
}

type run struct {
	StartedAt time.Time `json:"started_at"`
	ExitCode  *int      `json:"exit_code"`
	Sessions  []string
}

func status(e *harness.Env, name string) schedule {
	var list []schedule
	e.Sbx("cron", "list", "--json").OK().JSON(&list)
	return list[slices.IndexFunc(list, func(s schedule) bool { return s.Name == name })]
}

// awaitRun waits for the end of a run that started after a time. It watches the
// record, since starting a program again and again would hold up the guest.
func awaitRun(t *testing.T, e *harness.Env, name string, after time.Time) schedule {
	t.Helper()
	record := cmp.Or(e.Getenv("XDG_STATE_HOME"), e.Path("~/.local/state")) + "/sylph-sbx/cron/" + name + "/last.json"
	harness.Eventually(t, name+" has run", func() bool {
		var last run
		data, _ := os.ReadFile(record)
		return json.Unmarshal(data, &last) == nil && last.ExitCode != nil && last.StartedAt.After(after)
	})
	return status(e, name)
}

// backdate makes a schedule look as if it had been added years ago.
func backdate(e *harness.Env, name string) {
	e.Run("sed", "-i", `s/"enabled_at":"[0-9]*/"enabled_at":"2020/`, e.Path(cronDir+name+"/schedule.json")).OK()
}

func TestDaemonCatchesUpOnceFromStoredRecords(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("cron", "list").OK()
	if err := os.CopyFS(e.Path(cronDir), os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	e.Sbx("cron", "list").OK().Prints("daily 02:00", "due", "failed (3)")
	if next := status(e, "nightly").NextRun; !next.Equal(time.Date(2020, 1, 3, 1, 0, 0, 0, time.UTC)) {
		t.Fatalf("the missed run is that of %s", next)
	}

	start := time.Now()
	daemon := e.Start(e.Command("sylph-sbx", "cron", "daemon")).Await("is running")
	e.Sbx("cron", "daemon").Exits(125).Says("already running")
	nightly := awaitRun(t, e, "nightly", start)
	e.Sbx("output", nightly.LastRun.Sessions[0]).OK().Prints("fired")

	// A schedule that comes later is picked up, and a disabled one is not.
	for _, name := range []string{"off", "on"} {
		e.Sbx("cron", "add", name, "every 1h", "touch", name).OK().Omits("warning")
	}
	e.Sbx("cron", "disable", "off").OK()
	backdate(e, "off")
	backdate(e, "on")
	awaitRun(t, e, "on", start)
	e.Sbx("--cron-fire", "nightly").OK() // as a timer would
	daemon.Signal(syscall.SIGTERM)
	daemon.Wait().OK()
	if list := sessions(e); len(list) != 1 || !nightly.NextRun.After(start) || !e.Exists("on") || e.Exists("off") {
		t.Errorf("sessions: %v; next run: %s; files: %s", list, nightly.NextRun, e.Sh("ls"))
	}
}

func TestRebootFiresAtEachStartOfTheDaemon(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("cron", "add", "back", "@reboot", "sh", "-c", "echo >>runs; false").OK().Prints("at boot")
	for range 2 {
		daemon := e.Start(e.Command("sylph-sbx", "cron", "daemon")).Await("back ended")
		daemon.Signal(syscall.SIGTERM)
		daemon.Wait().OK()
	}
	e.Run("wc", "-l", "runs").Prints("2 runs")
	e.Sbx("inbox").Prints("cron run back")
	e.Sbx("cron", "remove", "back").OK()
	e.Sbx("inbox").Omits("back")
}

func TestScheduleWaitsAndNeverOverlaps(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("cron", "add", "slow", "every 1h", "spawn", "shell", "--background", "--ro", e.Project+":/gate",
		"--prompt", "until [ -e /gate/open ]; do sleep 0.02; done; exit 3 # PROMPT").OK()
	first := e.Start(e.Command("sylph-sbx", "cron", "run", "slow")).Await("shell-")
	e.Sbx("cron", "run", "slow").Exits(125).Says("still running")
	e.Sbx("cron", "list").OK().Prints("running")
	for _, pid := range e.Processes() {
		e.Run("cat", fmt.Sprintf("/proc/%d/cmdline", pid)).Omits("PROMPT")
	}

	// Its session holds the place of a run that was killed.
	first.Signal(syscall.SIGKILL)
	first.Wait()
	e.Sbx("cron", "run", "slow").Exits(125).Says("still running")
	e.Write("open", "")
	e.Sbx("wait", "--latest").Exits(3)
	e.Sbx("cron", "run", "slow").Exits(3)
	e.Sbx("cron", "list").OK().Prints("failed (3)")
	e.Sbx("inbox").OK().Prints("cron:slow", "was killed")
	if list := sessions(e); len(list) != 2 {
		t.Errorf("sessions: %v", list)
	}
}

func TestGuestTimerFires(t *testing.T) {
	const prompt = "100% of %h $HOME ${X} \"double\" 'single' \\n;\nsecond line"
	e := harness.New(t)
	e.Setenv("XDG_STATE_HOME", e.Root+"/odd 50% $state")
	e.Setenv("TOKEN", "made-up")
	e.Config("[agents.parrot]\ncommand = [\"cat\"]\n")
	jumped := time.Duration(0)
	jump := func(to time.Time) {
		by := time.Until(to).Truncate(time.Second)
		e.Sh(fmt.Sprintf("sudo date -s '%+d seconds'", int(by.Seconds())))
		jumped += by
	}
	defer func() { jump(time.Now().Add(-jumped)) }()

	// The timer must not start what a job could replace.
	e.Sh(`mkdir bin; ln -s "$(command -v sylph-sbx)" bin/`)
	e.PrependPath(e.Path("bin"))
	e.Sbx("cron", "add", "weekly", "30 9 * * mon", "spawn", "parrot", "--background", "--env", "TOKEN", "--prompt", prompt).
		OK().Says("$TOKEN", "not for a timer")
	added := status(e, "weekly")
	daemon := e.Start(e.Command("sylph-sbx", "cron", "daemon")).Await("is running")
	jump(added.NextRun.Add(-time.Second))
	fired := awaitRun(t, e, "weekly", added.NextRun)
	var output struct{ Message string }
	e.Sbx("output", "--json", fired.LastRun.Sessions[0]).OK().JSON(&output)
	if !added.Timer || *fired.LastRun.ExitCode != 0 || output.Message != prompt || fired.NextRun.Sub(added.NextRun) != 7*24*time.Hour {
		t.Fatalf("%+v printed %q", fired, output.Message)
	}
	e.Run("systemctl", "--user", "cat", "sylph-sbx-cron-weekly.service").OK().Omits("second line", e.Project)
	daemon.Signal(syscall.SIGTERM)
	daemon.Wait().OK().Omits("is due")

	// Three weeks pass with the timer stopped, as in a shutdown.
	e.Sh("systemctl --user stop sylph-sbx-cron-weekly.timer")
	jump(fired.NextRun.Add(15 * 24 * time.Hour))
	e.Sh("systemctl --user start sylph-sbx-cron-weekly.timer")
	awaitRun(t, e, "weekly", fired.NextRun)

	e.Sbx("cron", "remove", "weekly").OK()
	left := e.Sh(`systemctl --user list-timers --all; find /home/*/.config`)
	if list := sessions(e); len(list) != 2 || strings.Contains(left, "sylph-sbx-cron") {
		t.Errorf("sessions: %v\n%s", list, left)
	}
}

func TestGuestRebootBringsBackWhatWasLost(t *testing.T) {
	e := harness.New(t)
	e.Sbx("spawn", "shell", "--background", "--name", "night", "--prompt", "[ ! -e began ] || exit 0; touch began; echo begun; sleep 600").OK()
	harness.Eventually(t, "it has begun", func() bool { return strings.Contains(e.Sbx("logs", "night").Stdout, "begun") })
	e.Sbx("cron", "add", "back", "@reboot", "resume", "--all").OK()
	added := status(e, "back")

	// To its timers, a new manager is a new boot.
	e.Sh(`kill -KILL "$(sylph-sbx status --json night | sed -n 's/.*"pid": \([0-9]*\).*/\1/p')"`)
	e.Sbx("wait", "night").Fails().Says("lost")
	defer func() {
		if t.Failed() {
			t.Log(e.Sh("systemctl --user list-timers --all; sudo journalctl -n 30"))
		}
	}()
	before := time.Now()
	e.Sh(`sudo systemctl restart "user@$(id -u).service"; systemctl --user start dbus.service`)
	fired := awaitRun(t, e, "back", before)
	if !added.Timer || added.LastRun.ExitCode != nil || *fired.LastRun.ExitCode != 0 {
		t.Errorf("it was %+v, and then %+v", added, fired)
	}
	e.Sbx("wait", "night").OK()
	e.Sbx("cron", "remove", "back").OK()
}
