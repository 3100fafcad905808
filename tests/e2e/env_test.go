package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

// filesWith returns the files that match pattern and hold text.
func filesWith(pattern, text string) []string {
	files, _ := filepath.Glob(pattern)
	var found []string
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), text) {
			found = append(found, file)
		}
	}
	return found
}

// waitForGo lets a test look at a job while it runs.
const waitForGo = "echo ready; until test -e go; do sleep 0.02; done"

func valuesReachNoCommandLine(t *testing.T, alsoLook func(e *harness.Env, secret string)) {
	e := harness.New(t)
	secret := rand.Text()
	e.Setenv("BY_NAME", secret+"-name")
	e.Setenv("PREFIX_ONE", secret+"-prefix")
	e.Config("env = [\"IN_CONFIG=%s-config\"]", secret)
	e.Write("~/vars", "IN_FILE="+secret+"-file\n")
	flags := []string{"--env", "BY_NAME", "--env", "PREFIX_*", "--env-file", e.Path("~/vars"), "--report", "report.json"}

	p := e.Start(e.Command("sylph-sbx", append(flags, "sh", "-c", "env >seen; cp /run/sylph-sbx/bwrap-args .; "+waitForGo)...))
	harness.Eventually(t, "the job runs", func() bool {
		running := strings.Contains(p.Output(), "ready") || p.Ended()
		if found := filesWith("/proc/[0-9]*/cmdline", secret); len(found) > 0 {
			t.Fatalf("a value is in %v", found)
		}
		return running
	})
	alsoLook(e, secret)
	e.Write("go", "")
	p.Wait().OK().Omits(secret)

	if got := strings.Count(e.Read("seen"), secret); got != 4 {
		t.Errorf("the job got %d of the 4 values:\n%s", got, e.Read("seen"))
	}
	if options := e.Read("bwrap-args"); strings.Contains(options+e.Read("report.json"), secret) || !strings.Contains(options, "--cap-drop ALL") {
		t.Errorf("options:\n%s\nreport:\n%s", options, e.Read("report.json"))
	}
	e.Sbx(append(flags, "--env", "TYPED="+secret, "--dry-run", "true")...).OK().Prints("BY_NAME", "TYPED").Omits(secret)
	e.Sbx(append(flags, "--env", "TYPED="+secret, "--ro", "absent", "true")...).Exits(125).Omits(secret)
	e.Sbx("--env", "="+secret, "true").Exits(125).Omits(secret)
}

func TestValuesReachNoCommandLine(t *testing.T) {
	valuesReachNoCommandLine(t, func(*harness.Env, string) {})
}

func TestSystemdValuesReachNoUnit(t *testing.T) {
	valuesReachNoCommandLine(t, func(e *harness.Env, secret string) {
		e.Run("systemctl", "--user", "show", "sylph*").OK().Prints("MemorySwapMax=0").Omits(secret)
	})
}

func TestTheSearchFindsAValueThatBwrapIsGiven(t *testing.T) {
	e := harness.New(t)
	secret := rand.Text()
	p := e.Start(e.Command("bwrap", "--dev-bind", "/", "/", "--setenv", "X", secret, "sh", "-c", waitForGo)).Await("ready")
	if len(filesWith("/proc/[0-9]*/cmdline", secret)) == 0 {
		t.Error("--setenv went unnoticed")
	}
	e.Write("go", "")
	p.Wait().OK()
}

func TestAJobsVariablesDoNotActOnBwrapOrTheInit(t *testing.T) {
	e := harness.New(t)
	e.Run("env", "GODEBUG=inittrace=1", "sylph-sbx", "version").Says("init runtime")
	e.Sbx("--env", "GODEBUG=inittrace=1", "--env", "LD_DEBUG=files", "true").OK().
		Says("needed by true").Omits("init runtime", "needed by bwrap")
}
