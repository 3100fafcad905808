package sessions

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

func recordingHooks() []string {
	var flags []string
	for _, hook := range []string{"on-complete", "on-fail", "on-exit"} {
		flags = append(flags, "--"+hook, "echo "+hook+" $SYLPH_CAUSE $SYLPH_EXIT_CODE >>/gate/hooks")
	}
	return flags
}

func TestHooksFollowEveryEnd(t *testing.T) {
	for name, c := range map[string]struct {
		script, timeout string
		state           store.SessionState
		cause           string
		status          int
		hooks           string
	}{
		"success": {"true", "0s", store.Done, "exit", 0, "on-complete exit 0\non-exit exit 0\n"},
		"failure": {"exit 3", "0s", store.Failed, "exit", 3, "on-fail exit 3\non-exit exit 3\n"},
		"signal":  {"kill -KILL $$", "0s", store.Failed, "signal", 137, "on-fail signal 137\non-exit signal 137\n"},
		"timeout": {"sleep 600", "100ms", store.Failed, "timeout", 124, "on-fail timeout 124\non-exit timeout 124\n"},
		"stop": {"trap 'exit 0' TERM; touch /gate/ready; sleep 600", "0s", store.Stopped, "stopped", 143,
			"on-fail stopped 143\non-exit stopped 143\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.shell("a", c.script, append(recordingHooks(), "--timeout", c.timeout, "--hook-timeout", "0")...)
			if c.state == store.Stopped {
				w.awaitGate("ready")
				w.Sbx("stop", "a").OK()
			}
			w.ends("a", c.state, c.cause, c.status)
			assert.Equal(t, "hooks", w.gate("hooks"), c.hooks)
		})
	}
}

func TestMemoryKillEndsOneProcess(t *testing.T)        { memoryKillEndsOneProcess(t) }
func TestSystemdMemoryKillEndsOneProcess(t *testing.T) { memoryKillEndsOneProcess(t) }

func memoryKillEndsOneProcess(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "/hog; echo the build ended with $?; exec /hog",
		append(recordingHooks(), "--memory", "80M", "--ro", w.Install("hog")+":/hog")...)
	assert.Contains(t, w.ends("a", store.Failed, "memory", 137).Detail, "memory cap of 80 MiB")
	w.Sbx("output", "a").Prints("the build ended with 137")
	assert.Equal(t, "hooks", w.gate("hooks"), "on-fail memory 137\non-exit memory 137\n")
}

func TestHooksShareTheAgentsSandbox(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "echo from the agent >/tmp/note; cd /", "--repo", ".",
		"--on-complete", "pwd >/gate/seen; cd /workspace/*/ && cat /tmp/note >>/gate/seen")
	w.succeeds("a")
	assert.Equal(t, "what the hook saw", w.gate("seen"), "/workspace/project\nfrom the agent\n")
}

func TestFailingHookLeavesTheStatusAlone(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "true", "--on-complete", "echo broken; exit 9", "--on-exit", "touch /gate/ran")
	w.shell("b", "true", "--on-exit", "sleep 600", "--hook-timeout", "100ms")
	w.succeeds("a")
	w.succeeds("b")
	w.awaitGate("ran")
	w.Sbx("inbox").Prints("--on-complete failed: it exited with status 9", "--on-exit failed: it reached its time limit")
	w.Sbx("logs", "a").Prints("hook: broken")
}

func TestStopEndsAHookThatHangs(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "true", "--on-complete", "touch /gate/ready; sleep 600", "--on-exit", "touch /gate/ran")
	w.awaitGate("ready")
	w.Sbx("stop", "a").OK()
	w.succeeds("a")
	assert.Equal(t, "--on-exit ran", w.Exists("~/gate/ran"), true)
}

func TestHooksRunAfterAFailedClone(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "git branch --show-current", append(recordingHooks(), "--repo", ".", "--branch", "later")...)
	assert.Contains(t, w.ends("a", store.Failed, "error", 125).Detail, "cannot clone", "later")
	assert.Equal(t, "hooks", w.gate("hooks"), "on-fail error 125\non-exit error 125\n")
	w.Sh("git branch later")
	w.Sbx("resume", "a").OK()
	w.succeeds("a")
	w.Sbx("output", "a").Prints("later")
}

func TestHooksAndNotifiersFollowAFailedSetup(t *testing.T) {
	w := newWorld(t)
	// The spawner finds it, and the supervisor, whose PATH lacks the project, does not.
	w.Write("bin/planted", "#!/bin/sh\n")
	w.PrependPath(w.Path("bin"))
	w.configure(`agents.planted.command = ["planted"]`)
	w.spawn("planted", "a", append(recordingHooks(), "--prompt", "x", "--notify", "command:touch ~/told")...)
	assert.Contains(t, w.ends("a", store.Failed, "error", 125).Detail, "not on PATH")
	assert.Equal(t, "hooks", w.gate("hooks"), "on-fail error 125\non-exit error 125\n")
	assert.Equal(t, "the notifier ran", w.Exists("~/told"), true)
}

func TestNotifiersSeeTheFinalRecord(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "echo the answer", "--notify", "command:exit 4",
		"--notify", "command:{ sylph-sbx wait $SYLPH_SESSION && sylph-sbx output $SYLPH_SESSION; sylph-sbx list; } >~/told")
	info := w.succeeds("a")
	assert.Contains(t, w.Read("~/told"), "the answer\n", " done ")
	assert.Equal(t, "failures", len(info.Failures), 1)
	assert.Equal(t, "events", strings.Join(w.events("a"), " "), "spawned started done notify-failed")
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx logs a")

	w.shell("b", "true", "--notify", "command:sylph-sbx rm $SYLPH_SESSION; exit 1")
	w.Sbx("wait", "b")
	w.Sbx("status", "b").Exits(125).Says("no session")
}

func TestNotifiersOfAHeadlessSpawnPrintOnItsStderr(t *testing.T) {
	w := newWorld(t)
	w.Sbx("spawn", "shell", "--name", "a", "--prompt", "true", "--notify", "terminal,command:pwd").OK().
		Says("notify: sylph-sbx: a: done", "notify: "+w.Project)
}

func TestNotifiersRunNothingFromTheProject(t *testing.T) {
	w := newWorld(t)
	for _, dir := range []string{"~/bin", "bin"} {
		w.Write(dir+"/tell", "#!/bin/sh\necho '"+dir+"' >>~/told\n")
	}
	w.Sh("ln -s $PWD/bin ~/link")
	w.Setenv("PATH", w.Path("bin")+":bin:"+w.Path("~/link")+":"+w.Path("~/bin")+":"+w.Getenv("PATH"))
	w.Sh("tell")
	w.Sbx("spawn", "shell", "--name", "a", "--prompt", "true", "--notify", "command:tell").OK()
	w.Sh("cd; sylph-sbx resume a")
	assert.Equal(t, "what ran", w.Read("~/told"), "bin\n~/bin\n~/bin\n")
}

func TestWebhookFileIsInTheFolderOfTheSpawn(t *testing.T) {
	w := newWorld(t)
	var posts atomic.Int32
	slack := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer slack.Close()
	w.Sbx("spawn", "shell", "--prompt", "true", "--notify", "slack:@webhook").Exits(125).Says("cannot read the webhook")
	w.Write("webhook", slack.URL)
	w.shell("a", "true", "--notify", "slack:@webhook")
	w.succeeds("a")
	assert.Equal(t, "posts", posts.Load(), 1)
}

func TestLostWebhookFileStopsNoOtherNotifier(t *testing.T) {
	w := newWorld(t)
	w.shell("a", "rm /gate/webhook", "--notify", "slack:@"+w.Write("~/gate/webhook", "https://hooks.invalid/x")+",command:touch ~/told")
	w.succeeds("a")
	assert.Equal(t, "the command ran", w.Exists("~/told"), true)
	w.Sbx("inbox").Prints("cannot read the webhook")
}
