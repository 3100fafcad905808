package sessions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestHeadlessSpawnWaits(t *testing.T)     { headlessSpawnWaits(t) }
func TestRootHeadlessSpawnWaits(t *testing.T) { headlessSpawnWaits(t) }

func headlessSpawnWaits(t *testing.T) {
	w := newWorld(t)
	w.repo()
	script := "pwd; ls -A /workspace; test -e " + w.Project + " || echo no project; echo oops >&2; exit 7"
	result := w.Sbx("spawn", "shell", "--name", "a", "--repo", ".", "--prompt", script).Exits(7).Says("oops", "a: failed")
	assert.Equal(t, "stdout", result.Stdout, "/workspace/project\nproject\nno project\n")
	assert.Equal(t, "output", w.Sbx("output", "a").OK().Stdout, result.Stdout)
	assert.Equal(t, "raw stdout", w.Sbx("logs", "--raw", "a").Says("oops").Stdout, result.Stdout)
	assert.Equal(t, "inbox", w.inbox(), "failed: sylph-sbx logs a")
	w.Sbx("inbox", "ack", "a").OK()
	assert.Equal(t, "inbox after ack", w.inbox(), "")
	assert.Equal(t, "inbox --all", w.inbox("--all"), "failed: sylph-sbx logs a")
}

func TestInterruptStopsAHeadlessSpawn(t *testing.T) {
	w := newWorld(t)
	spawn := w.Start(w.Command("sylph-sbx", "spawn", "shell", "--name", "a", "--prompt", "echo ready; sleep 600"))
	spawn.Await("ready").Signal(syscall.SIGINT)
	spawn.Wait().Exits(143).Says("a: stopped")
}

func TestSessionOutlivesItsSpawner(t *testing.T) {
	w := newWorld(t)
	spawn := w.Start(w.Command("sylph-sbx", "spawn", "shell", "--name", "a", "--prompt", "echo ready; "+until("go")+"; echo last"))
	spawn.Await("ready").Signal(syscall.SIGHUP)
	spawn.Wait().Fails()
	follower := w.Start(w.Command("sylph-sbx", "logs", "-f", "a")).Await("ready")
	w.open("go")
	follower.Wait().OK().Prints("last\n", "a: done")
}

func TestRunSpawnsTheDefaultAgent(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Sh("git clone -q . ../second")
	w.configure("agent = 'mine'\n[agents.mine]\ncommand = 'echo \"$(cat) in $PWD:\" *'")
	name := strings.TrimSpace(w.Sbx("run", ".", "../second", "look 100% $HOME").OK().Stdout)
	assert.Equal(t, "agent", w.succeeds(name).Agent, "mine")
	assert.Equal(t, "output", w.Sbx("output", name).Stdout, "look 100% $HOME in /workspace: project second\n")
}

func TestRefusedSpawnLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.Write("empty.md", "\n")
	w.Sh("mkfifo pipe; git init -q; ln -s ~/gate/.keep link.md")
	for says, args := range map[string][]string{
		`did you mean "shell"`:    {"shel", "--prompt", "x"},
		"no prompt":               {"shell"},
		"no credential":           {"claude", "--prompt", "x"},
		"--max-cost cannot hold":  {"shell", "--prompt", "x", "--max-cost", "1"},
		"is not a name":           {"shell", "--prompt", "x", "--name", "../up"},
		"absent":                  {"shell", "--prompt", "x", "--ro", "absent"},
		"nowhere":                 {"shell", "--prompt", "x", "--repo", "nowhere"},
		"--branch needs a --repo": {"shell", "--prompt", "x", "--branch", "b"},
		`did you mean "slack"`:    {"shell", "--prompt", "x", "--notify", "slak"},
		"never fits":              {"shell", "--prompt", "x", "--memory", "100T"},
		"empty.md is empty":       {"shell", "--prompt-file", "empty.md"},
		"not a regular file":      {"shell", "--prompt-file", "pipe"},
		"link.md is a symlink":    {"shell", "--prompt-file", "link.md"},
		"two repos":               {"shell", "--prompt", "x", "--repo", "h:a/r.git", "--repo", "h:b/r.git"},
	} {
		w.Sbx(append([]string{"spawn", "--background"}, args...)...).Exits(125).Says(says)
	}
	w.Sbx("spawn", "shell", "--dry-run", "--prompt", "x", "--repo", ".").OK().Prints("/workspace/project")
	left, _ := filepath.Glob(w.state("[sw][eo][sr][sk]*/*"))
	assert.Equal(t, "folders left in sessions/ and work/", strings.Join(left, " "), "")
	for _, query := range []string{"list", "status", "inbox", "timeline"} {
		assert.Equal(t, query, w.Sbx(query, "--json").OK().Stdout, "[]\n")
	}
}

func TestNames(t *testing.T) {
	w := newWorld(t)
	w.Sbx("status", "--latest").Exits(125).Says("no session yet")
	for _, name := range []string{"fix-login-401", "fix-logout"} {
		w.shell(name, "echo 401 Unauthorized: tests FAILED, blocked")
		w.succeeds(name)
	}
	assert.Equal(t, "inbox, whatever names and output say", w.inbox(), "")
	assert.Equal(t, "latest", w.status("--latest").Name, "fix-logout")
	assert.Equal(t, "prefix", w.status("fix-logi").Name, "fix-login-401")
	w.Sbx("status", "fix").Exits(125).Says("fix-login-401, fix-logout")
	w.Sbx("status", "fix-logotu").Exits(125).Says(`did you mean "fix-logout"`)
	w.Sbx("status", "..").Exits(125).Says("no session")
	w.Sbx("rm", "file.txt").Exits(125).Says("sylph-sbx -- rm")
	w.Sbx("run", "ls", "src").Exits(125).Says("leave out the word run")
	w.Sbx("rm", "fix-logi").Exits(125).Says("whole name")
	w.Sbx("spawn", "shell", "--name", "fix-logout", "--prompt", "true").Exits(125).Says("exists")
	assert.Equal(t, "retry", w.Sbx("retry", "fix-logout").OK().Stdout, "fix-logout.2\n")
	w.succeeds("fix-logout.2")

	w.Sbx("rm", "fix-logout", "fix-login-401").OK()
	var list []session.Info
	w.Sbx("list", "--json").JSON(&list)
	assert.Equal(t, "sessions left", len(list), 1)
	assert.Equal(t, "events of a removed session", strings.Join(w.events("fix-logout"), " "), "spawned started done removed")
}

func TestEscapeSequencesStayInTheRawLog(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", `e=$(printf 'x\033]0;title\007\033[2Jy'); echo "$e" | tee "$e" >&2; echo "$e"`, "--repo", ".",
		"--on-exit", `printf '\033[2J'; exit 1`, "--notify", `command:printf %s "$SYLPH_MESSAGE" >~/message`)
	w.succeeds("a")
	w.Sbx("logs", "--raw", "a").Prints("\x1b]0;title")
	for _, query := range []string{"list", "status --all", "inbox", "timeline", "summary a", "logs a", "output a", "rm a"} {
		w.Sbx(strings.Fields(query)...).Omits("\x1b", "\a")
	}
	assert.Equal(t, "notification", w.Read("~/message"), "a: done: xy")
}

func TestSecretsAreInNoCommandLine(t *testing.T) {
	w := newWorld(t)
	secret := "secret-" + filepath.Base(w.Root)
	step := func(name string) string { return "touch /gate/" + name + "; " + until(name+"-seen") + " # " + secret }
	spawn := w.Start(w.Command("sylph-sbx", "spawn", "shell", "--name", "a", "--prompt", step("agent"),
		"--verify", step("verify"), "--on-exit", step("hook"), "--notify", "command:true "+secret))
	holders := func() []string {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return slices.DeleteFunc(files, func(file string) bool {
			line, _ := os.ReadFile(file)
			return !strings.Contains(string(line), secret)
		})
	}
	for _, name := range []string{"agent", "verify", "hook"} {
		w.awaitGate(name)
		harness.Eventually(t, "no command line holds the secret during "+name, func() bool { return len(holders()) == 0 })
		w.open(name + "-seen")
	}
	spawn.Wait().OK()
	w.Sbx("summary", "--json", "a").Omits(secret)
	launch, err := os.Stat(w.state("sessions/a/launch.json"))
	if err != nil || launch.Mode().Perm() != 0o600 {
		t.Fatalf("launch.json: %v, %v", launch, err)
	}

	w.Start(w.Command("sh", "-c", "sleep 600; true "+secret))
	harness.Eventually(t, "the search finds a command line that does hold it", func() bool { return len(holders()) > 0 })
}

func TestSessionsQueueForTheBudget(t *testing.T) {
	w := newWorld(t)
	w.configure("[budget]\nmemory = '300M'")
	w.shell("first", until("go"))
	w.awaitPhase("first", store.PhaseAgent)
	w.shell("second", "true")
	w.shell("third", "touch /gate/third", "--on-exit", "echo $SYLPH_CAUSE >/gate/cause")
	for _, name := range []string{"second", "third"} {
		w.awaitStatus(name, "says what it waits for", func(info session.Info) bool { return info.State == store.Queued && info.Detail != "" })
	}
	w.Sbx("stop", "third").OK()
	assert.Equal(t, "the hook of a session stopped in the queue", w.gate("cause"), "stopped\n")
	w.open("go")
	w.succeeds("second")
	assert.Equal(t, "the stopped agent ran", w.Exists("~/gate/third"), false)
}

func TestABrokenConfigLeavesSessionsInReach(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.shell("a", "echo new >new.txt; touch /gate/ready; sleep 600", "--repo", ".")
	w.awaitGate("ready")
	w.Config("memroy = [")
	w.Sbx("stop", "a").OK()
	w.Sbx("resume", "a").Exits(125).Says("config.toml")
	w.Sbx("handoff", "a").OK().Prints("sylph/a")
	w.Sbx("rm", "a").OK()
}

func TestLogKeepsItsEndWithinTheLimit(t *testing.T) {
	w := newWorld(t)
	w.shell("a", `yes "$(printf %04000d 0)" | head -c 100M; echo; echo the end`)
	w.succeeds("a")
	assert.Equal(t, "the last line", w.Sbx("logs", "--raw", "-n", "1", "a").Stdout, "the end\n")
	size := firstNumber(w.Sh("cat "+w.state("sessions/a/log*")+" | wc -c")) / (1 << 20)
	if size < 32 || size > 65 {
		t.Errorf("the log takes %.1f MiB", size)
	}
}

func TestLoopOutlivesAnUpgrade(t *testing.T) {
	w := newWorld(t)
	install := "rm -f ~/sylph-sbx; cp " + harness.Staged("bin/sylph-sbx") + " ~/sylph-sbx"
	w.Sh(install)
	w.Run(w.Path("~/sylph-sbx"), "spawn", "shell", "--background", "--name", "a", "--loop", "10ms",
		"--prompt", "touch /gate/ready; "+until("go")+"; sylph-sbx true && echo run >>/gate/runs").OK()
	w.awaitGate("ready")
	w.Sh(install)
	w.open("go")
	w.awaitStatus("a", "ends a later iteration", func(info session.Info) bool { return info.Iteration > 2 || info.Cause == "error" })
	w.Sbx("stop", "a").OK()
	w.Sbx("timeline", "--json", "a").Omits("cannot", "status 1")
	assert.Contains(t, w.gate("runs"), "run\nrun\n")
}

func TestACLIInTheProjectIsNamedAsPassedOver(t *testing.T) {
	w := newWorld(t)
	w.configure("net = 'none'\nagents.claude.credential-file = %q\n", w.Write("~/key", "made-up"))
	for _, dir := range []string{"~/bin", "bin"} {
		w.Write(dir+"/claude", "#!/bin/sh\necho 'from "+dir+"'\n")
	}
	w.PrependPath("~/bin")
	w.Sbx("spawn", "claude", "--prompt", "Work").OK().Prints("from ~/bin").Omits("passed over")
	w.PrependPath("bin")
	w.Sbx("spawn", "claude", "--prompt", "Work").OK().Prints("from ~/bin").Says("bin/claude is passed over")
}

func TestDryRunTakesRelativeGuards(t *testing.T) {
	w := newWorld(t)
	w.configure(`never-mount = ["private"]`)
	w.Sbx("spawn", "shell", "--prompt", "true", "--dry-run").OK().Prints("/workspace")
}

func TestSpawnSaysThatCowHasNoEffect(t *testing.T) {
	w := newWorld(t)
	const warning = "--cow has no effect"
	w.Sbx("spawn", "shell", "--cow", "--prompt", "true", "--dry-run").OK().Says(warning).Omits("go to a layer")
	w.Sbx("spawn", "shell", "--cow", "--prompt", "true").OK().Says(warning)
	w.Sbx("spawn", "shell", "--cow", "--prompt", "true", "--background", "--name", "a").OK().Says(warning)
	w.succeeds("a")
}
