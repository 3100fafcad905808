package toolchains_test

import (
	"path/filepath"
	"testing"

	"sylph-sbx/tests/harness"
)

// goBuild builds a library, since a program costs a build of the runtime.
func goBuild(t *testing.T, e *harness.Env) {
	goProject(t, e)
	offline(e, "go", "build", "-x").OK().Says("/compile ", "levenshtein.go")
	offline(e, "go", "build", "-x").OK().Omits("/compile ")
	offline(e, "go", "env", "GOPROXY").OK().Prints("https://proxy.invalid")
}

func TestGoProgramRuns(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	goProject(t, e)
	e.Write("cmd/main.go", "package main\n\nimport \"example.org/app\"\n\nfunc main() { println(\"distance\", app.Distance) }\n")
	offline(e, "go", "run", "./cmd").OK().Says("distance 3")
}

// goProject has a third-party module that only the host has downloaded.
func goProject(t *testing.T, e *harness.Env) {
	e.Write("go.mod", "module example.org/app\n\ngo 1.26\n")
	e.Write("app.go", `package app

import "github.com/agnivade/levenshtein"

var Distance = levenshtein.ComputeDistance("kitten", "sitting")
`)
	e.Sh("GOSUMDB=off GOPROXY=" + harness.GoProxy() + " go get github.com/agnivade/levenshtein")
	e.Write("~/.config/go/env", "GOPROXY=https://me:"+token+"@proxy.invalid\n")
	keptAsIs(t, e, "~/go ~/.cache/go-build")
}

func TestHostsBuildCacheIsUsed(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.UseBwrap(harness.NewBwrap)
	e.Setenv("XDG_CACHE_HOME", e.Root+"/cache")
	e.Write("go.mod", "module example.org/lib\n\ngo 1.26\n")
	e.Write("lib.go", "package lib\n")
	e.Run("go", "build", "-x").OK().Says("/compile ")
	offline(e, "go", "build", "-x").OK().Omits("/compile ")
}

func TestInstallIntoAThrowawayHomeIsToldOf(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("go.mod", "module example.org/lib\n\ngo 1.26\n")
	e.Write("lib.go", "package lib\n")
	const remark = "left nothing on the host"
	offline(e, "go", "install").OK().Says(remark, "--rw ~/go/bin")
	offline(e, "sh", "-c", "go build && echo install").OK().Omits(remark)
	offline(e, "sh", "-c", "GOBIN=$PWD/bin go install").OK().Omits(remark)
	e.Sh("mkdir -p ~/go/bin")
	e.Sbx("--rw", e.Path("~/go/bin"), "go", "install").OK().Omits(remark)
}

func TestAHiddenPathDependencyIsToldOf(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	lib := filepath.Dir(e.Write("../lib/go.mod", "module example.org/lib\n\ngo 1.26\n"))
	e.Write("../lib/lib.go", "package lib\n")
	e.Write("go.mod", "module app\n\ngo 1.26\n\nrequire example.org/lib v0.0.0\n\nreplace example.org/lib => ../lib\n")
	e.Write("app.go", "package app\n\nimport _ \"example.org/lib\"\n")
	const hint = "go.mod names a folder outside the project"
	offline(e, "go", "build").Fails().Says(hint, "/lib\n")
	e.Sbx("--ro", lib, "go", "build").OK().Omits(hint)
	e.Sbx("--ro", lib, "go", "build", "./absent").Fails().Omits(hint)
}

func TestGoStartsNoTelemetry(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	offline(e, "go", "env", "GOTELEMETRY").OK().Prints("off")
	e.Sh("mkdir -p ~/.config")
	e.Sbx("--rw", e.Path("~/.config"), "go", "env", "GOTELEMETRY").OK().Prints("local")
	if e.Exists("~/.config/go/telemetry/mode") {
		t.Error("the preset's file reached the host")
	}
}
