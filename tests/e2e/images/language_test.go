package images_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// withBase imports the image "base", made of a few of the host's programs.
func withBase(e *harness.Env) *harness.Env {
	e.Sh(`mkdir -p ../base/usr/bin ../base/etc ../base/run ../base/var && cd ../base && ln -s usr/bin bin && ln -s /run var/run
		for name in sh bash cat chmod gzip id ln ls mkdir mv rm sleep stat touch truncate; do
			file=$(PATH=/usr/bin:/bin; which $name) && cp $file usr/bin && cp --parents $(ldd $file | grep -o '/[^ ]*') .
		done
		printf 'root:x:0:0::/root:/bin/sh\napp:x:1234:55::/home/app:/bin/sh\n' >etc/passwd
		printf 'root:x:0:\nstaff:x:55:\nother:x:66:\n' >etc/group
		tar -cf - . | sylph-sbx image import base -`)
	return e
}

// build builds the image "out" from the lines of a Dockerfile.
func build(e *harness.Env, dockerfile string, flags ...string) harness.Result {
	e.Write("../Dockerfile", dockerfile)
	return e.Sbx(append([]string{"image", "build", "-t", "out", "-f", "../Dockerfile", "."}, flags...)...)
}

// inImage runs a script on the host, in the files of the image "out".
func inImage(e *harness.Env, script string) string {
	return strings.Join(strings.Fields(e.Sh("cd "+images(e)["out"].Root+" && "+script)), " ")
}

func TestStages(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	const file = `ARG FLAVOUR=one
FROM --platform=$BUILDPLATFORM base AS Common
ARG SHARED=inherited
ENV A=a
WORKDIR /src
ONBUILD RUN echo triggered >triggered
FROM absent.invalid/never-pulled AS unused
RUN --mount=type=ssh false
FROM common AS one
ARG TARGETARCH
RUN echo $A $SHARED $TARGETARCH >made && ln -s /src/made link && ln -s /src /alias
FROM common AS two
RUN echo two >made
FROM $FLAVOUR AS chosen
FROM scratch
COPY --from=chosen /src/made /src/triggered /out/
COPY --from=2 /alias/link /out/followed
COPY --from=base /bin/ca? /out/
`
	build(e, file).OK().Omits("echo two", "pulling")
	assert.Equal(t, "the last stage", inImage(e, "ls; cd out; ls; cat made followed triggered"),
		"dev etc out proc root run tmp var cat followed made triggered "+strings.Repeat("a inherited "+runtime.GOARCH+" ", 2)+"triggered")
	build(e, file, "--build-arg", "FLAVOUR=two").OK()
	assert.Equal(t, "the other flavour", inImage(e, "cat out/made"), "two")
	build(e, file, "--target", "common", "-t", "second").OK()
	assert.Equal(t, "the target", inImage(e, "ls src"), "")
	build(e, "FROM second\nRUN cat triggered\n").OK().Says("ONBUILD RUN")
	build(e, file, "--target", "comon").Exits(125).Says(`did you mean "common"`)
}

func TestWhatCannotBeBuiltIsRefusedBeforeAnyStep(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	for line, refusal := range map[string]string{
		"RUN --mount=type=ssh true":                  "type=ssh is not supported",
		"RUN --security=insecure true":               "--security=insecure is not supported",
		"RUN --device=gpu true":                      "--device is not supported",
		"RUN --mount=type=secret,id=a,required true": "--secret id=a,src=FILE",
		"RUN --mount=type=cache true":                "needs a target",
		"RUN --mount=source=absent,target=/a true":   `"absent" is not in`,
		"RUN --colour true":                          "unknown flag: --colour",
		"RUNN true":                                  "unknown instruction: RUNN",
		"RUN <<END":                                  "unterminated heredoc",
		"ADD git@example.org:a/b.git /":              "git repository is not supported",
		"ADD --checksum=md5:1 http://127.0.0.1/a /":  "is no digest",
		"COPY http://127.0.0.1/a /":                  "only ADD",
		"COPY absent /":                              `"absent" is not in`,
		"COPY --chmod=999 . /":                       "is no mode",
		"COPY --from=7 a /":                          "no stage 7",
		"COPY --from=self a /":                       "needs itself",
		"COPY --from=bas a /":                        `did you mean "base"`,
		"SHELL bash":                                 "JSON",
		"FROM --platform=linux/s390x base":           "not this machine's",
		"FROM base:$UNSET":                           "--build-arg",
	} {
		build(e, "FROM base AS self\nRUN true\n"+line+"\n", "--pull", "never").Exits(125).Says("Dockerfile:3: ", refusal).Omits("[1/")
	}
	build(e, "FROM base\n"+strings.Repeat("RUN true\n", 2000)).Exits(125).Says("over 2000 instructions")
	build(e, "FROM base\n", "--pull", "sometimes").Exits(125).Says("missing, always or never")
}

func TestShellUserAndHereDocuments(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		build(withBase(e), `FROM base
ARG WORD=word
WORKDIR /out
SHELL ["/bin/bash", "-ec"]
RUN <<END
[[ $no_proxy = example.org ]]
echo "$WORD" >plain
END
RUN <<-END
	#!/bin/sh
	echo ${BASH_VERSION:-no}-bash >script
END
RUN cat <<ONE >one && cat <<'TWO' >two
$WORD
ONE
$WORD
TWO
COPY <<expanded <<"kept" ./
"$WORD"
expanded
$WORD
kept
RUN mkdir /run/kept
USER app
RUN echo $(id -u) $(id -g) $HOME >app; test -d /run/kept
USER 77:other
COPY --chown=app <<END named
END
RUN echo $(id -u) $(id -g) $HOME >number
`, "--build-arg", "no_proxy=example.org").OK().Says("Dockerfile:24,26: USER", "Dockerfile:27: --chown").Omits("--build-arg")
		assert.Equal(t, "the files", inImage(e, "cd out; cat plain script one two expanded kept app number named"),
			`word no-bash word $WORD "word" $WORD 1234 55 /home/app 77 66 /`)
		e.Write("Containerfile", "FROM out\nRUN [[ $(id -u) = 77 ]]\n")
		e.Sbx("image", "build", "-t", "child", ".").OK()
		build(e, "FROM base\nUSER nobody\nRUN true\n").Exits(125).Says(`Dockerfile:3: RUN: the image's /etc/passwd has no user "nobody"`)
	})
}

func TestCopyFlagsAndArchives(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Sh(`mkdir -p src/a/b packed/bin && touch src/top.go src/a/b/deep.go src/a/notes.md packed/bin/.wh.cat && echo x >packed/file
		ln packed/file packed/twin && tar -C packed -czf p.tgz . && tar -C packed -cJf p.txz . && gzip <packed/file >plain.gz
		echo private >key && echo key >.dockerignore && ln -s key alias
		ln -s / up && tar -cf up.tar up && tar -rf up.tar --transform 's,^,up/,' key`)
	build(e, `FROM base
COPY --parents src/./**/*.go /out/parents/
COPY --exclude=**/*.go src /out/exclude
COPY --chmod=0444 plain.gz /modes/octal
COPY --chmod=u=rwx,go= plain.gz /modes/symbolic
COPY ali* /out/wild/
ADD p.tgz plain.gz /out/add/
ADD --unpack=false p.tgz /out/packed
ADD p.txz /
ADD up.tar /out/up
RUN gzip -d /out/add/plain.gz
`).OK()
	assert.Equal(t, "the files", filesOf(e, "out", "/out"),
		"add/bin/.wh.cat add/file add/plain add/twin exclude/a/notes.md packed parents/a/b/deep.go parents/top.go up/key up/up")
	assert.Equal(t, "the modes", inImage(e, "test -L bin -a -x bin/cat -a file -ef twin && stat -c %a modes/*"), "444 700")
	build(e, "FROM base\nCOPY alias /\n").Exits(125).Says(".dockerignore leaves it out")
}

func TestAddOfAURL(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/absent" {
			http.NotFound(w, r)
		} else if n := asked.Add(1); r.URL.Path == "/count" {
			fmt.Fprint(w, n)
		}
	}))
	defer server.Close()
	add := func(words string, flags ...string) harness.Result {
		return build(e, "FROM scratch\nADD "+strings.ReplaceAll(words, "URL", server.URL)+"\n", flags...)
	}
	for _, want := range []string{"1 600", "2 600"} {
		add("URL/count?token=x /out/").OK()
		assert.Equal(t, "the download", inImage(e, "cat out/count; echo; stat -c %a out/count"), want)
	}
	add("URL/absent /a").Exits(125).Says("404")
	pinned := fmt.Sprintf("--checksum=sha256:%x ", sha256.Sum256(nil))
	for _, net := range []string{"none", "public"} {
		add(pinned+"URL/empty /a", "--net", net).Exits(125).Says("Dockerfile:2: ADD: cannot fetch", "--net "+net)
	}
	assert.Equal(t, "requests that --net let through", asked.Load(), 2)
	add(pinned+"URL/empty /a", "--allow-host", server.Listener.Addr().String()).OK()
	add(pinned+"URL/empty /a", "--net", "none").OK().Says("cached")
	add(pinned + "URL/count /a").Exits(125).Says("has the checksum")
}

func TestMounts(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		withBase(e).Write("src/input", "one\n")
		const file = `FROM base AS tools
RUN mkdir /seed && echo seed >/seed/runs
FROM base
WORKDIR /out
RUN --mount=type=cache,target=/var/run/deep/cache,from=tools,source=/seed --mount=target=/src,source=src \
	--mount=type=tmpfs,target=/scratch --mount=type=bind,source=src/input,target=input,rw \
	cat /src/input >>/run/deep/cache/runs && cat /run/deep/cache/runs >runs && ! touch /src/new 2>/dev/null && touch /scratch/a && echo changed >input
RUN --network=none test $(cat /proc/net/dev | while read -r line; do echo -n x; done) = xxx
`
		build(e, file).OK()
		build(e, file).OK().Says("nothing has changed")
		e.Write("src/input", "two\n")
		build(e, file).OK()
		assert.Equal(t, "the image", inImage(e, "cat out/runs; ls out run; test ! -e src -a ! -e scratch"), "seed one two out: runs run:")
		assert.Equal(t, "the bound file", e.Read("src/input"), "two\n")
	})
}

func TestASecretIsInNoLayerAndNoKey(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	const file = `FROM base
COPY . /app
RUN --mount=type=secret,id=file --mount=type=secret,id=file,target=/root/.config/rc --mount=type=secret,id=variable,env=TOKEN \
	echo "got $(cat /run/secrets/file /root/.config/rc /run/secrets/old) $TOKEN"
RUN --mount=type=secret,id=optional test ! -e /run/secrets/file -a ! -e /run/secrets/optional -a -z "$TOKEN" -a ! -e /root/.config
`
	with := func(value string) harness.Result {
		e.Write("key", "canary-file-"+value)
		e.Write("old", "canary-old-"+value)
		e.Setenv("HOSTS_TOKEN", "canary-variable-"+value)
		return build(e, file, "--secret", "id=file,src=key", "--secret", "id=variable,env=HOSTS_TOKEN", "--secret", "old",
			"--build-arg", "HTTP_PROXY=http://canary-"+value).OK()
	}
	first := with("1").Says("got canary-file-1canary-file-1canary-old-1 canary-variable-1", `no --secret has the id "optional"`)
	with("2").Prints(first.Stdout).Says("nothing has changed")
	assert.Equal(t, "what is stored", e.Sh("grep -rl canary- ~/.local/state/sylph-sbx || true"), "")
	build(e, "FROM base\nCOPY key /\n", "--secret", "id=a,src=key").Exits(125).Says("it is a secret")
	build(e, "FROM base\nCOPY key /\n").OK()
	build(e, file, "--secret", "id=a,src=absent").Exits(125).Says("--secret id=a", "no such file")
	e.Config("never-mount = [%q]", e.Path("key"))
	build(e, file, "--secret", "id=a,src=key").Exits(125).Says("never-mount")
}

func TestDryRunOfABuild(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Setenv("TOKEN", "canary")
	const listing = "find ~ -printf '%p %T@\\n'"
	before := e.Sh(listing)
	build(e, "FROM base\nCOPY --from=absent.invalid/a a /\nRUN --mount=type=cache,target=/cache --mount=type=secret,id=TOKEN,env=T make\n",
		"--dry-run", "--secret", "id=TOKEN", "--memory", "1G").OK().
		Prints("Dockerfile:2: COPY", "/bin/sh -c make", "1 GiB", "/cache from").Says("would be pulled").Omits("canary")
	assert.Equal(t, "the home", e.Sh(listing), before)
}

func TestAStepDoesNotDependOnTheCallersShell(t *testing.T) {
	t.Parallel()
	e := withBase(harness.New(t))
	e.Write("Dockerfile", "FROM base\nRUN echo $(umask) $CI $TZ $LC_ALL $no_proxy >/seen\n")
	e.Sh("umask 077; CI=1 TZ=Asia/Tokyo LC_ALL=C no_proxy=example.org sylph-sbx image build -t out .")
	assert.Equal(t, "what the step had", inImage(e, "cat seen"), "0022 example.org")
}
