package caps

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestCapsOnlyHasTheRealHost(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/note", "mine\n")
	e.Setenv("SOME_TOKEN", "real")
	script := fmt.Sprintf("kill -0 %d && cat ~/note && echo $SOME_TOKEN $EXTRA", os.Getpid())
	e.Sbx("sh", "-c", script).Fails()
	e.Sbx("--caps-only", "--env", "EXTRA=more", "--report", "report.json", "sh", "-c", script).OK().Prints("mine\nreal more\n")
	assert.Contains(t, e.Read("report.json"), `"caps_only"`)
	e.Run("sh", "-c", "cd; sylph-sbx --caps-only sh -c 'cat <&7; exit 3' 7<note").Exits(3).Prints("mine")
	e.Sbx("--caps-only", "--dry-run", "true").OK().Prints("no sandbox")
	e.Sbx("--caps-only", "absent").Exits(127)
}

func TestCapsOnlyHoldsTheCaps(t *testing.T)        { capsOnlyHoldsTheCaps(t) }
func TestSystemdCapsOnlyHoldsTheCaps(t *testing.T) { capsOnlyHoldsTheCaps(t) }

func capsOnlyHoldsTheCaps(t *testing.T) {
	e := harness.New(t)
	// The hog is an orphan in a session of its own.
	e.Sbx("--caps-only", "--memory", "60M", "sh", "-c", "(setsid dd if=/dev/zero of=/dev/null bs=200M &); sleep 600").Exits(137).Says("memory")
	e.Sbx("--caps-only", "--cpus", "1", "nproc").OK().Prints("1\n")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		job := e.Start(e.Command("sylph-sbx", "--caps-only", "sh", "-c", "(setsid sleep 600 &); echo ready; sleep 600")).Await("ready")
		e.Sbx("ps").OK().Prints("sh (caps-only)")
		job.Signal(signal)
		job.Wait().Exits(128 + int(signal))
		harness.Eventually(t, "no process is left", func() bool { return len(e.Processes()) == 0 })
	}
}

func TestCapsOnlyIsNeverASurprise(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for _, flag := range []string{"--net=none", "--mask=x", "--cow", "--ro=.", "--git=read-only", "--blacklist"} {
		e.Sbx("--caps-only", flag, "true").Exits(125).Says("needs a sandbox")
	}
	e.Sbx("spawn", "shell", "--caps-only", "--prompt", "true").Exits(125).Says("always has a sandbox")

	e.Config("mask = ['x']\n[profiles.bare]\ncaps-only = true\n[profiles.offline]\nnet = 'none'\n")
	e.Sbx("--profile", "bare", "true").OK().Says("do not hold: mask")
	e.Sbx("--profile", "offline", "--caps-only", "true").Exits(125).Says("needs a sandbox")
	for _, file := range []string{"caps-only = true", "profile = 'bare'", "profile = 'own'\n[profiles.own]\nextends = 'bare'"} {
		e.Write(".sylph-sbx.toml", file)
		e.Sbx("trust")
		e.Sbx("touch", e.Path("~/escaped"))
		assert.Equal(t, "a job of "+file+" is unconfined", e.Exists("~/escaped"), false)
	}
	e.Sbx("true").Exits(125).Says("a project's file cannot turn on caps-only")
}
