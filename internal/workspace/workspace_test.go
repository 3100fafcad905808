package workspace

import (
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m)
}

// world has the user's checkout as its project, and an agent's clone of that.
type world struct {
	*harness.Env
	t        *testing.T
	dirs     store.Dirs
	settings config.Settings
	clone    Checkout
}

func newWorld(t *testing.T) *world {
	w := &world{Env: harness.New(t), t: t}
	w.Write("file", "one\n")
	w.Write(".gitignore", "build\n")
	w.Git()
	w.Enter()
	var err error
	if w.dirs, err = store.Open(""); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *world) tryClone(repo, name string) (err error) {
	w.clone, err = Clone(w.t.Context(), w.dirs, &w.settings, repo, w.dirs.SessionWork(name))
	return err
}

func (w *world) cloned(repo, name string) *world {
	w.t.Helper()
	if err := w.tryClone(repo, name); err != nil {
		w.t.Fatal(err)
	}
	return w
}

func (w *world) agent(script string) {
	w.Sh("cd " + text.Quote(w.clone.Path) + "\n" + script)
}

func (w *world) diff(stat bool) string {
	w.t.Helper()
	var patch strings.Builder
	if _, err := w.clone.Diff(w.t.Context(), DiffOptions{Stat: stat}, &patch); err != nil {
		w.t.Fatal(err)
	}
	return patch.String()
}

func (w *world) handoff(dir string) ([]string, error) {
	return w.clone.Handoff(w.t.Context(), Delivery{
		Dir: dir, Branch: "agent", Subject: "Add uncommitted work", Time: time.Unix(1e9, 0), Save: func(Checkout) error { return nil },
	})
}

func (w *world) caveats(repo string) string {
	return strings.Join(Caveats(w.t.Context(), w.dirs, &w.settings, repo), "\n")
}

func (w *world) handsOff(want ...string) {
	w.t.Helper()
	if got, err := w.handoff(w.Project); err != nil || !slices.Equal(got, want) {
		w.t.Fatalf("Handoff = %q, %v; want %q", got, err, want)
	}
}

func (w *world) unsaved(want ...string) {
	w.t.Helper()
	if got, err := w.clone.Survey(w.t.Context()); err != nil || !slices.Equal(got.Unsaved, want) {
		w.t.Fatalf("Unsaved = %q, %v; want %q", got.Unsaved, err, want)
	}
}

const mixedWork = `echo two >file; git commit -qam committed; echo staged >staged; git add staged
	echo three >>file; echo new >new; printf '\0\1' >binary; echo junk >build`

func TestDiffHoldsEverythingSinceTheBase(t *testing.T) {
	w := newWorld(t)
	w.cloned(w.Project, "a")
	if patch := w.diff(false); patch != "" {
		t.Errorf("a fresh clone differs:\n%s", patch)
	}
	w.agent(mixedWork)
	w.Write("../patch", w.diff(false))
	w.Sh("git apply ../patch; diff -r -x .git -x build . " + w.clone.Path + "; test ! -e build")
	if stat := w.diff(true); !strings.Contains(stat, "4 files changed") {
		t.Errorf("stat:\n%s", stat)
	}
}

func TestHandoff(t *testing.T) {
	w := newWorld(t)
	w.cloned(w.Project, "a")
	w.handsOff()
	w.unsaved()
	w.agent(`git switch -qc side; git commit -qm side --allow-empty; git switch -q main; echo s >file; git stash -q;` + mixedWork)
	w.unsaved("uncommitted changes", "commits on main", "commits on side", "commits on stash-0")
	w.handsOff("agent", "agent-side", "agent-stash-0")
	w.unsaved()
	w.Sh(`test -z "$(git status --porcelain)"; test "$(git show agent:new agent~:file)" = "$(printf 'new\ntwo')"`)

	w.agent("echo newer >new")
	w.handsOff("agent", "agent-side", "agent-stash-0")
	w.Run("git", "show", "agent:new").Prints("newer")

	w.Sh("git switch -q agent; git commit -qm mine --allow-empty; git switch -q main")
	if _, err := w.handoff(w.Project); err == nil {
		t.Error("a branch with the user's commit was overwritten")
	}
	w.Run("git", "log", "-1", "agent").Prints("mine")
	if _, err := w.handoff(w.clone.Path); err == nil {
		t.Error("the host's git ran in the clone")
	}
}

func TestHandoffIntoACheckoutThatIsBehind(t *testing.T) {
	w := newWorld(t)
	w.Sh("git clone -q . ../ahead; git -C ../ahead commit -qm ahead --allow-empty")
	w.cloned(w.Path("../ahead"), "a").agent("echo new >new")
	w.handsOff("agent")
	w.Run("git", "log", "agent").Prints("ahead", "uncommitted")
}

func TestUnsaved(t *testing.T) {
	w := newWorld(t)
	w.cloned(w.Project, "a").agent("git switch -qc topic; git commit -qm work --allow-empty; git push -q origin topic")
	w.unsaved()
	w.agent("git switch -q --detach; git commit -qm loose --allow-empty")
	w.unsaved("commits on no branch")
	w.agent("git tag -am one v1; git switch -q main")
	w.unsaved("commits on tag-v1")
	w.handsOff("agent-tag-v1")
	w.agent("git notes add -m reviewed; git update-ref refs/backup/try $(git commit-tree -m try HEAD^{tree})")
	w.unsaved("commits on ref-backup/try", "commits on ref-notes/commits")
	w.handsOff("agent-ref-backup/try", "agent-ref-notes/commits", "agent-tag-v1")
	w.agent("git init -q inner; git -C inner commit -qm inner --allow-empty; git init -q unborn")
	w.unsaved("uncommitted changes", "files that git cannot add", "the repository in inner")
}

func TestARewrittenCloneRunsNothingAndHidesNothing(t *testing.T) {
	w := newWorld(t)
	trap := w.Write("../trap", "#!/bin/sh\ntouch "+w.Path("../ran")+"\ncat\n")
	w.cloned(w.Project, "a").agent(`echo two >file; echo '* filter=x diff=x -diff' >.gitattributes
		for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv diff.external uploadpack.packObjectsHook
		do git config $key ` + trap + `; done
		for hook in post-index-change reference-transaction pre-auto-gc; do cp ` + trap + ` .git/hooks/$hook; done
		cp .git/config ../config; echo '[broken' >>.git/config`)
	if patch := w.diff(false); !strings.Contains(patch, "+two") {
		t.Errorf("patch:\n%s", patch)
	}
	w.agent("cp ../config .git/config")
	w.diff(true)
	w.unsaved("uncommitted changes")
	w.handsOff("agent")
	w.cloned(w.Project, "a")
	if w.Exists("../ran") {
		t.Fatal("the clone's code ran on the host")
	}
	w.agent("git status </dev/null")
	if !w.Exists("../ran") {
		t.Error("the host's git does not spring the trap")
	}
}

func TestReplaceRefsAndIndexFlagsHideNothing(t *testing.T) {
	w := newWorld(t)
	w.cloned(w.Project, "a").agent(`echo true >file; git commit -qam two
		git replace $(git rev-parse HEAD:file) $(echo decoy | git hash-object -w --stdin); git show | grep decoy
		touch assumed skipped sparse; git add .; git commit -qm flags; git update-index --assume-unchanged assumed
		git update-index --skip-worktree skipped sparse; echo hidden | tee assumed skipped; rm sparse`)
	patch := w.diff(false)
	if !strings.Contains(patch, "+true") || strings.Count(patch, "+hidden") != 2 || !strings.Contains(patch, "b/sparse") {
		t.Errorf("patch:\n%s", patch)
	}
}

// serve offers the repositories beside the project over HTTP.
func (w *world) serve() *httptest.Server {
	git, _ := exec.LookPath("git")
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.Root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	w.t.Cleanup(server.Close)
	return server
}

func (w *world) noticed(want string) {
	w.t.Helper()
	if got := strings.Join(w.clone.Notices, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		w.t.Errorf("the notices are %q; want %q", got, want)
	}
}

func TestSubmodules(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git() { command git -c protocol.file.allow=always "$@"; }
		git clone -q . ../inner; git clone -q . ../lib; git -C ../lib remote remove origin
		git -C ../lib submodule -q add ../inner; git -C ../lib commit -qm inner
		git submodule -q add ../lib "third party"; git submodule -q update --init --recursive; git commit -qm lib
		git remote add origin https://example.org/org/app`)
	w.cloned(w.Project, "local").agent(`test -s "third party/inner/file"; test -z "$(git status --porcelain)"
		test "$(git -C "third party" remote get-url origin)" = https://example.org/org/lib`)
	w.noticed("")
	w.unsaved()
	w.agent(`echo two >"third party/file"`)
	w.unsaved("the repository in third party")

	repo := w.serve().URL + "/project"
	w.settings.Net = config.NetHost
	w.cloned(repo, "online").agent(`test -s "third party/inner/file"`)
	w.noticed(w.caveats(repo))
	w.settings.Net = config.NetNone
	w.cloned(repo, "offline").agent(`test -s file; test ! -e "third party/file"`)
	w.noticed("not cloned: third party: ")
	if caveat := w.caveats(repo); !strings.Contains(caveat, "--net none") || w.caveats(w.Project) != "" {
		t.Errorf("the caveat is %q, and should be for a URL alone", caveat)
	}
}

func TestCloneSources(t *testing.T) {
	w := newWorld(t)
	w.Sh(`git worktree add -q ../linked; git -C ../linked commit -qm linked --allow-empty; git clone -q --bare . ../bare.git
		echo secret >file; git stash -q; git init -q ../empty
		git init -q --object-format=sha256 ../sha256; git -C ../sha256 commit -qm first --allow-empty`)
	server := w.serve()
	for name, repo := range map[string]string{
		"linked": w.Path("../linked"), "bare.git": server.URL + "/bare.git", "sha256": w.Path("../sha256"), "empty": w.Path("../empty"),
	} {
		w.cloned(repo, name).agent("echo new >new; git cat-file --batch-all-objects --batch | { ! grep secret; }")
		if want := strings.TrimSpace(w.Sh("git -C ../" + name + " rev-parse -q --verify HEAD || true")); w.clone.Base != want {
			t.Errorf("%s: base %q, want %q", name, w.clone.Base, want)
		}
		if patch := w.diff(false); !strings.Contains(patch, "+new") || strings.Count(patch, "diff --git") != 1 {
			t.Errorf("%s: patch:\n%s", name, patch)
		}
	}

	w.settings.Session.Branch = "absent"
	if err := w.tryClone(w.Project, "b"); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("an absent branch: %v", err)
	}
	w.settings.Session.Branch = "linked"
	w.cloned(w.Project, "b").agent(`test "$(git branch --show-current)" = linked; test -z "$(git status --porcelain)"; touch kept`)
	w.cloned(w.Project, "b").agent("test -e kept; mkdir -p .sylph-sbx-clone/new; mv .git .sylph-sbx-clone/new; : >file")
	w.cloned(w.Project, "b").agent("test -s file; test ! -e .sylph-sbx-clone; rm -rf .git") // as after a kill
	if err := w.tryClone(w.Project, "b"); err == nil || !strings.Contains(err.Error(), "holds files") {
		t.Errorf("a folder with files: %v", err)
	}
}

func TestALocalCloneTakesOverTheOriginWithoutItsToken(t *testing.T) {
	w := newWorld(t)
	w.settings.UseCredentials = []string{"forge"}
	w.cloned(w.Project, "alone").noticed("nowhere to push")
	w.Sh("git remote add upstream https://hush@example.org/org/repo.git")
	w.cloned(w.Project, "a").agent(`test "$(git remote get-url origin)" = https://example.org/org/repo.git`)
}

func TestAnSSHOriginGoesThroughTheGrantedCredential(t *testing.T) {
	session := config.Settings{
		Credentials: map[string]config.Credential{"forge": {URL: "https://example.org:3000/org"}}, UseCredentials: []string{"forge"},
	}
	for remote, want := range map[string]string{
		"git@example.org:org/a.git":           "https://example.org:3000/org/a.git",
		"ssh://git@example.org:222/org/a.git": "https://example.org:3000/org/a.git",
		"git@example.org:other/a.git":         "git@example.org:other/a.git",
		"git@example.com:org/a.git":           "git@example.com:org/a.git",
	} {
		session.SSH = false
		if got := reachable(remote, &session); got != want {
			t.Errorf("%s became %s, want %s", remote, got, want)
		}
		if session.SSH = true; reachable(remote, &session) != remote {
			t.Errorf("%s changed under --ssh", remote)
		}
	}
}

func TestSourceAndName(t *testing.T) {
	w := newWorld(t)
	w.Sh("mkdir sub")
	for typed, want := range map[string][2]string{
		"sub":                           {w.Project, "project"},
		"file://" + w.Project + "/":     {w.Project, "project"},
		"git@example.org:org/repo.git":  {"git@example.org:org/repo.git", "repo"},
		"example.org:repo":              {"example.org:repo", "repo"},
		"https://example.org/a/b/":      {"https://example.org/a/b/", "b"},
		"ssh://git@[::1]:22/a/b/c/.git": {"ssh://git@[::1]:22/a/b/c/.git", "c"},
	} {
		source, err := Source(typed, w.Project)
		if name, _ := Name(source); err != nil || [2]string{source, name} != want {
			t.Errorf("%s: got %q, %q, %v; want %q", typed, source, name, err, want)
		}
	}
	for _, typed := range []string{
		"", "--upload-pack=x", "ext::sh -c x", "absent", "..", "a\nb", "ftp://example.org/x",
		"https://me:hush@example.org/x", "https://hush@example.org/x", "HTTP://hush@example.org/x",
	} {
		if _, err := Source(typed, w.Project); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", typed, err)
		}
	}
}
