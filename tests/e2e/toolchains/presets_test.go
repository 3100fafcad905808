package toolchains_test

import (
	"strings"
	"testing"

	"sylph-sbx/tests/everyday"
	"sylph-sbx/tests/harness"
)

func silent(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	if everyday.WithoutMachineNotice(result.OK().Stderr) != "" {
		t.Errorf("want no line\n%s", result)
	}
	return result
}

// A script stands in for each tool; make transparent runs the real ones.
func TestEachPresetHasItsCacheAndPrintsNoLine(t *testing.T) {
	t.Parallel()
	for marker, cache := range map[string]string{
		"Cargo.toml": ".cargo/registry", "go.mod": "go/pkg/mod", "package.json": ".npm/_cacache", "pnpm-lock.yaml": ".local/share/pnpm/store",
		"yarn.lock": ".yarn/berry", "bun.lock": ".bun/install/cache", "deno.json": ".cache/deno/remote", "setup.py": ".cache/pip",
		"uv.lock": ".cache/uv", "poetry.lock": ".cache/pypoetry", "pom.xml": ".m2/repository", "build.gradle": ".gradle/caches",
		"Gemfile": ".local/share/gem/ruby", "composer.json": ".cache/composer", "app.csproj": ".nuget/packages",
		"playwright.config.ts": ".cache/ms-playwright", "ccache": ".cache/ccache", "own.project": ".own/cache",
	} {
		t.Run(marker, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.UseBwrap(harness.NewBwrap)
			e.Config("[presets.own]\nmarkers = 'own.project'\ncaches = '~/.own/cache'")
			e.Write(marker, "")
			script := "cd ~/" + cache + " && touch $1 && ls"
			silent(t, e.Sbx("sh", "-c", script, marker, "first"))
			e.Write("~/"+cache+"/hosts", "")
			silent(t, e.Sbx("sh", "-c", script, marker, "second")).Prints("first\nhosts\nsecond\n")
			if got := e.Sh("ls ~/" + cache); got != "hosts\n" {
				t.Errorf("the host's cache has %q", got)
			}
		})
	}
}

func TestAPresetOfTheUsers(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/zig/zig", "#!/bin/sh\ncat ~/.zigrc; echo $ZIG_MODE\n")
	e.Write("~/.zigrc", "mirror = here\ntoken = "+token+"\n")
	e.Setenv("ZIG_MODE", "fast")
	e.PrependPath("~/zig")
	e.Sbx("zig").Exits(127)
	e.Config("[presets.zig]\ncommands = 'zig'\npass = 'ZIG_*'\nread-only = '~/zig'\nsettings = '~/.zigrc'")
	silent(t, e.Sbx("zig")).Prints("mirror = here\nfast\n").Omits(token)
}

func TestJobsAtOnceShareTheirDownloads(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		e.Write("Cargo.toml", "")
		e.Write("~/.cargo/registry/hosts", "")
		server := e.Start(e.Command("sylph-sbx", "sh", "-c", "touch ~/.cargo/registry/first; echo up; until test -e stop; do sleep 0.02; done")).Await("up")
		silent(t, e.Sbx("sh", "-c", "cd ~/.cargo/registry; touch second; ls")).Prints("first")
		e.Write("stop", "")
		server.Wait().OK()
		e.Sbx("sh", "-c", "ls ~/.cargo/registry").OK().Prints("first", "second")
	})
}

func TestVariablesLeftOutAreNamedOnce(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("GOARM", "5")
	e.Setenv("SSH_TTY", "/dev/pts/9")
	silent(t, e.Sbx("printenv", "GOARM")).Prints("5")

	e.Setenv("DATABASE_URL", token)
	e.Setenv("http_proxy", "http://me:"+token+"@proxy.example")
	const line = "left out of the job: DATABASE_URL, the secret in http_proxy; to pass one, add --env NAME"
	silent(t, e.Sbx("--quiet", "true"))
	e.Sbx("--dry-run", "true").OK().Omits(token)
	e.Sbx("env").OK().Says(line).Prints("http_proxy=http://proxy.example").Omits(token)
	silent(t, e.Sbx("true"))
	e.Setenv("DATABASE_URL", "other")
	e.Sbx("true").OK().Says("job: DATABASE_URL;")
	e.Setenv("DATABASE_URL", "third")
	silent(t, e.Sbx("--env", "DATABASE_*", "--env", "http_proxy", "env")).Prints("third", token)
	e.Sbx("true").OK().Says(line)

	e.Write("~/src/module.py", "")
	e.Setenv("PYTHONPATH", e.Path("~/src"))
	silent(t, e.Sbx("--ro", e.Path("~/src"), "python3", "-c", "import module"))
	e.Sbx("python3", "-c", "import module").Fails().Says("PYTHONPATH names ~/src", "--ro ~/src")
}

func TestTheShellsToolRunsOrALineSaysSo(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/sdk/lib/version", "from the sdk\n")
	e.Write("~/sdk/etc/login", token)
	e.Write("~/sdk/bin/tar", "#!/bin/sh\ncat ~/sdk/lib/version ~/sdk/etc/login 2>/dev/null; true\n")
	e.Write("~/bin/sort", "#!/bin/sh\necho my sort\n")
	e.Write("~/bin/generate", "#!/bin/sh\n")
	e.Sh("cp /bin/echo ~/bin/compiled")
	e.PrependPath("~/sdk/bin")
	e.PrependPath("~/bin")

	silent(t, e.Sbx("sort")).Prints("my sort")
	e.Sbx("sh", "-c", "tar").OK().Prints("from the sdk").Omits(token).Says("another sort than your shell", "--ro ~/bin/sort")
	e.Sbx("find", ".", "-maxdepth", "0", "-exec", "sort", ";").OK().Prints("my sort")
	e.Sbx("fakeroot", "sort").OK().Prints("my sort")
	e.Write("Makefile", "a:\n\t@compiled runs\nb:\n\t@generate\n")
	silent(t, e.Sbx("make", "a")).Prints("runs")
	e.Sbx("make", "b").Fails().Says("--ro ~/bin/generate")
}

func TestAVirtualEnvironmentLetsInOnlyAPython(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/base/bin/python3", "#!/bin/sh\necho pinned\n")
	e.Sh("mkdir -p .venv/bin && ln -s ~/base/bin/python3 .venv/bin && echo home = ~/base/bin >.venv/pyvenv.cfg")
	e.PrependPath(".venv/bin")
	e.Sbx("python3", "-V").Omits("pinned").Says("--ro ~/base")
	e.Write("~/base/lib/python3.13/os.py", "")
	silent(t, e.Sbx("python3", "-V")).Prints("pinned")
}

func TestFilesThatToolsFindByThemselves(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	files := []string{e.Write("../.tool-versions", "nodejs 22\n"), e.Write("../go.work", "go 1.21\n"), e.Write("~/.terminfo/o/own", "described\n")}
	e.Setenv("TERM", "own")
	silent(t, e.Sbx("sh", "-c", "cat "+strings.Join(files, " "))).Prints("nodejs 22\ngo 1.21\ndescribed\n")
}

func TestEverydayCommands(t *testing.T) {
	t.Parallel()
	for _, name := range everyday.Quick {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if commands, differences := everyday.Compare(t, name, ""); commands == 0 || len(differences) > 0 {
				t.Errorf("of %d commands, these differ:\n%s", commands, strings.Join(differences, "\n"))
			}
		})
	}
}

func TestAnInstallationsOwnSettingsAreFiltered(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const maven, node = "~/.sdkman/candidates/maven/", "~/.nvm/versions/node/v22/"
	e.Write(maven+"3.9/bin/m2.conf", "")
	e.Write(maven+"3.9/conf/settings.xml", "<settings><offline>true</offline><servers><server>"+token+"</server></servers></settings>")
	e.Write(node+"bin/node", "#!/bin/sh\ncat "+maven+"current/conf/settings.xml "+node+"etc/npmrc\n")
	e.Write(node+"etc/npmrc", "ignore-scripts=true\n_auth="+token)
	e.Sh("ln -s 3.9 " + maven + "current && mkdir -p " + node + "lib/node_modules")
	e.PrependPath(maven + "current/bin")
	e.PrependPath(node + "bin")
	silent(t, e.Sbx("node")).Prints("<offline>true", "ignore-scripts=true").Omits(token)
}

func TestAShimLeadsToItsTool(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/elsewhere/manager", "#!/bin/sh\necho managed\n")
	e.Sh("mkdir -p ~/.asdf/shims && ln -s ~/elsewhere/manager ~/.asdf/shims/node")
	e.PrependPath("~/.asdf/shims")
	silent(t, e.Sbx("sh", "-c", "node --version")).Prints("managed")
}
