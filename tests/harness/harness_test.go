package harness_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Program("greet", func() { fmt.Println("hello", os.Args[1]) })
	harness.Main(m)
}

func TestOrdinaryTestsAreUnprivilegedAndHaveNoManager(t *testing.T) {
	e := harness.New(t)
	e.Run("grep", "CapEff", "/proc/self/status").OK().Prints("0000000000000000")
	e.Run("id", "-un").OK().Omits("root")
	e.Run("systemctl", "--user", "show").Fails()
}

func TestRootTestsAreRoot(t *testing.T) {
	harness.New(t).Run("id", "-un").OK().Prints("root")
}

func TestSystemdTestsHaveAManager(t *testing.T) {
	e := harness.New(t)
	e.Run("systemd-run", "--user", "--scope", "cat", "/proc/self/cgroup").OK().Prints("/user@", ".scope")
	e.Run("bwrap", "--help").OK()
}

func TestToolchainsCanBeReached(t *testing.T) {
	e := harness.New(t)
	e.UseRust()
	e.Sh("cargo --version; go version; node --version")
	if !e.Exists(strings.TrimPrefix(harness.GoProxy(), "file://") + "/github.com/rogpeppe/go-internal") {
		t.Errorf("%s does not serve our dependencies", harness.GoProxy())
	}
}

func TestOnlyTheNewBwrapHasOverlays(t *testing.T) {
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		result := e.Run("bwrap", "--dev-bind", "/", "/", "--overlay-src", e.Home, "--tmp-overlay", e.Project, "true")
		if works, want := result.Code == 0, strings.HasSuffix(t.Name(), "/new"); works != want {
			t.Errorf("overlays work: %v, want %v\n%s", works, want, result)
		}
	})
}

func TestLeftoversAreKilledAndRemoved(t *testing.T) {
	var e *harness.Env
	t.Run("leave", func(t *testing.T) {
		e = harness.New(t)
		e.Sh("mkdir -p a/b; chmod 0 a; setsid sleep 600 >/dev/null 2>&1 &")
		harness.Eventually(t, "it is seen", func() bool { return len(e.Processes()) == 1 })
	})
	if left := e.Processes(); len(left) > 0 || e.Exists(e.Root) {
		t.Errorf("processes left: %v; files left: %v", left, e.Exists(e.Root))
	}
}

func TestProcessesAndPrograms(t *testing.T) {
	e := harness.New(t)
	e.Run(e.Install("greet"), "there").OK().Prints("hello there")
	sleeper := e.Start(e.Command("sh", "-c", "echo ready; exec sleep 600")).Await("ready")
	sleeper.Signal(syscall.SIGTERM)
	sleeper.Wait().Exits(143)
}

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
