package sessions

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// works runs a script in a clone of the project, to its end.
func (w world) works(name, script string) harness.Result {
	w.t.Helper()
	return w.Sbx("spawn", "shell", "--name", name, "--repo", ".", "--prompt", "set -e; "+script).OK()
}

func TestIgnoredResultsAreKeptByCleanAndNamedByRemove(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "out/\nnode_modules/\ntarget/\n")
	w.repo()
	w.works("built", "mkdir -p node_modules/x out; touch node_modules/x/index.js")
	w.works("report", "mkdir out target; echo findings | tee out/report target/report")
	w.Sbx("diff", "--ignored", "report").OK().Prints("+findings")
	w.Sbx("inbox", "ack", "report").OK()
	w.Sbx("clean").OK().Says("report holds ignored files", "out/")
	w.Sbx("list").Prints("report").Omits("built")
	w.Sbx("rm", "report").OK().Says("out/, target/")
}

func TestCleanKeepsWhatTheInboxAsksToRead(t *testing.T) {
	w := newWorld(t)
	w.Sbx("spawn", "shell", "--name", "a", "--prompt", "echo why; exit 3").Exits(3)
	w.Sbx("clean").OK().Prints("kept").Says("still in the inbox")
	w.Sbx("inbox", "ack", "a").OK()
	w.Sbx("clean").OK().Prints("removed")
}

func TestWorkInLinkedWorktreesIsKeptAndHandedOff(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "node_modules/\n")
	w.repo()
	w.works("a", `git worktree add -q -b fix node_modules/fix; echo edited >>node_modules/fix/kept.txt
git worktree add -q --detach /tmp/gone; cd /tmp/gone; echo detached >new; git add .; git commit -qm new`)
	w.Sbx("diff", "a").OK().Says("not shown: worktree-fix")
	w.Sbx("rm", "a").Exits(125).Says("the worktree fix", "the worktree gone")
	w.Sbx("handoff", "a").OK()
	w.Sbx("rm", "a").OK()
	w.Run("git", "show", "sylph/a-worktree-fix:kept.txt", "sylph/a-worktree-gone:new").Prints("edited", "detached")
}

func TestWhatIsOnlyStagedIsKeptAndHandedOff(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.works("a", "echo precious | tee new >>kept.txt; git add .; rm new; git show HEAD:kept.txt >kept.txt")
	w.Sbx("rm", "a").Exits(125).Says("only staged")
	w.Sbx("handoff", "a").OK()
	w.Sbx("rm", "a").OK()
	assert.Equal(t, "the staged file", w.Sh("git show sylph/a-staged:new"), "precious\n")

	w.works("b", "echo draft >new; git add new; echo final >new")
	w.Sbx("handoff", "b").OK().Omits("staged")

	w.Sh("echo mine >new; git add new; rm new")
	w.Sbx("spawn", "shell", "--here", "--name", "idle", "--prompt", "true").OK()
	w.Sbx("rm", "idle").OK()
}

func TestAPushToTheSandboxsOwnFolderSavesNothing(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.works("a", `echo precious >new; git add .; git commit -qm new
git init -q --bare /tmp/backup; git remote add backup /tmp/backup; git push -q backup HEAD`)
	w.Sbx("rm", "a").Exits(125).Says("commits on")
	w.Sbx("handoff", "a").OK()
	w.Sbx("rm", "a").OK()
}

func TestHandoffBringsLFSContent(t *testing.T) {
	w := newWorld(t)
	w.Sh("git init -q; git lfs install; git lfs track '*.bin'; echo old >old.bin; git add .; git commit -qm lfs")
	w.works("a", "grep -x old old.bin; echo trained >model.bin; git add .; git commit -qm model; echo loose >loose.bin")
	w.Sbx("handoff", "a").OK()
	w.Sbx("rm", "a").OK()
	assert.Contains(t, w.Sh("git show sylph/a:loose.bin"), "oid sha256:")
	assert.Equal(t, "content", w.Sh("git switch -q sylph/a; cat old.bin model.bin loose.bin"), "old\ntrained\nloose\n")
}

func TestNothingLeavesASessionPastTheCheckoutsFilter(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git init -q; git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
echo '*.secret filter=crypt' >.gitattributes; echo old >old.secret; git add .; git commit -qm secrets`)
	w.works("a", `git init -q --bare /tmp/forge; echo plain >plain; git add .; git commit -qm plain; git push -q /tmp/forge HEAD
mkdir sub; echo '*.key filter=crypt' >sub/.gitattributes; echo password | tee new.secret >sub/a.key; git mv old.secret moved.secret
git add .; git commit -qm more; git commit -qm later --allow-empty; echo password >loose.secret
if git push -q /tmp/forge HEAD; then exit 1; fi`).Says("lacks your checkout's git filter crypt", "not pushed")
	for range 2 {
		w.Sbx("handoff", "a").OK().Omits("still only")
	}
	w.Run("git", "log", "-p", "sylph/a").Prints("+cnffjbeq", "later").Omits("password")
	assert.Equal(t, "files", w.Sh("git switch -q sylph/a; cat moved.secret new.secret sub/a.key loose.secret"), "old\n"+strings.Repeat("password\n", 3))
	w.Sbx("rm", "a").OK()
}

func TestRemoveTakesTheSessionsCaches(t *testing.T) {
	w := newWorld(t)
	w.Write("package.json", "{}")
	w.repo()
	w.works("a", "true")
	count := func() bool { return w.Sh("ls "+w.state("caches")) != "" }
	assert.Equal(t, "it has a cache", count(), true)
	w.Sbx("rm", "a").OK()
	assert.Equal(t, "its cache is left", count(), false)
}

func TestADamagedRecordKeepsItsFiles(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.works("a", "echo precious >new")
	w.Sbx("--cow=run", "sh", "-c", "echo precious >new").OK()
	for _, damage := range []string{"", "{}", "null", `{"name":`} {
		w.Write(w.state("sessions/a/session.json"), damage)
		w.Write(w.state("layers/run/run.json"), damage)
		w.Sbx("clean").OK().Says("work/a")
		w.Sbx("rm", "a").Exits(125).Says("work/a")
		w.Sbx("diff", "--list").OK().Says("layers/run/upper")
		w.Sbx("--cow=run", "true").Exits(125).Says("layers/run/upper")
	}
	w.Sh("rm -r " + w.state("sessions/a") + " " + w.state("layers/run/run.json"))
	w.Sbx("clean").OK().Says("the record of a is gone")
	w.Sbx("spawn", "shell", "--name", "a", "--prompt", "true").Exits(125).Says("work/a")
	w.Sbx("--cow=run", "true").Exits(125)
	assert.Equal(t, "files", w.Read(w.state("work/a/workspace/project/new"))+w.Read(w.state("layers/run/upper/new")), "precious\nprecious\n")
	w.Sbx("discard", "run").OK()
}

func TestForeignFoldersInDataDirAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.configure(`data-dir = "~/disk"`)
	for _, area := range []string{"caches", "layers", "work", "volumes", "pipelines", "scratch", "images/roots"} {
		w.Write("~/disk/"+area+"/mine/file", "precious")
	}
	list := func() string { return w.Sh("find ~/disk -path '*mine*' | sort") }
	before := list()
	w.Write("p.yaml", "name: p\nsteps:\n  - {name: s, type: shell, prompt: 'true'}\n")
	for _, line := range []string{"diff --list", "volume list", "clean --dry-run", "pipeline p.yaml", "clean --older-than 0"} {
		w.Sbx(strings.Fields(line)...).OK().Omits("mine")
	}
	for _, line := range []string{"discard mine", "volume rm mine", "--cow=mine true", "--volume mine:/m true", "spawn shell --name mine --prompt true", "rm -f mine"} {
		w.Sbx(strings.Fields(line)...).Exits(125)
	}
	assert.Equal(t, "the user's files", list(), before)
}

func TestInspectingKeepsFilesOutOfMemory(t *testing.T) {
	w := newWorld(t)
	w.repo()
	w.works("a", "seq 500000 >long")
	// The patch fills the pipe, so its objects are still there to be seen.
	objects := "find " + w.state("scratch") + " -path '*/objects/*' -size +100k"
	w.Run("sh", "-c", "sylph-sbx diff a | { read line; "+objects+"; cat >/dev/null; }").OK().Prints("/objects/")
	assert.Equal(t, "left afterwards", w.Sh(objects), "")
}
