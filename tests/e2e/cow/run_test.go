package cow

import (
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

const layers = "~/.local/state/sylph-sbx/layers"

func TestRunDiffApply(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Write("build/warm", "warm\n")
		e.Sh("touch -d 2020-01-01 build/warm; cp -a . ../patched")
		before := listing(e, ".")
		e.Sbx("--cow", "sh", "-ec", `test $(date -r build/warm +%Y) = 2020; echo out >build/out
			echo two >file; chmod +x dir/a; rm -r dir/sub; ln -s file link; printf '\0\377' >binary
			printf 'no newline\r' >"$(printf ':odd "\377\n name')"; : >empty`).
			OK().Says("2 changed, 5 added, 1 deleted", "run cow-")
		requireSame(t, listing(e, "."), before)

		e.Sbx("diff", "--stat").OK().Prints("7 files changed").Says("1 git-ignored")
		e.Sbx("diff", "--ignored").OK().Prints("build/out")
		e.Write("../patch", e.Sbx("diff").OK().Omits("build/out").Stdout)
		e.Sbx("apply").OK()
		e.Sh("cd ../patched; git apply ../patch; diff -r --no-dereference -x .git -x build . ../project; test -x dir/a")
		e.Sh(`test "$(cat file build/out)" = "$(printf 'two\nout')"; test file -nt build/warm; test -z "$(ls ` + layers + `)"`)
		e.Sbx("diff").Exits(125).Says("no copy-on-write run", "--cow")
	})
}

func TestRootRunsToo(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		cow(e, "rm -r dir; mkdir dir; echo new >dir/new").OK()
		cow(e, "test ! -e dir/a; rm file").OK()
		e.Sbx("diff").OK().Prints("+new", "-one")
		e.Sbx("apply").OK()
		e.Sh(`test "$(find * -type f)" = dir/new`)
	})
}

func TestARunWithoutChangesLeavesNothing(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		cow(e, "touch file; : >>dir/a; git status; echo x >tmp; rm tmp; exit 3").Exits(3).Says("changed nothing")
		e.Sh(`test -z "$(ls ` + layers + `)"`)
	})
}

func TestAMountPointIsNoChange(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		mounts := []string{"--volume", "data:" + e.Path("new/data"), "--ro", e.Write("../token", "x") + ":" + e.Path("token")}
		cow(e, "touch new/data/x", mounts...).OK().Says("changed nothing")
		cow(e, "touch new/beside", mounts...).OK().Says("1 added (new)")
		e.Sbx("apply").OK()
		e.Sh("test -e new/beside; test ! -e new/data; test ! -e token")
	})
}

func TestNoWriteReachesTheProject(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Write(".env", "hush\n")
		e.Sh("git worktree add -q ../linked")
		before := listing(e, ".")
		const work = "echo x >>file; echo x >>dir/a; git commit -qam inside; git gc -q; ! grep hush .env"
		cow(e, work+"; ! touch .git/hooks/x").OK()
		cow(e, work, "--rw", ".", "--rw", "dir", "--rw", ".git").OK()
		cow(e, work, "--rw", e.Root).OK()
		cow(e, "touch /wide/other; ! touch /wide/project/x", "--rw", e.Root+":/wide").OK()
		cow(e, "true", "--rw", "dir:/elsewhere").Exits(125).Says("past --cow")
		e.Sbx("--project", "../linked", "--chdir", e.Path("../linked"), "--cow", "sh", "-c", "git status && ! git branch x").OK()
		requireSame(t, listing(e, "."), before)

		e.Sbx("diff", "try").OK().Says("changes in .git")
		e.Sbx("apply", "try").OK()
		e.Sh(`git fsck; test "$(git log --oneline | grep -c inside)" = 3; test -z "$(git status --porcelain)"; grep hush .env`)
	})
}

func TestCarryOn(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		cow(e, "echo two >file; rm -r dir/sub").OK()
		e.Write("dir/a", "host\n")
		cow(e, "grep two file; test ! -e dir/sub; grep host dir/a; echo job >>dir/a").OK()
		e.Sbx("--cow", "touch", "other").OK()
		e.Sbx("diff", "--list").OK().Prints("try", "cow-")
		e.Sbx("discard").OK().Says("discarded cow-")
		e.Sbx("apply", "trys").Exits(125).Says(`did you mean "try"`)
		e.Sbx("apply", "--", "file").OK().Says("still in try: 1 changed, 1 deleted")
		e.Sh("grep two file; test -e dir/sub/b; echo mine >file")
		e.Sbx("apply", "try", "absent").Exits(125).Says("no change at")
		e.Sbx("apply").OK()
		e.Sh("grep mine file; grep job dir/a; test ! -e dir/sub; test ! -e other")

		cow(e, "touch x").OK()
		e.Sbx("--project", "dir", "--cow=try", "true").Exits(125).Says("belongs to")
	})
}

func TestABuildStaysUpToDate(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Write("Makefile", "build: file\n\ttouch build\n")
		e.Sh("touch -d 2020-01-01 file build")
		cow(e, "echo two >file; touch -d 2021-01-01 file dir/a dir/sub/b; make").OK().Says("1 changed (file)")
		e.Write("dir/a", "host\n")
		cow(e, "make -q; grep host dir/a").OK()
		e.Write("dir/sub/b", "host\n")
		e.Sbx("apply").OK()
		e.Sh("make -q; grep host dir/a; grep host dir/sub/b")
	})
}

func TestAKilledRunKeepsItsChanges(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		p := e.Start(e.Command("sylph-sbx", "--cow=try", "sh", "-c", "echo two >file; rm dir/a; echo ready; sleep 600")).Await("ready")
		e.Sbx("discard", "try").Exits(125).Says("in use")
		p.Signal(syscall.SIGKILL)
		p.Wait()
		e.Sbx("apply").OK().Says("1 changed, 1 deleted")
	})
}

func TestAJobCannotHideAChangeFromTheDiff(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Write("build/tracked", "one\n")
		e.Sh("git add -f build/tracked")
		cow(e, "echo new >>.gitignore; echo '* -diff' >.gitattributes; echo unseen >new; echo edited >build/tracked").OK()
		e.Sbx("diff").OK().Prints("+unseen", "+edited")
	})
}

func TestClosedFilesAndFolders(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Sh("chmod 555 dir/sub")
		cow(e, "echo more >>dir/sub/b; mkdir -p new/closed; echo x >new/closed/x; chmod 0 new/closed/x new/closed").OK()
		cow(e, "test $(stat -c %a new/closed) = 0").OK()
		e.Sbx("diff").OK().Prints("+more", "+x")
		e.Sbx("apply").OK()
		e.Sh(`test "$(stat -c %a dir/sub new/closed | xargs)" = "555 0"; grep more dir/sub/b`)
	})
}

func TestAPathOverTheLimitIsNotDroppedSilently(t *testing.T) {
	e := harness.New(t)
	cow(e, "mkdir -p $(for n in $(seq 25); do printf %0200d/ 0; done)").Exits(125).Says("over the limit", "discard try")
	e.Sbx("discard", "try").OK()
}

func TestADryRunMakesNoLayer(t *testing.T) {
	e := harness.New(t)
	e.Sbx("--cow", "--dry-run").OK().Prints("layered")
	if e.Exists(layers) {
		t.Error("it made one")
	}
}

func TestDiffLeavesTheBudgetAlone(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	cow(e, "seq 500000 >long").OK()
	// The patch fills the pipe, so its git is still there for ps.
	e.Run("sh", "-c", "sylph-sbx diff | { read line; sylph-sbx ps --json; cat >/dev/null; }").OK().
		Prints(`"memory_budget_bytes": 0`)
}
