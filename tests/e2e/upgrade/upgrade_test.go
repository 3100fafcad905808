// Package upgrade opens a whole home as a release left it.
package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAHomeOfFormat1OpensWholeAndIsCleanedAway(t *testing.T) {
	e := harness.New(t)
	archive, err := os.ReadFile("testdata/format-1.tar.gz")
	assert.NoError(t, err)
	e.Run("tar", "-C", e.Home, "-xzf", e.Write("../home.tar.gz", string(archive))).OK()
	// Records hold absolute paths, so the home is shown where it was.
	sh := func(script string) harness.Result {
		t.Helper()
		return e.Run("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/mnt", "--bind", e.Home, "/mnt/ada",
			"--setenv", "HOME", "/mnt/ada", "--chdir", "/mnt/ada/project", "sh", "-ec", script)
	}
	sbx := func(line string) harness.Result { t.Helper(); return sh("sylph-sbx " + line) }

	sbx(`--profile notes sh -c 'echo $FROM_PROFILE $FROM_PROJECT; cat .env /notes/file'`).OK().Prints("notes trusted\nkept\n")
	sbx("output failed").OK().Prints("gave up")
	sbx("timeline --lines 100").OK().Prints("handed-off")
	sbx("clean").OK().Says("unhanded holds work", "failed is still in the inbox")
	sbx("status handed").Exits(125)
	sbx("resume unhanded").OK()
	sbx("output unhanded").OK().Prints("resumed")
	sh("sylph-sbx handoff unhanded; git show sylph/unhanded:committed sylph/unhanded:loose").OK().Prints("committed\nloose\n")
	sbx("diff trial").OK().Prints("+two", "+three")
	sh("sylph-sbx apply trial new; cat new/file; sylph-sbx discard trial").OK().Prints("three")
	sh(`run=$(ls ~/.local/state/sylph-sbx/pipelines); sylph-sbx pipeline resume $run; sylph-sbx output $run-second`).OK().Prints("stored")
	sh("sylph-sbx cron run nightly; sylph-sbx cron remove nightly; cat $(sylph-sbx volume path notes)/ticks").OK().Prints("tick\ntick\n")
	sbx("image list").OK().Prints("tiny")

	sh("sylph-sbx image rm tiny; sylph-sbx volume rm notes; sylph-sbx rm failed").OK()
	harness.Eventually(t, "clean leaves nothing", func() bool {
		sbx("clean --older-than 0").OK()
		var left []string
		for _, area := range []string{"sessions", "work", "caches", "layers", "volumes", "images/roots"} {
			more, _ := filepath.Glob(e.Path("~/.local/state/sylph-sbx/" + area + "/*"))
			left = append(left, more...)
		}
		return len(left) == 0
	})
}
