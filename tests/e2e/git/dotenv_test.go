package git

import (
	"fmt"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const secret = "TOKEN=hush\n"

func TestOnlyUntrackedEnvFilesAreMasked(t *testing.T) {
	e := checkout(t)
	e.Write(".env.example", "TOKEN=example\n")
	e.Write(".gitignore", ".env\n.env.local\n")
	e.Sh("git add .; git commit -qm example")
	e.Write(".env", secret)
	e.Write("api/.env.local", secret)
	job(e, ".", "cat .env api/.env.local .env.example; test -f .env; git add -A; git diff --cached --exit-code").
		OK().Prints("example").Omits("hush", "staged")
	job(e, ".", "cat .env", "--ro", ".env").OK().Prints("hush")
}

func TestATrackedEnvFileIsMaskedIfGitPassesOverItsEdits(t *testing.T) {
	for _, flag := range []string{"skip-worktree", "assume-unchanged"} {
		t.Run(flag, func(t *testing.T) {
			e := checkout(t)
			e.Sh("echo TOKEN=example >.env; git add .env; git commit -qm example; git update-index --" + flag + " .env")
			job(e, ".", "cat .env").OK().Prints("example")
			e.Write(".env", secret)
			job(e, ".", "cat .env; git diff --exit-code && git update-index --no-"+flag+" .env").OK().Omits("hush")
			job(e, ".", "cat .env").OK().Omits("hush")
			e.Sh("git add .env")
			job(e, ".", "cat .env").OK().Prints("hush")
		})
	}
}

func TestEnvFilesAreMaskedWithoutGit(t *testing.T) {
	e := checkout(t)
	e.Write("../plain/config/keys", secret)
	e.Sh("ln -s config/keys ../plain/.env")
	job(e, "../plain", "cat .env config/keys; rm .env").OK().Omits("hush")
	job(e, "../plain", "cat config/keys").OK().Omits("hush")
}

func TestAFailureNamesTheMaskedFile(t *testing.T) {
	e := checkout(t)
	e.Sbx("false").Fails().Omits("masked")
	e.Write(".env", secret)
	e.Sbx("grep", "TOKEN", ".env").Fails().Says(".env was masked", "--ro .env")
	e.Sbx("--ro", ".env", "false").Fails().Omits("masked")
}

func TestAJobCannotUnmaskForTheNext(t *testing.T) {
	e := checkout(t)
	e.Write("api/.env", secret)
	job(e, ".", "mv api moved").Fails().Says("busy")
	job(e, ".", "git add -f api/.env; git commit -qm env").OK()
	job(e, ".", "cat api/.env; git init -q api; git -C api add .env").OK().Omits("hush")
	job(e, "api", "cat .env").OK().Omits("hush")

	job(e, ".", "chmod 0 api").OK()
	job(e, ".", "chmod 755 api; cat api/.env").Exits(125).Says("chmod u+rX")
	e.Sh("chmod 755 api")

	// Only the memory of the mask hid it.
	e.Sh("rm ~/.local/state/sylph-sbx/masked")
	job(e, ".", "cat api/.env").OK().Prints("hush")
}

func TestStagingOnTheHostUnmasks(t *testing.T) {
	e := checkout(t)
	e.Write(".env.example", "TOKEN=example\n")
	e.Sbx("cat", ".env.example").OK().Omits("TOKEN")
	e.Sh("git add .env.example")
	e.Sbx("cat", ".env.example").OK().Prints("example")
	e.Write(".env.example", "TOKEN=edited\n")
	e.Sbx("cat", ".env.example").OK().Prints("edited")
}

func TestEnvFilesAreMaskedAtAnyDepth(t *testing.T) {
	e := checkout(t)
	e.Write("apps/web/.env", secret)
	e.Write("deploy/eu/prod/.env.local", secret)
	const read = "cat apps/web/.env deploy/eu/prod/.env.local"
	job(e, ".", read).OK().Omits("hush")
	job(e, ".", read, "--ro", "apps/web/.env").OK().Prints("hush")
}

func TestTheKinOfEnvFilesAreMasked(t *testing.T) {
	e := harness.New(t)
	e.Git()
	const names = "prod.env deploy/secrets.env .dev.vars .netrc '#.env#' build.env"
	e.Sh("mkdir deploy; for name in " + names + "; do echo $name >$name; done")
	e.Sbx("sh", "-c", "cat "+names).OK().Prints("build.env")
}

func TestAProjectsSettingsComeWithoutTheirTokens(t *testing.T) {
	e := checkout(t)
	e.Write(".npmrc", "registry=https://r.example\n//r.example/:_authToken=hush-hush\n")
	e.Write("web/.npmrc", "fund=false\n")
	e.Sh("mkdir linked; ln -s " + e.Write("~/private", "mine=1\n_auth=hush-hush\n") + " linked/.npmrc")
	job(e, ".", "echo audit=false >>web/.npmrc; git add -A; cat .npmrc linked/.npmrc").Fails().
		Prints("registry=https://r.example").Omits("hush", "mine").Says("--ro .npmrc")
	assert.Equal(t, "what the job staged", e.Sh("git ls-files"), "file\nlinked/.npmrc\nweb/.npmrc\n")
	job(e, ".", "git add -f .npmrc").OK().Says("without its tokens", "git rm --cached .npmrc")
	job(e, ".", "cat .npmrc").OK().Omits("hush")
	job(e, ".", "cat .npmrc", "--ro", ".npmrc").OK().Prints("hush")

	e.Write(".npmrc", "registry=https://r.example\n")
	job(e, ".", "echo fund=false >>.npmrc").OK()
}

func TestLinkedSettingsLeakNothing(t *testing.T) {
	e := checkout(t)
	e.Write("config/npm", "_auth=hush-hush\n")
	e.Write("api/.env", "PLAIN=hush\n")
	e.Write("web/.env", "PLAIN=hush\nTOKEN=other\n")
	job(e, ".", "cat config/npm; for app in api web; do ln -s .env $app/.npmrc; done").OK().Prints("hush")
	e.Sh("ln -s config/npm .npmrc")
	job(e, ".", "cat .npmrc config/npm api/.env web/.env").OK().Omits("hush").Says("were masked")
}

func TestNoNumberOfEnvFilesUnmasksOne(t *testing.T) {
	e := checkout(t)
	const more = "for n in $(seq %d); do mkdir -p packages/$n; echo TOKEN=hush >packages/$n/.env; done"
	e.Sh(fmt.Sprintf(more, 210))
	job(e, ".", "cat packages/*/.env").OK().Omits("hush")
	e.Sh(fmt.Sprintf(more, 500))
	job(e, ".", "cat packages/*/.env").Exits(125).Says("mask a folder").Omits("hush")
	job(e, ".", "true", "--mask", "packages").OK()
}

func TestGitLeavesAMaskedFileAlone(t *testing.T) {
	for name, setup := range map[string]string{"usual": "", "no exclude file": "rm -r .git/info"} {
		t.Run(name, func(t *testing.T) {
			e := checkout(t)
			e.Sh(setup)
			e.Write("a [b]/.env", secret)
			e.Write("notes", "new\n")
			job(e, ".", "git stash -qu; git stash pop -q; git add -A; git commit -qm all; git clean -f").OK()
			e.Run("git", "ls-files").Prints("notes").Omits(".env")
			e.Sh("git reset -q --hard; echo more >>.git/info/exclude")
			e.Run("git", "status", "--short", "-uall").Prints(".env")
			assert.Equal(t, "the file", e.Read("a [b]/.env"), secret)
			job(e, ".", "git add -f a*/.env", "--quiet").OK().Says("staged empty", "git rm --cached")
		})
	}
}

func TestASplitIndexUnmasksNothing(t *testing.T) {
	e := checkout(t)
	e.Write(".env", secret)
	e.Sh("seq 30 | xargs touch; git add .; git update-index --split-index")
	job(e, ".", "cat .env").OK().Prints("hush")
	e.Sh("git rm -q --cached .env")
	job(e, ".", "cat .env").OK().Omits("hush")
}

func TestTokensInGitConfigStayOut(t *testing.T) {
	e := checkout(t)
	e.Sh(`git clone -q . ../lib; git submodule -q add ../lib lib; git init -q deep/er/clone
		git remote add origin https://ci:hush@example.org/app.git; git config include.path more
		git config -f .git/more http.extraHeader 'AUTHORIZATION: basic hush'
		echo https://ci:hush@example.org >.git/logins; git config credential.helper 'store --file=.git/logins'
		for repo in lib deep/er/clone; do git -C $repo config url.https://x:hush@example.org/.insteadOf x; done`)
	const read = "git remote -v; grep -r hush . || true"
	for _, flags := range [][]string{nil, {"--git", "read-only"}, {"--blacklist"}, {"--cow"}, {"--rw", "."}} {
		job(e, ".", read, flags...).OK().Prints("https://example.org/app.git").Omits("hush")
	}
	job(e, ".", "git commit -qam lib; git config user.name x").Fails().Says("--ro .git/config")
	job(e, ".", "echo >>.git/config").Fails().Says("Read-only")
	job(e, ".", read, "--ro", ".git/config").OK().Prints("ci:hush")
	job(e, ".", read, "--git", "writable").OK().Prints("basic hush", "x:hush").Says("holds a token")
}

func TestATokenInAReflogStaysOut(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("file", "one\n")
	e.Git()
	e.Sh(`git clone -q . ../upstream; git -C ../upstream commit -q --allow-empty -m theirs
		git -c "url.$PWD/../upstream.insteadOf=https://ci:hush@example.org/a" pull -q https://ci:hush@example.org/a HEAD
		test "$(grep -rl hush .git/logs | wc -l)" = 2`)
	for _, flags := range [][]string{{}, {"--rw", "."}, {"--git", "read-only"}, {"--cow"}} {
		e.Sbx(append(flags, "sh", "-c", "git reflog --all; grep -r hush .git")...).Prints("https://example.org/a").Omits("hush")
	}
	e.Sbx("--cow", "git", "commit", "--allow-empty", "-m", "apart").OK()
	e.Sbx("sh", "-c", "git commit -q --allow-empty -m inside && git gc -q").OK()
	e.Run("git", "reflog").OK().Prints("commit: inside", "ci:hush@").Omits("apart")
}
