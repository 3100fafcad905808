package toolchains_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func goBuild(t *testing.T, e *harness.Env) {
	e.Write("go.mod", "module example.org/app\n\ngo 1.26\n")
	e.Write("main.go", `package main

import "github.com/agnivade/levenshtein"

func main() { println("distance", levenshtein.ComputeDistance("kitten", "sitting")) }
`)
	e.Sh("GOSUMDB=off GOPROXY=" + harness.GoProxy() + " go get github.com/agnivade/levenshtein")
	e.Write("~/.config/go/env", "GOPROXY=https://me:"+token+"@proxy.invalid\n")
	keptAsIs(t, e, "~/go ~/.cache/go-build")

	offline(e, "go", "run", "-x", ".").OK().Says("distance 3", "/compile ")
	offline(e, "go", "run", "-x", ".").OK().Says("distance 3").Omits("/compile ")
	offline(e, "go", "env", "GOPROXY").OK().Prints("https://proxy.invalid")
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
