package cow

import (
	"os"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestAConflictAppliesNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		for _, test := range []struct{ job, host, named string }{
			{"echo job >file", "echo eno >file; touch -r dir/a file", "file"},
			{"echo job >file", "rm file", "file"},
			{"rm file", "echo host >file", "file"},
			{"echo job >new", "echo host >new", "new"},
			{"rm -r dir", "echo host >dir/sub/c", "dir/sub/c"},
			{"echo job >dir/new", "mv dir ../outside; ln -s ../outside dir", "dir"},
		} {
			cow(e, "touch harmless; "+test.job).OK()
			e.Sh(test.host)
			before := listing(e, ".")
			e.Sbx("apply").Exits(125).Says("nothing was applied", "\n  "+test.named+"\n")
			requireSame(t, listing(e, "."), before)
			e.Sbx("apply", "--", "harmless").OK()
			e.Sbx("discard").OK()
			e.Sh("test ! -e ../outside/new; git clean -qfd; git checkout -qf")
		}
	})
}

func TestAHostChangeDuringTheRun(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		during(t, e, "echo job >file; rm -r dir/sub", "echo host >file; echo host >dir/a; echo host >unrelated")
		e.Sh("echo host >dir/sub/later")
		cow(e, "true").OK()
		e.Sbx("diff").OK().Says("undo the host's own changes to").Omits("unrelated", "dir/a")
		e.Sbx("apply").Exits(125).Says("\n  file\n", "dir/sub/later").Omits("unrelated", "dir/a")
	})
}

func TestAFileThatTheHostDeletesDuringTheRunStaysDeleted(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Sh("echo untracked >notes; touch -d 2020-01-01 file")
		during(t, e, "echo job >>notes; sed -i s/b/job/ dir/sub/b; mv file moved; echo job >new", "rm -r notes dir/sub")
		e.Sbx("apply").Exits(125).Says("\n  notes", "\n  dir/sub/b").Omits("moved", "new")
		e.Sbx("apply", "--", "file", "moved", "new").OK()
	})
}

func TestOnlyStagingOnTheHostConflictsWithACommit(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		cow(e, "echo two >file; git commit -qam two").OK()
		e.Sh("echo host >dir/a; git add dir/a")
		e.Sbx("apply").Exits(125).Says("\n  .git/index\n")
		e.Sh("git reset -q -- dir/a; git status")
		e.Sbx("apply").OK()
		e.Sh(`test "$(git status --porcelain)" = " M dir/a"; git log | grep two`)
	})
}

func TestApplyNeverWritesThroughALink(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Sh("mkdir ../outside; echo kept >../outside/x; ln -s ../outside out; ln -s .git/hooks in; ln -s ../outside/x x")
		cow(e, "rm out in x; mkdir out in; echo job | tee out/x in/pre-push x").OK()
		e.Sbx("diff").OK().Prints("out/x", "in/pre-push")
		e.Sbx("apply", "--", "out/x", "in/pre-push", "x").OK()
		e.Sh("grep kept ../outside/x; test ! -e .git/hooks/pre-push; grep job out/x")
	})
}

func TestApplyLeavesGitsConfigAndHooksAlone(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		e.Sh("git config core.hooksPath ci/hooks")
		config := e.Read(".git/config")
		cow(e, `git branch hooks/config; git config core.fsmonitor x; touch .git/hooks/pre-push; echo two >file
			git init -q a/b; git -C a/b config core.pager x; ln -s dir ci; echo ../x >.git/commondir`, "--git", "writable").OK()
		e.Sbx("apply").OK().Says("not applied", ".git/commondir, .git/config, .git/hooks/pre-push, a/b/.git/config, ci\n")
		e.Sh(`grep two file; git rev-parse hooks/config
			for f in .git/hooks/pre-push .git/commondir a/b/.git/config ci; do test ! -e $f; done`)
		e.Sbx("discard").OK()

		cow(e, "rm -rf .git", "--git", "writable").OK()
		e.Sbx("apply").OK().Says("not applied")
		if e.Read(".git/config") != config {
			t.Error("the config changed")
		}
	})
}

func TestAnInterruptedApplyCanBeFinished(t *testing.T) {
	eachMode(t, func(t *testing.T, e *harness.Env) {
		const work = `rm -r dir file; echo x >dir; mkdir -p file/deep; echo new >twin1; rm twin2; echo new >twin2
			cd file; seq 300 | xargs touch; head -c 99999 /dev/zero >deep/large; seq 400 700 | xargs touch; chmod 555 deep`
		e.Sh("rm -rf .git; echo old >twin1; cp -a . ../direct; ln twin1 twin2; cp twin1 ../direct/twin2; cd ../direct; " + work)
		cow(e, work).OK()

		// A limit on the size of files stands for a full disk.
		e.Run("prlimit", "--fsize=90000", "sylph-sbx", "apply").Exits(125).Says("partly applied", "again")
		cow(e, "true").Exits(125).Says("half applied")

		p := e.Start(e.Command("sylph-sbx", "apply"))
		for _, err := os.Lstat(e.Path("file/400")); err != nil && !p.Ended(); {
			_, err = os.Lstat(e.Path("file/400"))
		}
		_ = p.Process.Signal(syscall.SIGKILL) // it may have finished
		if p.Wait(); e.Exists(layers + "/try/run.json") {
			e.Sbx("apply").OK()
		}
		requireSame(t, listing(e, "."), listing(e, "../direct"))
	})
}

func TestApplyDropsSetID(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		cow(e, "chmod 6755 file; mkfifo pipe").OK()
		e.Sbx("apply").OK()
		e.Sh("test $(stat -c %a file) = 755; test ! -e pipe")
	})
}

// Without its ACL, the file's group would get what only the named user had.
func TestAnAppliedFileKeepsItsACL(t *testing.T) {
	eachMode(t, func(_ *testing.T, e *harness.Env) {
		e.Sh(`chmod 600 file; setfacl -m "u:$(id -u):rw" file`)
		cow(e, "echo job >>file; chmod u+x file").OK()
		e.Sbx("apply").OK()
		e.Run("getfacl", "file").OK().Prints("user::rwx", "group::---", "mask::rw-")
	})
}

func TestTheRunOfAMovedProjectIsStillListed(t *testing.T) {
	e := harness.New(t)
	e.Sh("mkdir old; cd old; sylph-sbx --cow=kept touch new; cd ..; mv old moved")
	e.Run("sh", "-c", "cd moved; sylph-sbx diff").Exits(125).Says("is gone", "layers/kept/upper")
	e.Sh("mv moved old; sylph-sbx apply kept; test -e old/new")
}
