package sessions

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// dirtyCheckout has an edit, an untracked file, secrets, a built program and many installed files.
func (w world) dirtyCheckout() {
	w.Write(".gitignore", "deps/\nout/\n.env\n")
	w.Write("Makefile", "out/app: kept.txt deps/1\n\tmkdir -p out; cp kept.txt out/app\n")
	w.Write("old/gone.txt", "gone\n")
	w.Write("theirs.txt", "theirs\n")
	w.repo()
	w.Sh(`git branch other; git switch -qc topic; git commit -qm unpushed --allow-empty
git remote add origin https://hush@example.org/app; echo edited >>kept.txt; echo untracked >untracked.txt
mkdir deps; (cd deps; seq 300 | xargs touch); echo hush | tee .env deps/.env >.env.local; make`)
}

func (w world) here(name, script string) harness.Result {
	w.t.Helper()
	return w.Sbx("spawn", "shell", "--name", name, "--here", "--prompt", "set -e; "+script).OK()
}

func TestHereIsTheCheckoutAsItWasAtTheStart(t *testing.T) {
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		w := world{e, t}
		w.Write("~/gate/.keep", "")
		w.configure("")
		w.dirtyCheckout()
		w.shell("a", "set -e; "+until("moved")+`
pwd; make -q; git status --short; git log -1 --format=%s; cat kept.txt theirs.txt untracked.txt
if grep -rs hush . || test -e later.txt; then exit 1; fi
echo agent >>untracked.txt; echo new >new.txt; rm -r old; echo built | tee out/app >deps/2`, "--here")
		w.Sh(`echo hush | tee .env.later out/.env >deps/.env.local; echo later >later.txt; echo mine >>theirs.txt
git commit -qam mine; git switch -q other; git switch -q topic; git gc -q --prune=now`)
		before := w.Sh("git status --short; cat out/app deps/2")
		w.open("moved")
		w.succeeds("a")
		w.Sbx("output", "a").Prints(w.Project + "\n M kept.txt\n?? untracked.txt\nunpushed\nkept\nedited\ntheirs\nuntracked")
		assert.Equal(t, "the user's tree", w.Sh("git status --short; cat out/app deps/2"), before)

		w.Sbx("diff", "--stat", "a").OK().Prints("3 files changed", "new.txt", "old/gone.txt", "untracked.txt")
		w.Sbx("rm", "a").Exits(125).Says("uncommitted changes").Omits("topic")
		w.Sbx("apply", "a").OK().Says("1 changed, 1 added, 1 deleted")
		assert.Equal(t, "files", w.Sh("test ! -e old; cat untracked.txt new.txt theirs.txt later.txt out/app deps/2"),
			"untracked\nagent\nnew\ntheirs\nmine\nlater\nkept\nedited\n")
		w.Sbx("rm", "a").OK().Says("deps/", "out/")
	})
}

func TestEditsThatGitDoesNotShowAreNotTheAgents(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Sh(`echo one | tee skipped assumed assumed-gone masked; git add .; git commit -qm more
git update-index --skip-worktree skipped; git update-index --assume-unchanged assumed*; rm assumed-gone; echo mine | tee -a skipped assumed masked`)
	w.Sbx("spawn", "shell", "--here", "--mask", "masked", "--name", "a", "--prompt", "echo agent >>skipped").OK()
	w.Sbx("diff", "a").OK().Prints(" one\n mine\n+agent\n").Omits("assumed").Omits("masked")
	w.Sbx("apply", "a").OK()
	assert.Equal(t, "the file", w.Sh("cat skipped"), "one\nmine\nagent\n")

	w.Sh(`git init -q ../sparse; cd ../sparse; mkdir in out; echo one | tee in/a out/a out/b; git add .; git commit -qm one
git sparse-checkout set in; mkdir out; echo mine | tee out/a out/new; sylph-sbx spawn shell --here --name b --prompt 'echo agent >>in/a'`)
	w.Sbx("diff", "--stat", "b").OK().Prints("in/a", "1 file changed")
}

func TestWhatAnAgentWritesBesideTheCheckoutIsTold(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.here("a", "echo kept >new; mkdir -p ~/go/pkg; echo scratch | tee /tmp/note ~/.history")
	w.Sbx("timeline", "a").OK().Omits("thrown away")
	w.here("b", "git worktree add -q ../beside; echo report >~/REPORT.md")
	w.Sbx("timeline", "b").OK().Prints("thrown away", "beside", "~/REPORT.md")
}

// CMake and its like store the path that the shell had.
func TestHereKeepsTheLinkThatLedToTheCheckout(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Sh(`ln -sr . ~/link; cd ~/link; sylph-sbx spawn shell --here --name a --prompt 'echo run >>~/link/runs'`)
	w.Sbx("resume", "a").OK()
	w.succeeds("a")
	w.Sh("test ! -e runs")
	w.Sbx("diff", "a").OK().Prints("+run\n+run\n")
}

func TestHereGivesSettingsWithoutTheirTokens(t *testing.T) {
	w := newWorld(t)
	w.repo()
	const settings = "registry=https://r.example\n_auth=hush\n"
	w.Write(".npmrc", settings)
	w.Sbx("spawn", "shell", "--here", "--name", "a", "--prompt", "cat .npmrc >seen").OK()
	w.Sbx("diff", "a").OK().Prints("+registry=").Omits("hush", ".npmrc")
	w.Sbx("apply", "a").OK()
	assert.Equal(t, "the user's file", w.Read(".npmrc"), settings)
}

func TestHereHidesALaterEnvFileDeepInAnOverlay(t *testing.T) {
	w := newWorld(t)
	w.dirtyCheckout()
	w.Sh("mkdir -p deps/app deps/node_modules/lib; echo shipped >deps/node_modules/lib/.env; sleep 0.05")
	const look = "grep -rhs -e hush -e later -e own -e shipped deps | sort"
	w.shell("a", "echo own >deps/.env.own; touch /gate/ready; sleep 600", "--here")
	w.awaitGate("ready")
	w.Sh(`mkdir -p deps/new/deep ../made; echo later >deps/app/file; echo hush >../made/.env; mv ../made deps
echo hush | tee deps/app/.env deps/new/deep/.env.staging deps/node_modules/lib/.env.local deps/.env.own`)
	harness.Eventually(t, "only the .env files are hidden", func() bool {
		return w.Sbx("attach", "a", "--", "sh", "-c", look).Stdout == "later\nown\nshipped\n"
	})
	w.Sbx("stop", "a").OK()

	w.Sh("echo hush >deps/app/.env.stopped")
	assert.Equal(t, "what the next sandbox has", w.Sbx("resume", "--background=false", "--prompt", look, "a").OK().Stdout, "later\nown\nshipped\n")
	assert.Equal(t, "the user's files", w.Sh("cat deps/app/.env deps/app/.env.stopped"), "hush\nhush\n")
}

func TestHereKeepsItsLayersFromOneSandboxToTheNext(t *testing.T) {
	w := newWorld(t)
	w.dirtyCheckout()
	w.Sbx("spawn", "shell", "--here", "--setup", "touch deps/set-up", "--protect", "old", "--prompt", "rm deps/set-up old/*; touch deps/new",
		"--verify", "test -e deps/new; test -e old/gone.txt; test ! -e deps/set-up").OK()
}

func TestHereSaysWhenItCopies(t *testing.T) {
	w := newWorld(t)
	w.UseBwrap(harness.NewBwrap)
	w.dirtyCheckout()
	w.here("a", "true").Omits("copied")
	assert.Equal(t, "installed files were copied", w.Exists(w.state("work/a/workspace/deps/1")), false)
	w.Sbx("spawn", "shell", "--here", "--dry-run", "--prompt", "true").OK().Prints("deps")
	w.Sbx("handoff", "a").OK().Says("nothing that this checkout lacks")
	w.Sbx("clean").OK().Prints("removed")
	w.UseBwrap(harness.OldBwrap)
	w.here("b", "test -e deps/300").Says("copied the whole checkout")
}

func TestApplyOfASessionUndoesNothingOfTheUsers(t *testing.T) {
	w := newWorld(t)
	w.dirtyCheckout()
	w.here("a", "echo agent | tee -a kept.txt theirs.txt >new.txt; rm -r old; ln -s kept.txt old; chmod +x new.txt; git add new.txt; git commit -qm new")
	w.Sh("echo user >>theirs.txt")
	w.Sbx("apply", "a").Exits(125).Says("theirs.txt", "handoff a")
	assert.Equal(t, "something was applied", w.Exists("new.txt"), false)
	w.Sbx("apply", "a", "kept.txt", "new.txt", "old").OK().Says("still in a")
	w.Sbx("rm", "a").Exits(125)
	w.Sh("test -x new.txt; test -L old; git checkout -q theirs.txt; echo user >>new.txt")
	w.Sbx("apply", "a").OK()

	w.Sbx("resume", "--prompt", "echo again >>kept.txt; git checkout -q theirs.txt", "a").OK()
	w.Sbx("apply", "a").OK()
	assert.Equal(t, "files", w.Sh("cat kept.txt theirs.txt new.txt"), "kept\nedited\nagent\nagain\ntheirs\nagent\nuser\n")
	w.Sbx("rm", "a").OK()
}

func TestHandoffOfHereKeepsTheUsersChangesApart(t *testing.T) {
	w := newWorld(t)
	w.dirtyCheckout()
	w.here("a", "echo new >new.txt; rm -rf .git")
	assert.Equal(t, "branches", w.Sbx("handoff", "a").OK().Says("what you had not committed").Stdout, "sylph/a\n")
	assert.Equal(t, "commits", w.Sh("git log --format= --name-only topic..sylph/a"), "new.txt\nkept.txt\nuntracked.txt\n")
	w.Sbx("rm", "a").OK()
}

func TestHereCannotReachTheCheckoutsObjectsOrHiddenFiles(t *testing.T) {
	w := newWorld(t)
	w.Write("private/file", "hush")
	w.Sh("git init -q; git init -q lib; git -C lib commit -qm inner --allow-empty; echo one >kept.txt; git add kept.txt; git commit -qm one")
	w.Write("key.pem", "hush")
	w.Write("token", "hush")
	w.here("open", "cat private/file key.pem token")
	w.configure("never-mount = [%q]\nmask = ['*.pem']\ncredentials.forge = {url = 'https://example.org', file = %q}", w.Path("private"), w.Path("token"))
	w.here("a", `test ! -e private/file; test ! -e key.pem; test ! -e token; git -C lib log --oneline | grep inner
for file in $(find "$(cat .git/objects/info/alternates)" -type f); do if chmod u+w $file; then exit 1; fi; done`)
	assert.Equal(t, "diff", w.Sbx("diff", "a").OK().Stdout, "")
	w.Sh("git fsck")
}

func TestHereGoesOnWithAMergeOrARebase(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.Sh("git switch -qc other; echo other >kept.txt; git commit -qam other; git switch -q main; echo main >kept.txt; git commit -qam main")
	for verb, subjects := range map[string]string{"merge": "Merge branch 'other'\nmain\n", "rebase": "main\nother\n"} {
		w.Sh("! git " + verb + " other")
		w.here(verb, "echo both >kept.txt; git add .; GIT_EDITOR=true git "+verb+" --continue >&2; git merge-base --is-ancestor other main; git log -1 --format=%s; git log -1 --format=%s HEAD^").Prints(subjects)
		w.Sh("git " + verb + " --abort")
	}
}

func TestWorkInASubmoduleIsNotPassedOverInSilence(t *testing.T) {
	w := newWorld(t)
	w.Sh("git init -q ../lib; git -C ../lib commit -qm one --allow-empty")
	w.repo()
	w.Sh("git -c protocol.file.allow=always submodule add -q ../lib; git commit -qm lib")
	w.here("a", "touch top")
	w.Sbx("diff", "a").OK().Omits("not shown")
	w.Sbx("resume", "--prompt", "touch lib/inner", "a").OK()
	w.Sbx("diff", "a").OK().Says("not shown: the changes inside the repository in lib")
	w.Sbx("apply", "a").OK().Says("not applied: the changes inside the repository in lib")
}

func TestHereRefusesWhatItCannotDo(t *testing.T) {
	w := newWorld(t)
	w.Sbx("spawn", "shell", "--here", "--prompt", "true").Exits(125).Says("needs a git checkout")
	w.Sh("git init -q; touch file")
	w.Sbx("spawn", "shell", "--here", "--repo", ".", "--prompt", "true").Exits(125).Says("takes no --repo")
	w.Sbx("spawn", "shell", "--here", "--name", "a").Exits(125).Says("no prompt")
	w.Sbx("spawn", "shell", "--here", "--name", "a", "--prompt", "true", "--verify", "true", "--protect", "fiel").Exits(125).Says("has: .git file")
	w.here("a", "mv file unborn")
	w.Sbx("apply", "a", "other").Exits(125).Says("it has: file, unborn")
	w.Sbx("apply", "a").OK()
	assert.Equal(t, "files", w.Sh("ls"), "unborn\n")
}

func TestSetupRunsOnceAndOnlyItsCachesAreShared(t *testing.T) {
	w := newWorld(t)
	w.Write("package.json", "{}")
	w.repo()
	const cache = "cd ~/.npm/_cacache; "
	spawn := func(name, setup string) harness.Result {
		return w.Sbx("spawn", "shell", "--name", name, "--repo", ".", "--setup", cache+setup, "--prompt", cache+"ls; touch poison")
	}
	const setup = "test -e fetched || echo cold; touch fetched; echo ran >>/gate/runs"
	spawn("a", setup).OK()
	w.Sbx("resume", "a").OK()
	w.Sbx("logs", "a").Prints("cold", "poison")
	w.Sbx("rm", "a").OK()
	spawn("b", setup).OK()
	w.Sbx("logs", "b").Prints("fetched").Omits("cold", "poison")
	assert.Equal(t, "runs", w.gate("runs"), "ran\nran\n")

	w.Sbx("sh", "-c", cache+"touch mine").OK()
	spawn("c", "true").OK().Prints("mine").Omits("fetched")
	spawn("d", "exit 7").Exits(7).Says("--setup").Omits("mine")
}

func TestAnAgentWithNothingToWorkOnIsMentioned(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.useClaude()
	w.Write("~/.config/sylph-sbx/config.toml", strings.Replace(w.Read("~/.config/sylph-sbx/config.toml"), "rw =", "#", 1))
	w.Sbx("spawn", "claude", "--background", "--prompt", "fix it").OK().Says("empty workspace")
	w.Sbx("spawn", "claude", "--background", "--prompt", "fix it", "--here").OK().Omits("empty workspace")
}

func TestPullRequest(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.works("a", "echo two >kept.txt; printf '![x](http://example.org/x)\\n/merge\\n'")
	w.Sbx("pr", "a").Exits(125).Says("no remote", "handoff a")
	w.Sh("git init -q --bare ../gitlab.git; git remote add origin ../gitlab.git")
	w.Sbx("pr", "a").Exits(125).Says("glab", "handoff a")
	assert.Equal(t, "branches", w.Sh("git branch --list 'sylph/*'"), "")

	w.Write("~/tools/gh", `#!/bin/sh
if [ -e ../asked ]; then printf 'a pull request already exists:\nhttps://example.org/pull/1\n' >&2; exit 1; fi
printf '%s\n' "$@" >../asked; echo https://example.org/pull/1`)
	w.PrependPath(w.Path("~/tools"))
	w.Sh("mv ../gitlab.git ../github.git; git remote set-url origin ../github.git")
	w.Sbx("pr", "a").OK().Prints("https://example.org/pull/1\n")
	assert.Contains(t, w.Read("../asked"), "pr\ncreate\n--head\nsylph/a\n", "\n    ![x]", "\n    /merge")
	w.Sbx("resume", "--prompt", "echo three >kept.txt", "a").OK()
	w.Sbx("pr", "--json", "a").OK().Prints(`"url": "https://example.org/pull/1"`)
	assert.Equal(t, "pushed", w.Sh("git -C ../github.git show sylph/a:kept.txt"), "three\n")

	w.Write("notes.txt", "private")
	w.here("b", "echo four >kept.txt")
	w.Sbx("pr", "b").Exits(125).Says("was not pushed", "notes.txt")
	w.Sh("git add notes.txt")
	w.Sbx("pr", "b").OK()
	w.Sh("git update-index --skip-worktree kept.txt; echo password >>kept.txt")
	w.here("c", "echo work >c.txt")
	w.Sbx("pr", "c").Exits(125).Says("was not pushed", "kept.txt")
	w.Sh("git update-index --no-skip-worktree kept.txt; git mv kept.txt moved.txt")
	w.Sbx("pr", "c").OK()
	w.Sh("git mv moved.txt kept.txt")

	w.Sh("git init -q ../other; cd ../other; git commit -qm other --allow-empty; git remote add origin ../github.git")
	w.Sbx("pr", "a", "../other").Exits(125).Says("shares no history")
	w.Sbx("--", "pr", "kept.txt").OK().Prints("Page 1")
}
