package git

import (
	"os"
	"testing"
)

func TestGuards(t *testing.T) {
	const submodule = "git clone -q . ../lib; git submodule -q add ../lib deps/lib"
	for name, test := range map[string]struct{ setup, start, change string }{
		"config":             {"", ".", "git config core.fsmonitor x"},
		"hook":               {"", ".", "echo x >.git/hooks/pre-commit"},
		"moving .git":        {"", ".", "mv .git x"},
		"moving hooks":       {"", ".", "mv .git/hooks .git/x"},
		"without HEAD":       {"rm .git/HEAD", ".", "echo >>.git/config"},
		"hooksPath":          {"mkdir -p ci/hooks; git config core.hooksPath ci/hooks", ".", "touch ci/hooks/pre-push"},
		"moving hooksPath":   {"mkdir -p ci/hooks; git config core.hooksPath ci/hooks", ".", "mv ci x"},
		"global hooksPath":   {"mkdir hooks; git config --global core.hooksPath hooks", ".", "touch hooks/pre-push"},
		"linked hook":        {"touch check; ln -s ../../check .git/hooks/pre-push", ".", "echo x >check"},
		"include":            {"touch shared; git config include.path ../shared", ".", "echo >>shared"},
		"dotfiles":           {"mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig", ".", "echo >>gitconfig"},
		"submodule config":   {submodule, ".", "git -C deps/lib config core.fsmonitor x"},
		"submodule hook":     {submodule, "deps/lib", "touch $(git rev-parse --git-path hooks)/pre-push"},
		"submodule pointer":  {submodule, ".", "echo gitdir: x >deps/lib/.git"},
		"moving a submodule": {submodule, ".", "mv deps x"},
		"nested repository":  {"git init -q nested", ".", "git -C nested config core.fsmonitor x"},
		"worktree pointer":   {"git worktree add -q ../w", "../w", "echo gitdir: x >.git"},
		"worktree commondir": {"git worktree add -q ../w", "../w", "echo x >$(git rev-parse --git-dir)/commondir"},
		"worktree gitdir":    {"git worktree add -q ../w", "../w", "echo x >$(git rev-parse --git-dir)/gitdir"},
		"worktree config":    {"git worktree add -q ../w", "../w", "git config core.fsmonitor x"},
		"sibling commondir":  {"git worktree add -q ../w", ".", "echo x >.git/worktrees/w/commondir"},
	} {
		t.Run(name, func(t *testing.T) {
			e := checkout(t)
			e.Sh(test.setup)
			job(e, test.start, "if ("+test.change+"); then exit 1; fi").OK()
			job(e, test.start, test.change, "--git", "writable").OK()
		})
	}
}

func TestOnlyANarrowBindOpensHooks(t *testing.T) {
	e := checkout(t)
	job(e, ".", "touch .git/hooks/pre-push", "--rw", ".").Fails().Says("Read-only")
	job(e, ".", "touch .git/hooks/pre-push", "--rw", ".git/hooks").OK().Says(".git/hooks/pre-push is a new or changed hook")
}

func TestAForgedPointerBindsNothing(t *testing.T) {
	e := checkout(t)
	e.Sh("git worktree add -q ../linked; mkdir ../plain")
	for _, target := range []string{e.Path(".git"), e.Path(".git/worktrees/linked"), e.Home} {
		job(e, "../plain", "echo gitdir: "+target+" >.git").OK()
		job(e, "../plain", "true").Exits(125).Says("plain/.git", "does not name this checkout")
		e.Sh("rm ../plain/.git")
	}
	job(e, "../plain", "git init -q; echo "+e.Path(".git")+" >.git/commondir").OK()
	job(e, "../plain", "true").Exits(125).Says("plain/.git/commondir")
}

func TestTheHintForAnUncheckedPointerWorks(t *testing.T) {
	e := checkout(t)
	e.Sh("git worktree add -q ../linked; mv ../linked ../moved; git init -q --separate-git-dir ../apart.git ../apart")
	job(e, "../moved", "git status").Exits(125).Says("git worktree repair")
	job(e, "../apart", "git status").Exits(125).Says("git config core.worktree")
	job(e, "../apart", "git status", "--rw", "../apart.git").OK()
	e.Sh(`git -C ../moved worktree repair 2>&1; cd ../apart; git config core.worktree "$PWD"`)
	job(e, "../moved", "git status").OK()
	job(e, "../apart", "git status").OK()
}

func TestWhatNoMountStopsIsAnnounced(t *testing.T) {
	const monitor = " config core.fsmonitor 'touch $HOME/ran; false'"
	for name, test := range map[string]struct{ change, named string }{
		"commondir":         {"cp -r .git x; echo ../x >.git/commondir; git" + monitor, ".git/commondir"},
		"nested repository": {"git clone -q . sub; git add sub; git -C sub" + monitor, "sub/.git/config"},
		"deep repository":   {"git clone -q . a/b/c; git add a; git -C a/b/c" + monitor, "a/b/c"},
	} {
		t.Run(name, func(t *testing.T) {
			e := checkout(t)
			job(e, ".", test.change, "--quiet").OK().Says("warning: " + e.Path(test.named))
			e.Sh("git status")
			if !e.Exists("~/ran") {
				t.Error("the host's git ran nothing, so there was nothing to warn of")
			}
		})
	}
}

func TestAClosedOrBrokenGitFolderIsRefused(t *testing.T) {
	e := checkout(t)
	e.Sbx("chmod", "0", ".git").OK().Says("cannot be checked")
	e.Sbx("true").Exits(125).Says("permission denied", "chmod u+rX "+e.Path(".git"))
	if err := os.Chmod(e.Path(".git"), 0o755); err != nil {
		t.Fatal(err)
	}
	e.Write(".git/config", "[core]\n[oops\n")
	e.Sbx("true").Exits(125).Says(".git/config:2", "--git writable")
	e.Sbx("--git", "writable", "true").OK()
}
