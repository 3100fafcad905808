package cow

import (
	"fmt"
	"os"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// during runs a script in the run "try", and another on the host before the job ends.
func during(t *testing.T, e *harness.Env, job, host string) {
	cmd := e.Command("sylph-sbx", "--cow=try", "sh", "-ec", job+"; echo ready; cat")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := e.Start(cmd).Await("ready")
	e.Sh(host)
	stdin.Close()
	p.Wait().OK()
}

func TestAFolderSwappedInDuringTheRunIsAConflict(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Sh("mkdir -p ../other/sub; echo precious | tee ../other/a ../other/sub/b")
		during(t, e, "echo job >>dir/a; rm dir/sub/b", "mv dir ../old; mv ../other dir; touch dir/later")
		e.Sbx("apply").Exits(125).Says("\n  dir/a", "\n  dir/sub/b")
		assert.Equal(t, "what is there", e.Sh("cat dir/a dir/sub/b"), "precious\nprecious\n")
	})
}

func TestAFileThatIsOpenForWritingStays(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		cow(e, "echo job >file").OK()
		writer, err := os.OpenFile(e.Path("file"), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			t.Fatal(err)
		}
		e.Sbx("apply").Exits(125).Says("open for writing", "\n  file")
		writer.Close()
		e.Sbx("apply").OK()
		assert.Equal(t, "what is there", e.Read("file"), "job\n")
	})
}

func TestEveryDeletedFileIsNamed(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Sh("mkdir -p build/few build/many; (cd build/few; seq 70 | xargs touch); cd build/many; seq 1001 | xargs touch")
		cow(e, "rm -r file build/few build/many").OK()
		names := []string{"1001 in build/many/"}
		for i := range 70 {
			names = append(names, fmt.Sprintf("  build/few/%d\n", i+1))
		}
		e.Sbx("diff").OK().Prints("a/file").Says(names...)
		e.Sbx("apply").OK().Says(names...).Says("\n  file\n")
	})
}

func TestHolesStayHoles(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		const write = "printf start >$1; truncate -s 100M $1; printf middle >>$1; truncate -s 200M $1"
		e.Sh("set ../direct; " + write)
		cow(e, "set image; "+write).OK()
		e.Sbx("apply").OK()
		e.Sh(`cmp image ../direct; test "$(du -k image | cut -f1)" -lt 1000`)
	})
}

func TestAppliesTakeTurns(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		cow(e, "echo job >file").OK()
		holder := e.Start(e.Command("flock", "--no-fork", ".", "sh", "-c", "echo held; exec sleep 600")).Await("held")
		apply := e.Start(e.Command("sylph-sbx", "apply")).Await("waiting for another apply")
		assert.Equal(t, "what is there", e.Read("file"), "one\n")
		holder.Signal(9)
		apply.Wait().OK()
		assert.Equal(t, "what is there", e.Read("file"), "job\n")
	})
}

func TestApplyNeedsNoRoomForState(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Run("unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", `
			mkdir -p ~/.local/state; mount -t tmpfs -o size=8m small ~/.local/state
			exec setpriv --ambient-caps -all --inh-caps -all sh -ec '
				sylph-sbx --cow=try --min-free 0 sh -c "echo result >file; rm dir/a; cat /dev/zero >junk; true"
				sylph-sbx apply try file; sylph-sbx apply try dir; sylph-sbx discard try'`).OK()
		assert.Equal(t, "what is there", e.Sh("git status --porcelain"), " D dir/a\n M file\n")
	})
}
