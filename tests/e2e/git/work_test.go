package git

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const everydayWork = `git status --short; git switch -qc topic; echo two >file; git commit -qam inside
	git branch other; echo three >file; git stash -q; git stash pop -q; git gc -q --prune=now; git worktree prune`

func TestEverydayWork(t *testing.T) {
	const submodule = "git clone -q . ../lib; git submodule -q add ../lib deps/lib; git commit -qm lib"
	for name, test := range map[string]struct {
		setup, start, repo string
		flags              []string
	}{
		"checkout":           {"", ".", ".", nil},
		"blacklist":          {"", ".", ".", []string{"--blacklist"}},
		"worktree":           {"git worktree add -q ../linked", "../linked", ".", nil},
		"moved worktree":     {"git worktree add -q ../linked", "../linked", ".", []string{"--project", ".:/work"}},
		"submodule":          {submodule, "deps/lib", ".", nil},
		"moved submodule":    {submodule, "deps/lib", ".", []string{"--project", ".:/work"}},
		"from superproject":  {submodule, ".", "deps/lib", nil},
		"worktree of a bare": {"git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked", "../linked", ".", nil},
	} {
		t.Run(name, func(t *testing.T) {
			e := checkout(t)
			e.Sh(test.setup)
			job(e, test.start, "cd "+test.repo+"; "+everydayWork, test.flags...).OK().Omits("warning", "error")
			e.Run("git", "-C", test.start, "-C", test.repo, "log", "--oneline", "other").OK().Prints("inside")
		})
	}
}

func TestRootEverydayWork(t *testing.T) {
	e := checkout(t)
	job(e, ".", everydayWork).OK()
	job(e, ".", "echo >>.git/config").Fails().Says("Read-only")
}

func TestOtherWorktreesSurviveGC(t *testing.T) {
	e := checkout(t)
	e.Sh("git worktree add -q ../one; git worktree add -q ../two; git worktree add -q inner; echo private >../two/notes")
	const prune = "git -c gc.worktreePruneExpire=now gc -q; git worktree prune"
	job(e, ".", prune+"; ! test -e ../two/notes").OK()
	job(e, "../one", prune).OK()
	job(e, ".", prune, "--project", ".:/work", "--git", "writable").OK()
	job(e, ".", "test -e .git/worktrees/two/locked; git worktree prune", "--git", "writable", "--volume", "empty:"+e.Path("../two")).OK()
	e.Run("git", "worktree", "list").Prints("/one", "/two", "/inner").Omits("locked")

	// A sandbox that only hides the worktree lets git prune it.
	e.Run("bwrap", "--dev-bind", "/", "/", "--tmpfs", e.Path("../two"), "git", "worktree", "prune").OK()
	e.Run("git", "worktree", "list").Omits("/two")
}

func TestAThousandWorktreesSurvive(t *testing.T) {
	e := checkout(t)
	e.Sh(`git worktree add -q --detach ~/trees/0; read head <.git/worktrees/0/HEAD
		mkdir $(seq -f ~/trees/%g 1000) $(seq -f .git/worktrees/%g 1000)
		for n in $(seq 1000); do
			record=$PWD/.git/worktrees/$n; echo "gitdir: $record" >~/trees/$n/.git
			echo ~/trees/$n/.git >$record/gitdir; echo ../.. >$record/commondir; echo $head >$record/HEAD
		done`)
	job(e, ".", "git worktree prune").OK()
	job(e, "~/trees/500", "git worktree prune").OK()
	assert.Equal(t, "worktrees", e.Sh("git worktree list | wc -l"), "1002\n")
}

func TestAWorktreeAddedMeanwhileSurvives(t *testing.T) {
	e := checkout(t)
	p := e.Start(e.Command("sylph-sbx", "sh", "-c",
		"echo ready; until test -e ~/late/.git; do sleep 0.02; done; git worktree prune; ls ~/late")).Await("ready")
	e.Sh("git worktree add -q ~/late")
	p.Wait().OK().Omits("file", "~/late")
	e.Sh("git -C ~/late status")
}

func TestAWorktreeAddedWhereNoFolderCanBeMadeIsLocked(t *testing.T) {
	e := checkout(t)
	e.Sh("mkdir ~/empty ~/disk")
	p := e.Start(e.Command("sylph-sbx", "--ro", e.Path("~/empty")+":"+e.Path("~/disk"), "sh", "-c",
		"echo ready; until grep -qs sylph-sbx .git/worktrees/late/locked; do sleep 0.02; done; git worktree prune")).Await("ready")
	e.Sh("git worktree add -q ~/disk/late")
	p.Wait().OK()
	e.Sh("git -C ~/disk/late status; git worktree remove ~/disk/late")
}

func TestAJobAddsAndRemovesWorktreesInItsProject(t *testing.T) {
	e := checkout(t)
	job(e, ".", "git worktree add -q trees/task").OK()
	job(e, ".", "git worktree remove trees/task").OK().Omits("warning")
	e.Sh("! test -e trees/task; ! test -e .git/worktrees/task")

	e.Sh("git worktree add -q ../outside")
	job(e, ".", "git worktree remove --force ../outside").Fails()
	e.Sh("git -C ../outside status")
}

func TestMaintenanceEndsBeforeTheJob(t *testing.T) {
	e := checkout(t)
	e.Sh(`for n in 1 2 3; do git commit -q --allow-empty -m $n; git repack -q; done
		git config gc.autoPackLimit 1; git config gc.autoDetach true`)
	job(e, ".", "git commit -q --allow-empty -m inside").OK()
	assert.Equal(t, "packs and locks", e.Sh("find .git -name '*.pack' -o -name '*.lock' | wc -l"), "1\n")
}

func TestPlainPushNeedsNoUpstream(t *testing.T) {
	e := checkout(t)
	remote := e.Path("../remote.git")
	e.Sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git switch -qc topic")
	job(e, ".", "git push", "--rw", remote, "--git", "writable").Fails().Says("no upstream")

	e.Sbx("--rw", remote, "git", "push", "-u", "origin", "topic").OK().Says("--git writable")
	job(e, ".", "git commit -qm later --allow-empty; git push; git fetch; git switch -c copy origin/topic", "--rw", remote).OK()
	e.Run("git", "-C", remote, "log", "--oneline", "topic").Prints("later")

	e.Sh("git config push.default nothing")
	e.Sbx("git", "config", "push.default").OK().Prints("nothing")
}

func TestModes(t *testing.T) {
	e := checkout(t)
	e.Sbx("git", "remote", "add", "origin", "x").Fails().Says("--git writable")
	e.Sbx("--git", "writable", "git", "remote", "add", "origin", "x").OK()
	e.Sh("git worktree add -q ../linked")
	for _, dir := range []string{".", "../linked"} {
		job(e, dir, "git status; git log; echo two >file", "--git", "read-only").OK()
		job(e, dir, "git commit -qam two", "--git", "read-only").Fails().Says("Read-only")
	}
	e.Sbx("--git", "read-only", "git", "commit", "-qam", "two").Fails().Says("--git protected")
}

func TestAbsentPathsLeaveNoTrace(t *testing.T) {
	e := checkout(t)
	e.Sh("rm -r .git/hooks; git config core.hooksPath absent; git config include.path ../absent.inc; echo x >.env")
	const listing = "find . -printf '%p %y %s\n' | sort"
	before := e.Sh(listing)
	e.Sbx("true").OK()
	p := e.Start(e.Command("sylph-sbx", "sh", "-c", "echo ready; sleep 600")).Await("ready")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.Wait()
	harness.Eventually(t, "the job is gone", func() bool { return len(e.Processes()) == 0 })
	if after := e.Sh(listing); after != before {
		t.Errorf("the tree changed from\n%s\nto\n%s", before, after)
	}
}

func TestAPlainCheckoutTakesThreeMounts(t *testing.T) {
	e := checkout(t)
	plan := e.Sbx("--dry-run").OK().Stdout
	if got := strings.Count(plan, "/project/.git"); got != 3 {
		t.Errorf("%d mounts in .git:\n%s", got, plan)
	}
}
