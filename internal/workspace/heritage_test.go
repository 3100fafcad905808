package workspace

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/assert"
)

func TestDiffLeavesOutWhatCameFromUpstream(t *testing.T) {
	w := newWorld(t)
	w.Sh("git config receive.denyCurrentBranch ignore")
	w.cloned(w.Project, "a").agent("git switch -qc fix; echo mine >mine; git add .; git commit -qm mine")
	for _, takeIn := range []string{"git fetch -q; git rebase -q origin/main", "git pull -q --no-rebase --no-edit origin main"} {
		w.Sh("echo theirs >>theirs; git add .; git commit -qm theirs")
		w.agent(takeIn)
		if patch := w.diff(false); !strings.Contains(patch, "+mine") || strings.Contains(patch, "theirs") {
			t.Errorf("after %s:\n%s", takeIn, patch)
		}
	}
	w.agent("git push -q origin HEAD:main; git fetch -q")
	assert.Contains(t, w.diff(false), "+mine")
}

func TestCommitsCarryTheCheckoutsIdentity(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"} {
		w.Unsetenv(name)
	}
	w.Sh(`git config -f ~/work user.email a@work.example; git config --global "includeIf.gitdir:$PWD/.path" ~/work
		git config --global clone.defaultRemoteName upstream; git remote add upstream https://example.org/app`)
	w.cloned(w.Project, "a").agent(`git commit -qm own --allow-empty; touch loose; test "$(git ls-remote --get-url)" = https://example.org/app`)
	w.handsOff("agent")
	assert.Equal(t, "addresses", w.Sh("git log --format='%ae %ce' main..agent"), strings.Repeat("a@work.example a@work.example\n", 2))
	w.unsaved()
}

func TestPartialAndBorrowingCheckouts(t *testing.T) {
	w := newWorld(t)
	w.Sh(`mkdir far; echo far >far/file; echo two >file; git add .; git commit -qm two; git config uploadpack.allowFilter true
		git clone -q --filter=blob:none "file://$PWD" ../blobless; git clone -q --filter=tree:0 "file://$PWD" ../treeless
		git clone -q --filter=blob:none --sparse "file://$PWD" ../sparse; git clone -q --depth 1 "file://$PWD" ../shallow
		git clone -q --shared . ../shared; git clone -q --shared ../shared ../twice`)
	for _, name := range []string{"blobless", "treeless", "sparse", "shallow", "shared", "twice"} {
		w.cloned(w.Path("../"+name), name).agent("grep -qx two file; test ! -e .git/objects/info/alternates; echo three >file; git commit -qam three; touch new")
		assert.Contains(t, w.diff(true), "2 files changed")
		if _, err := w.handoff(w.Path("../" + name)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		w.Run("git", "-C", "../"+name, "show", "agent:file").Prints("three")
		w.unsaved()
	}
}

func TestUncommittedChangesAreMentionedAndRunNoFilter(t *testing.T) {
	w := newWorld(t)
	assert.Equal(t, "caveats of a clean checkout", w.caveats(w.Project), "")
	w.Sh(`echo '* filter=x' >.git/info/attributes; git config filter.x.clean 'touch ../ran; cat'; echo two >file`)
	assert.Contains(t, w.caveats(w.Project), "uncommitted")
	assert.Equal(t, "the filter ran", w.Exists("../ran"), false)
	w.Sh("git status")
	assert.Equal(t, "git status runs it", w.Exists("../ran"), true)
}

func TestARefusedLoginPointsToCredentials(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic realm=x")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	assert.Contains(t, strings.Join(text.Hints(w.tryClone(server.URL+"/app.git", "a")), ""), "--credential")
}
