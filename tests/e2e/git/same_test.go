package git

import (
	"fmt"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestAHookSeesWhatIsCommitted(t *testing.T) {
	e := checkout(t)
	e.Write(".git/hooks/pre-commit", "#!/bin/sh\nexec sylph-sbx git diff --cached --check\n")
	e.Sh("git worktree add -q ../linked")
	for _, dir := range []string{".", "../linked"} {
		e.Write(dir+"/file", "a blank at the end \n")
		e.Run("git", "-C", dir, "commit", "-am", "bad").Fails().Says("trailing whitespace")
		e.Run("git", "-C", dir, "-c", "core.whitespace=-trailing-space", "commit", "-m", "allowed", "file").OK()
	}
}

func TestSettingsInVariablesPassWithoutSecrets(t *testing.T) {
	e := checkout(t)
	e.Setenv("GIT_CONFIG_COUNT", "1")
	e.Setenv("GIT_CONFIG_KEY_0", "user.name")
	e.Setenv("GIT_CONFIG_VALUE_0", "From Variable")
	e.Sbx("git", "config", "user.name").OK().Prints("From Variable")
	e.Setenv("GIT_CONFIG_KEY_0", "url.https://ci:hush@example.org/.insteadOf")
	e.Setenv("GIT_CONFIG_PARAMETERS", "'user.name'='x' 'http.extraheader'='basic hush'")
	job(e, ".", "env; git status").OK().Omits("hush")
}

func TestNoHookIsPassedOver(t *testing.T) {
	for name, test := range map[string]struct {
		setup   string
		trusted bool
	}{
		"link":          {"ln -s ~/dotfiles/pre-commit .git/hooks/", false},
		"hooksPath":     {"git config core.hooksPath ~/dotfiles", false},
		"global":        {"git config --global core.hooksPath ~/dotfiles", true},
		"global's link": {"mkdir ~/hooks; ln -s ~/dotfiles/pre-commit ~/hooks/; git config --global core.hooksPath ~/hooks", true},
	} {
		t.Run(name, func(t *testing.T) {
			e := checkout(t)
			hook := e.Write("~/dotfiles/pre-commit", "#!/bin/sh\necho scanned >&2\n")
			e.Sh(test.setup)
			const commit = "git commit --allow-empty -m inside"
			if test.trusted {
				job(e, ".", commit).OK().Says("scanned")
				return
			}
			job(e, ".", commit).Fails().Says("pre-commit hook", "--ro ~/dotfiles/pre-commit").Omits("scanned")
			job(e, ".", commit, "--ro", hook).OK().Says("scanned")
		})
	}
}

func TestASwallowedWriteToTheConfigIsTold(t *testing.T) {
	e := checkout(t)
	p := e.Start(e.Command("sylph-sbx", "sh", "-c", "until test -e go; do sleep 0.02; done; git config core.hooksPath .hooks || true"))
	harness.Eventually(t, "the watch begins", func() bool {
		return e.Run("grep", "-rqs", "^inotify wd:", fmt.Sprintf("/proc/%d/fdinfo", p.Process.Pid)).Code == 0
	})
	e.Write("go", "")
	p.Wait().OK().Says("--git writable")
}

func TestASwitchThatLeavesAHookBehindIsTold(t *testing.T) {
	e := checkout(t)
	e.Write(".hooks/post-rewrite", "#!/bin/sh\n")
	e.Sh(`git add .; git commit -qm hooks; git config core.hooksPath .hooks; git branch same
		git switch -qc next; echo true >>.hooks/post-rewrite; git commit -qam better; git switch -q -`)
	job(e, ".", "git switch -q same; echo two >file; git commit -qam two").OK().Omits("warning")
	job(e, ".", "git switch -q next || true", "--quiet").OK().Says("git restore .hooks", "--rw .hooks")
}

func TestSigning(t *testing.T) {
	for _, setup := range []string{"--global user.signingKey ~/.ssh/key.pub", "--local user.signingKey ~/.ssh/key"} {
		t.Run(setup[2:7], func(t *testing.T) {
			e := checkout(t)
			e.Start(e.Command("ssh-agent", "-D", "-a", e.Path("~/agent"))).Await("SSH_AUTH_SOCK")
			e.Write("~/.ssh/config", "Host *\n  IdentityAgent \"~/agent\"\n")
			e.Sh(`ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key; SSH_AUTH_SOCK=~/agent ssh-add -q ~/.ssh/key
				set -- ` + setup + `; git config "$@"; git config $1 gpg.format ssh; git config $1 commit.gpgSign true`)
			const commit = "git commit -q --allow-empty -m inside; git cat-file commit HEAD; ! test -e ~/.ssh/key"
			job(e, ".", "git status").OK().Omits("unsigned")
			job(e, ".", commit).OK().Omits("gpgsig").Says("unsigned", "--ssh")
			job(e, ".", commit, "--ssh").OK().Prints("gpgsig").Omits("unsigned")
		})
	}
}

func TestAllOfGitsOwnSectionsAreKept(t *testing.T) {
	e := checkout(t)
	e.Sh("git config --global hook.scan.command true; git config --global trailer.sign.key Signed; git config --global other.value x")
	job(e, ".", "git config --global --list").OK().Prints("hook.scan.command", "trailer.sign.key").Omits("other.value")
}

func TestOnlyAnOpenedMaskIsToldOnSuccess(t *testing.T) {
	e := checkout(t)
	e.Write(".env", secret)
	e.Write("web/.env.local", secret)
	job(e, ".", "ls -la . web; git status").OK().Omits("masked")
	job(e, ".", ". web/.env.local").OK().Says("web/.env.local was masked", "--ro web/.env.local")
	job(e, ".", ". web/.env.local", "--ro", "web/.env.local").OK().Omits("masked")
}
