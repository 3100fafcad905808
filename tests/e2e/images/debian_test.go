package images_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const dockerfile = `ARG BASE
FROM $BASE
ARG PACKAGES="fontconfig-config dbus"
ENV DEBIAN_FRONTEND=noninteractive \
    PATH=/opt/ci/bin:$PATH
RUN apt-get update && apt-get install -y --no-install-recommends $PACKAGES
WORKDIR /tmp/setup
COPY setup.sh .
RUN ["sh", "setup.sh"]
CMD ["bash"]
`

func pushDebian(t testing.TB) string {
	debian, err := tarball.LayerFromFile(harness.Staged("debian.tar.gz"))
	assert.NoError(t, err)
	reference, _ := newServer(t).push(t, "debian:12", imageOf(t, []string{"FROM_BASE=yes", "CARGO_HOME=/usr/local/cargo"},
		debian, layerOf(t, "usr/local/cargo/bin/cargo", "#!/bin/sh\necho >>$CARGO_HOME/registry/runs; wc -l <$CARGO_HOME/registry/runs\n")))
	return reference
}

func TestDebian(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	base := pushDebian(t)
	e.Sbx("image", "pull", base).OK()

	e.Write("Dockerfile", dockerfile)
	e.Write("setup.sh", `mkdir -p /opt/ci/bin && printf '#!/bin/sh\necho built by %s in %s\n' "$(id -un)" "$PWD" >/opt/ci/bin/hello
		chmod 4755 /opt/ci/bin/hello && chown daemon:daemon /opt/ci && mknod /opt/ci/null c 1 3`)
	build := []string{"image", "build", "-t", "ci", "--build-arg", "BASE=" + base, "."}
	first := e.Sbx(build...).OK().Says("Setting up dbus", "Setting up fontconfig-config", "CMD has no effect")
	e.Sbx(build...).OK().Prints(first.Stdout).Says("nothing has changed").Omits("Setting up")
	e.Sbx("--image", "ci", "dbus-run-session", "--", "dbus-send", "--session", "--print-reply",
		"--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames").OK().Prints("org.freedesktop.DBus")
	e.Sbx("--image", "ci", "sh", "-c", "hello; echo $FROM_BASE-$PACKAGES-; stat -c %a /opt/ci/bin/hello").
		OK().Prints("built by root in /tmp/setup", "yes--", "\n755\n")
	e.Sbx("--image", base, "dbus-send").Exits(127)

	t.Run("a job", func(t *testing.T) { jobOnImage(t, e, "--image", "ci") })
	t.Run("rootfs", func(t *testing.T) {
		e.Sh("cp -a " + images(e)[base].Root + " ../rootfs && cd ../rootfs/etc && rm hosts resolv.conf && touch hosts")
		jobOnImage(t, e, "--rootfs", e.Root+"/rootfs")
	})
	t.Run("caches", func(*testing.T) {
		e.Write("Cargo.toml", "")
		e.Sbx("--image", "ci", "/usr/local/cargo/bin/cargo").OK().Prints("1")
		e.Sbx("--image", "ci", "/usr/local/cargo/bin/cargo").OK().Prints("2")
	})
	t.Run("a session", func(*testing.T) {
		e.Sbx("spawn", "shell", "--image", "ci", "--name", "s", "--prompt", "hello").OK()
		e.Sbx("logs", "s").OK().Prints("built by root")
	})
	t.Run("a failed step", func(t *testing.T) {
		e.Write("~/private", "")
		e.Write("Dockerfile", "FROM "+base+"\nRUN test ! -e "+e.Path("~/private")+" && { head -c 300M /dev/zero; sleep 60; } | tail\n")
		e.Sbx("image", "build", "-t", "ci", "--memory", "64M", ".").Exits(125).Says("Dockerfile:2: RUN", "memory")
		holds(t, e, 2, 2)
	})
	t.Run("removal under a job", func(t *testing.T) {
		running := e.Start(e.Command("sylph-sbx", "--image", "ci", "sh", "-c", "echo up; until [ -e go ]; do sleep 0.02; done; hello"))
		running.Await("up")
		e.Sbx("image", "rm", "ci").OK()
		e.Write("go", "")
		running.Wait().OK().Prints("built by root")
		e.Sbx("--image", "ci", "true").Exits(125).Says(`no image is called "ci"`, "image pull")
		e.Sbx("image", "rm", base).OK()
		holds(t, e, 0, 0)
	})
}

func jobOnImage(t *testing.T, e *harness.Env, root ...string) {
	secret := e.Write("~/key", "the secret")
	e.Write("~/.cargo/bin/tool", "#!/bin/sh\n")
	resolver, err := os.ReadFile("/etc/resolv.conf")
	assert.NoError(t, err)
	const script = `echo $PWD >made && cat /run/secrets/key /etc/resolv.conf && id -un && getent hosts localhost &&
		! command -v git && ! test -e ~/.cargo/bin && ! touch /usr/new && ! touch /new`
	for _, bwrap := range []harness.Bwrap{harness.OldBwrap, harness.NewBwrap} {
		e.UseBwrap(bwrap)
		e.Sbx(append(root, "--secret", secret, "--project", ".:/work", "sh", "-c", script)...).
			OK().Prints("the secret", string(resolver), "localhost")
		if made := strings.TrimSpace(e.Read("made")); made != "/work" {
			t.Errorf("the job ran in %q", made)
		}
	}
	e.Sbx(append(root, "--memory", "64M", "sh", "-c", "{ head -c 300M /dev/zero; sleep 60; } | tail")...).Exits(137)
	e.Sbx(append(root, "--net", "allowlist", "sh", "-c", "echo $HTTPS_PROXY; tail -n +3 /proc/net/dev | wc -l")...).
		OK().Prints("127.0.0.1", "\n1\n")
}

func TestRootBuildsAndRuns(t *testing.T) {
	e := harness.New(t)
	e.Sbx("image", "import", "debian", harness.Staged("debian.tar.gz")).OK()
	e.Write("Dockerfile", "FROM debian\nRUN useradd -m builder && install -D -o builder -m 6755 /bin/echo "+e.Home+"/.tool/bin/say\n"+
		"ENV PATH="+e.Home+"/.tool/bin:$PATH\n")
	e.Sbx("image", "build", "-t", "ci", ".").OK()
	e.Sbx("--image", "ci", "sh", "-c", "say hello; stat -c %a ~/.tool/bin/say; id builder").OK().Prints("hello\n755\n", "uid=")
	jobOnImage(t, e, "--image", "ci")
}

func TestRootfsMustBeOne(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh("mkdir ../empty && ln -s /usr planted")
	e.Sbx("--rootfs", "/", "true").Exits(125).Says("holds your home", "--blacklist")
	e.Sbx("--rootfs", "../empty", "true").Exits(125).Says("no root file system")
	e.Sbx("--rootfs", "../absent", "true").Exits(125).Says("does not exist")
	e.Sbx("--rootfs", "planted", "true").Exits(125).Says("is a symlink")
}

// BenchmarkStart reports what --image adds to a run, from runs of each kind in turn.
func BenchmarkStart(b *testing.B) {
	e := harness.New(b)
	e.Sbx("image", "import", "debian", harness.Staged("debian.tar.gz")).OK()
	var times [2][]time.Duration
	for b.Loop() {
		for i, args := range [][]string{{"--", "true"}, {"--image", "debian", "--", "true"}} {
			cmd, start := e.Command("sylph-sbx", args...), time.Now()
			assert.NoError(b, cmd.Run())
			times[i] = append(times[i], time.Since(start))
		}
	}
	for i, unit := range []string{"plain-ms", "image-ms"} {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, unit)
	}
}

// BenchmarkPull reports the peak memory of a pull. It reads /proc, since a
// child's rusage starts at the size of its parent, which holds the registry.
func BenchmarkPull(b *testing.B) {
	e, reference, peak := harness.New(b), pushDebian(b), 0
	for b.Loop() {
		cmd := e.Command("sylph-sbx", "image", "pull", reference)
		pull := e.Start(cmd)
		for ; !pull.Ended(); time.Sleep(2 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, figure, _ := strings.Cut(string(status), "VmHWM:")
			kib := 0
			_, _ = fmt.Sscan(figure, &kib) // it has none once it has ended
			peak = max(peak, kib)
		}
		pull.Wait().OK()
		b.StopTimer()
		e.Sbx("image", "rm", reference).OK()
		b.StartTimer()
	}
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}
