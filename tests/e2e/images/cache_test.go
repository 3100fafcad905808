package images_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const imagesDir = "~/.local/state/sylph-sbx/images"

// ran returns a letter for each step: c if it came from the cache, else r.
func ran(built harness.Result) (steps string) {
	for line := range strings.Lines(built.Stderr) {
		if words := strings.Fields(line); len(words) > 2 && strings.HasPrefix(words[1], "[") && words[2] != "running" {
			steps += map[bool]string{true: "c", false: "r"}[words[2] == "cached"]
		}
	}
	return steps
}

func stored(e *harness.Env) int {
	size, _ := strconv.Atoi(strings.Fields(e.Sh("du -sB1 " + imagesDir))[0])
	return size
}

func TestOnlyChangedStepsRunAgain(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Sh("echo 1 >source; echo 1 >late; touch unread")
	const file = `FROM base AS build
COPY source /
RUN read -r line </source && echo $line >/program
FROM base
COPY --from=build /program /
ARG VERSION
RUN echo $VERSION >/version
COPY late /
`
	for _, c := range []struct{ change, flag, want string }{
		{"true", "", "rrrrr"},
		{"touch source; echo >unread", "", "ccccc"},
		{"echo 2 >late", "", "ccccr"},
		{"echo 1 >late", "", "ccccc"},
		{"chmod +x late", "", "ccccr"},
		{"cp -p late ../time; echo 3 >late; touch -r ../time late", "", "ccccr"},
		{"echo comment >>source", "", "rrccc"},
		{"echo 2 >source", "", "rrrrr"},
		{"true", "--build-arg=VERSION=2", "cccrr"},
		{"true", "--no-cache", "rrrrr"},
		{"sylph-sbx clean", "", "ccccc"},
	} {
		e.Sh(c.change)
		assert.Equal(t, c.change+" "+c.flag, ran(build(e, file, strings.Fields(c.flag)...).OK()), c.want)
	}
	assert.Equal(t, "the image", inImage(e, "cat program late"), "2 3")
}

func TestWhatAStepChangesIsReplayed(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		const file = `FROM base
WORKDIR /w
RUN mkdir -p gone/deep moved/deep refilled tofile && touch gone/deep/a moved/deep/b refilled/old tofile/c todir && echo 1 >same
RUN rm -r gone refilled tofile todir /usr/bin/sleep && mv moved arrived && mkdir refilled todir && touch refilled/new && ln -s /etc tofile
RUN touch -r same /time && echo 2 >same && touch -r /time same && ln same twin && truncate -s 100G sparse && echo more >>/etc/group && chmod 0 todir
`
		const look = "cd w; find . ! -name . | LC_ALL=C sort; cat twin; test same -ef twin -a ! -e ../bin/sleep; du -k sparse; tail -1 ../etc/group"
		const want = "./arrived ./arrived/deep ./arrived/deep/b ./refilled ./refilled/new ./same ./sparse ./todir ./tofile ./twin 2 0 sparse more"
		build(withBase(e), file).OK()
		assert.Equal(t, "the image", inImage(e, look), want)
		assert.Equal(t, "the steps", ran(build(e, file+"RUN test $(stat -c %h same) = 2 -a $(stat -c %h /bin/cat) = 1\n").OK()), "ccccr")
		assert.Equal(t, "the image from the cache", inImage(e, look), want)
		e.Sh("cd " + images(e)["base"].Root + " && test -x bin/sleep && cmp etc/group " + e.Root + "/base/etc/group")
	})
}

func TestAFailedStepIsShownAndIsWhereTheNextBuildStarts(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	build(e, "FROM base\nRUN echo old >/mark\n").OK()
	const file = "FROM base\nRUN echo new$((1+1)) && echo new >/mark\n\nRUN echo why$((1+1)) && rm /mark && exit 3\n"
	build(e, file, "--quiet").Exits(125).Says("why2\n", "Dockerfile:4: RUN: it exited with status 3").Omits("new2", "[1/")
	assert.Equal(t, "the image", inImage(e, "cat mark"), "old")
	assert.Equal(t, "the steps", ran(build(e, strings.Replace(file, "rm /mark && exit 3", "true", 1)).OK()), "cr")
	assert.Equal(t, "the mended image", inImage(e, "cat mark"), "new")

	// A restart may have cut off what no image uses, since that was never synced.
	build(e, "FROM base\nRUN touch /a\nRUN false\n").Exits(125)
	e.Sh(`sed -i 's/"boot":"/&earlier/' ` + imagesDir + "/layers/*/layer.json")
	assert.Equal(t, "a step of the image", ran(build(e, file[:strings.Index(file, "\n\n")]).OK()), "c")
	assert.Equal(t, "a step of the failed build", ran(build(e, "FROM base\nRUN touch /a\n").OK()), "r")
}

func TestImagesShareFilesAndOnlyUnusedOnesAreFreed(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	const mebibyte, slack = 1 << 20, 400 << 10
	near := func(what string, got, want int) {
		t.Helper()
		if got < want || got > want+slack {
			t.Errorf("%s: got %d bytes, want a little over %d", what, got, want)
		}
	}
	empty := stored(e)
	e.Write(imagesDir+"/roots/mine/file", "")
	e.Write(imagesDir+"/layers/mine/file", "")
	e.Write("Dockerfile", "FROM base\nCOPY shared /\nRUN --mount=type=cache,target=/c touch /c/kept\nCOPY own /\n")
	for _, name := range []string{"replaced", "a", "b"} {
		e.Sh("test -e shared || head -c 2M /dev/urandom >shared; head -c 1M /dev/urandom >own")
		e.Sbx("image", "build", "-t", strings.Replace(name, "replaced", "a", 1), ".").OK()
	}
	near("a's own", int(images(e)["a"].Own), mebibyte)
	near("the store", stored(e)-empty, 5*mebibyte)
	e.Sbx("clean", "--older-than", "1d").OK().Omits("build-cache")
	e.Sbx("clean", "--dry-run").OK().Prints("would-remove", "build-cache")
	near("after a dry run", stored(e)-empty, 5*mebibyte)
	e.Sbx("clean").OK().Prints("removed")
	near("after clean", stored(e)-empty, 4*mebibyte)
	e.Sbx("image", "rm", "a").OK()
	near("after rm", stored(e)-empty, 3*mebibyte)
	e.Sbx("image", "rm", "base").OK()
	near("the last image's own", int(images(e)["b"].Own), int(images(e)["b"].Size))
	e.Sbx("--image", "b", "stat", "-c", "%s", "/shared").OK().Prints("2097152")
	e.Sbx("image", "rm", "b").OK()
	near("with no image", stored(e), 0)
	e.Sh("cd " + imagesDir + " && ls roots/mine/file layers/mine/file mounts/*/kept")
	e.Sbx("clean", "--older-than", "1ms").OK()
	assert.Equal(t, "the cache mounts", e.Sh("ls -A "+imagesDir+"/mounts"), "")
}

func TestKilledAndConcurrentBuildsLeaveEveryImageWhole(t *testing.T) {
	t.Parallel()
	e, random := withBase(harness.New(t)), rand.New(rand.NewPCG(1, 2))
	e.Sh("mkdir many; cd many; seq 200 | xargs touch")
	e.Write("Dockerfile", `FROM base AS first
ARG N
COPY many /many
RUN echo $N >/many/first
FROM base
ARG N
COPY --from=first /many /many
RUN --mount=type=cache,target=/c,sharing=locked echo $N >/c/n && rm /many/1 && cat /c/n >/last
`)
	start := func(n int) *harness.Process {
		return e.Start(e.Command("sylph-sbx", "image", "build", "-t", "out", "--build-arg", fmt.Sprint("N=", n), "."))
	}
	began := time.Now()
	start(0).Wait().OK()
	whole := time.Since(began)
	for round := 1; round <= 12; round++ {
		victim, same, other := start(round), start(round), start(round+100)
		time.Sleep(time.Duration(random.Int64N(int64(2 * whole))))
		_ = victim.Process.Signal([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[round%3]) // it may have ended
		e.Sbx("clean").OK()
		victim.Wait()
		same.Wait().OK()
		other.Wait().OK()
		if got := strings.Fields(inImage(e, "ls many | wc -l; cat many/first last")); got[0] != "200" || got[1] != got[2] {
			t.Fatalf("round %d: the image has %q", round, got)
		}
	}
	e.Sbx("clean").OK()
	holds(t, e, 2, 2)
}

// The fixture was stored by the release of format 1: an import, and a build on it.
func TestImagesOfFormat1(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Sh("tar -C " + imagesDir + " -xzf " + harness.Staged("package/testdata/images-1.tar.gz"))
	const digest = "sha256:b61418e463f1ea91db9b4166c8ae123afced441be9bb4ca768ca39248f5b23dc"
	for _, name := range []string{"old:1", "old:1@" + digest} {
		e.Sbx("--image", name, "sylph-sbx", "--version").OK()
		e.Sbx("--image", name, "--dry-run", "--", "true").OK().Prints("GREETING", "/opt")
	}
	build(e, "FROM old:1\nCOPY --from=base / /\nRUN echo $GREETING $PWD $(cat mark) >/seen\n").OK()
	e.Sbx("image", "rm", "old:1", "old-base").OK()
	holds(t, e, 2, 2)
	e.Sbx("--image", "out", "cat", "/seen", "/usr/share/mark").OK().Prints("hello /opt/app copied\nimported")
}

func TestARebuildReusesItsCopyAndSeesNothingOfTheLast(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Sh(`head -c 33M /dev/zero >large && mkdir -p w/gone/deep w/moved w/tofile && cd w && echo 1 | tee same linked todir gone/deep/a moved/b >/dev/null
		ln linked twin && ln -s same link`)
	const file = `FROM base
COPY . /
WORKDIR /w
ARG N
RUN stat -c 'copy %i %z' /large; ls -lRn --time-style=+ . >/seen; cat same twin >>/seen; test linked -ef twin
RUN touch -r same /time && echo 2 >same && touch -r /time same && rm -r gone tofile todir linked && mv moved arrived && chmod 700 . && \
	mkdir -p todir new/deep && touch todir/c tofile && ln -sf twin link && test $N != 3
`
	var copies []string
	var first string
	for n := range 5 {
		built := build(e, file, "--build-arg", fmt.Sprint("N=", n))
		_, rest, _ := strings.Cut(built.Stderr, "\ncopy ")
		copies = append(copies, strings.SplitN(rest, "\n", 2)[0])
		if n == 3 {
			built.Exits(125)
			continue
		}
		built.OK()
		seen := inImage(e, "cat seen; find w | sort")
		first = cmp.Or(first, seen)
		assert.Equal(t, fmt.Sprint("what build ", n, " saw and made"), seen, first)
	}
	if copies[0] == copies[1] || len(slices.Compact(copies[1:])) != 1 {
		t.Errorf("want one copy for all rebuilds, and none kept from the first build; got %q", copies)
	}
	before := stored(e)
	e.Sbx("clean").OK()
	if freed := before - stored(e); freed < 33<<20 || freed > 66<<20 {
		t.Errorf("clean freed %d bytes, want one copy", freed)
	}
}
