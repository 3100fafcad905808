package images_test

import (
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestCopyAndVariables(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh(`mkdir -p ../base/usr/bin src/sub src/skip empty && ln -s /usr/bin ../base/bin && ln -s "$HOME" ../base/away &&
		tar -C ../base -cf - . | sylph-sbx image import base - &&
		touch a.txt b.txt secret.txt never.txt src/sub/c src/skip/d src/skip/kept 'odd name' && ln -s ~/.gitconfig src/link`)
	e.Config("never-mount = [%q]", e.Path("never.txt"))
	e.Write(".dockerignore", "secret.txt\r\nsrc/skip\r\n!src/skip/kept\r\n")
	const file = `ARG TOP=/app
from base AS only
ARG TOP
ENV A=1 B="two words"
ENV A=2 C=$A D=${UNSET:-d}
WORKDIR $TOP
WORKDIR sub
COPY *.txt ./
COPY src ../tree
COPY --chmod=700 a.txt /bin
COPY ["odd name", "/renamed"]
LABEL a=b
COPY empty /made
`
	e.Write("Dockerfile", file)
	build := []string{"image", "build", "-t", "out", "."}
	first := e.Sbx(build...).OK().Says("Dockerfile:12: LABEL has no effect")
	built := images(e)["out"]
	want := "app/sub/a.txt app/sub/b.txt app/tree/link app/tree/skip/kept app/tree/sub/c renamed usr/bin/a.txt"
	if got := strings.Fields(e.Sh("cd " + built.Root + " && find app usr renamed ! -type d | sort")); strings.Join(got, " ") != want {
		t.Errorf("the image has %q", got)
	}
	e.Sh("cd " + built.Root + " && test -L app/tree/link && test -x usr/bin/a.txt && test -d made")
	if want := []string{"B=two words", "A=2", "C=1", "D=d"}; !slices.Equal(built.Env[1:], want) {
		t.Errorf("the image's environment is %q", built.Env)
	}

	e.Write("Dockerfile", "\ufeff# saved elsewhere\r\n\r\n"+strings.ReplaceAll(file, "\n", " \r\n"))
	e.Write("secret.txt", "changed, and ignored")
	e.Sbx(build...).OK().Prints(first.Stdout).Says("nothing has changed")
	e.Sbx(append(build, "--no-cache")...).OK().Says("[1/7]").Omits("cached")
	e.Sbx(append(build, "--build-arg", "TOP=/b", "--build-arg", "TOPP=x")...).OK().Omits(first.Stdout).Says(`did you mean "TOP"`)
	e.Write("b.txt", "changed")
	e.Sbx(build...).OK().Omits(first.Stdout)

	for instruction, refusal := range map[string]string{
		"COPY a.txt":                 "Dockerfile:2: COPY requires at least two arguments",
		"COPY ../base /":             "outside the build's folder",
		"COPY secret.txt /":          ".dockerignore",
		"COPY src/link /":            "escapes",
		"COPY a.txt /away/":          "link to nothing",
		"COPY a.txt /f\nCOPY src /f": "not a directory",
		"RUN true":                   "/bin/sh",
	} {
		e.Write("Dockerfile", "FROM base\n"+instruction+"\n")
		e.Sbx(build...).Exits(125).Says(refusal)
	}
	if e.Exists("~/a.txt") {
		t.Error("COPY wrote through a link of the image")
	}
	holds(t, e, 2, 2)
}

func TestCopyLeavesOutWhatNoJobMaySee(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh("mkdir certs; touch kept token key a.pem certs/b.pem")
	e.Write("Dockerfile", "FROM scratch\nCOPY . /app\n")
	copied := func() string {
		e.Sbx("image", "build", "-t", "out", ".").OK()
		return strings.Join(strings.Fields(e.Sh("cd "+images(e)["out"].Root+"/app && find * -type f | LC_ALL=C sort")), " ")
	}
	assert.Equal(t, "with no config", copied(), "Dockerfile a.pem certs/b.pem kept key token")
	e.Config(`never-mount = ["*.pem", %q]
credentials.forge = {url = "https://example.org", file = %q}
agents.claude.credential-file = %q`, e.Path("certs/*.pem"), e.Path("token"), e.Path("key"))
	assert.Equal(t, "with the config", copied(), "Dockerfile kept")
}

func TestFailedReuseIsNoSuccess(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	e.Sbx("image", "build", "-t", "one", ".").OK()
	const names = " ~/.local/state/sylph-sbx/images/names"
	e.Sh("chmod u-w" + names)
	refused := e.Sbx("image", "build", "-t", "two", ".")
	e.Sh("chmod u+w" + names)
	refused.Exits(125).Says("permission denied").Omits("nothing has changed")
}
