package toolchains_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestToolsFromManagersFolders(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const nvm = "~/.nvm/versions/node/v22.1.0"
	for _, tool := range []string{"~/.cargo/bin/a", "~/go/bin/b", "~/.pyenv/shims/c", nvm + "/lib/node_modules/d/cli",
		"~/.local/share/pipx/venvs/e/bin/e", "~/.local/bin/uv", "~/.local/bin/deploy"} {
		e.Write(tool, "#!/bin/sh\necho ran "+tool[2:]+"\n")
	}
	e.Sh("cd " + nvm + " && mkdir bin && ln -s ../lib/node_modules/d/cli bin/d && ln -s ~/.local/share/pipx/venvs/e/bin/e ~/.local/bin")
	for _, dir := range []string{"~/.cargo/bin", "~/go/bin", "~/.pyenv/shims", nvm + "/bin", "~/.local/bin"} {
		e.PrependPath(dir)
	}
	for _, tool := range []string{"a", "b", "c", "d", "e", "uv"} {
		e.Sbx(tool).OK().Prints("ran ")
	}
	e.Sbx("sh", "-c", "a && b && c && d && e && uv && ! touch ~/.cargo/bin/new").OK()
	e.Sbx("deploy").Exits(127).Says("--ro")
	e.Sbx("--dry-run", "--", "true").OK().Omits("~/.cargo", "~/go", "~/.pyenv", "~/.nvm", "~/.local/bin", " cache")
}

func TestPythonVirtualEnvironments(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh(`for env in .venv ~/envs/x; do python3 -m venv --without-pip $env &&
		echo "print('from', '$env')" > $(echo $env/lib/python*/site-packages)/mine.py; done`)
	e.Sbx(".venv/bin/python", "-c", "import mine").OK().Prints("from .venv")
	e.PrependPath("~/envs/x/bin")
	e.Sbx("python3", "-c", "import mine").OK().Prints("envs/x")
}

func TestGitSettingsBehindLinks(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(_ *testing.T, e *harness.Env) {
		e.Write("~/dotfiles/gitconfig", "[include]\npath = .gitconfig.local\n[includeIf \"gitdir:"+e.Project+"/\"]\npath = ~/.config/git/work\n"+
			"[includeIf \"gitdir:/elsewhere/\"]\npath = ~/.config/git/other\n[commit]\ngpgSign\n[github]\nuser = "+token+"\n")
		e.Write("~/.gitconfig.local", "[user]\nname = Local Name\n[core]\nexcludesFile = ~/.ignored\n")
		e.Write("~/dotfiles/config/git/work", "[user]\nemail = work@example.org\n[http]\nextraHeader = Authorization: "+token+"\n")
		e.Write("~/dotfiles/config/git/other", "[user]\nemail = other@example.org\n")
		e.Write("~/.ignored", "*.private\n")
		e.Sh("ln -sf dotfiles/gitconfig ~/.gitconfig && ln -s dotfiles/config ~/.config && git init -q && touch a b.private")
		e.Run("git", "config", "--list").Prints(token)

		e.Sbx("sh", "-c", "git add -A && git commit -qm one && git show --stat && git config --list && grep -rs made-up ~ || true").
			OK().Prints("Local Name <work@example.org>", "1 file changed").Omits(token)
	})
}

func TestSettingsCanBeSavedByRename(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	before := e.Read("~/.gitconfig")
	e.Sbx("sh", "-c", "git config --global user.name Other && git config user.name").OK().Prints("Other")
	if after := e.Read("~/.gitconfig"); after != before {
		t.Errorf("the host's file became %q", after)
	}
}

func TestProjectOfDotfiles(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh(`mv ~/.gitconfig gitconfig && ln -s "$PWD/gitconfig" ~/.gitconfig`)
	e.Write("~/.notes", "[user]\nname = "+token+"\n")
	e.Sbx("git", "config", "user.name").OK().Prints("Test")

	// What a job writes there brings nothing in on the next run.
	e.Sbx("sh", "-c", `printf '[include]\npath = ~/.notes\n' >> gitconfig`).OK()
	e.Run("git", "config", "user.name").Prints(token)
	e.Sbx("git", "config", "user.name").OK().Prints("Test")
	e.Sbx("sh", "-c", "ln -sf ~/.notes gitconfig").OK()
	e.Sbx("git", "config", "user.name").Omits(token)
}

func TestMaskedSettingsAndCachesStayOut(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(_ *testing.T, e *harness.Env) {
		e.Write("go.sum", "example.org/m v1.0.0/go.mod h1:x\n")
		file := e.Write("~/go/pkg/mod/cache/download/example.org/m/@v/v1.0.0.mod", "module private\n")
		e.Write("go.mod", "module app\n")
		show := []string{"sh", "-c", "cat ~/.gitconfig " + file}
		offline(e, show...).OK().Prints("module private", "Test")
		e.Config(`never-mount = ["~/go", "~/.gitconfig"]`)
		offline(e, show...).Exits(1).Omits("module private", "Test")
	})
}

func TestAMountBelowTheHostsCache(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.UseBwrap(harness.NewBwrap)
	e.Write("go.mod", "module app\n")
	e.Write("~/go/pkg/mod/a disk/keep", "")
	e.Sbx("--dry-run", "--", "true").OK().Prints("layered    ~/go/pkg/mod", "writable   ~/.cache/go-build")
	e.Run("unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", `mount -t tmpfs none ~/go/pkg/mod/"a disk" &&
		exec setpriv --ambient-caps=-all --inh-caps=-all sh -c 'sylph-sbx touch ~/go/pkg/mod/new && sylph-sbx ls ~/go/pkg/mod'`).
		OK().Prints("new")
}
