package images_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func small(t *testing.T, version string) v1.Image {
	return imageOf(t, []string{"A=b"}, layerOf(t, "bin/gone", "", "bin/tool", "old"), layerOf(t, "bin/.wh.gone", "", "bin/tool", version))
}

func isSmall(t *testing.T, e *harness.Env, name, version string) {
	t.Helper()
	image := images(e)[name]
	if got := e.Sh("cd " + image.Root + "/bin && ls && cat tool"); got != "tool\n"+version || len(image.Env) != 1 {
		t.Errorf("%s holds %q and %q, want version %s", name, got, image.Env, version)
	}
}

// forBoth is an index with the image for this machine, after one for another.
func forBoth(t *testing.T, image v1.Image) v1.ImageIndex {
	on := func(architecture string) v1.Descriptor {
		return v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
	}
	return mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: small(t, "foreign"), Descriptor: on("s390x")},
		mutate.IndexAddendum{Add: image, Descriptor: on(runtime.GOARCH)})
}

func TestPullPinsByDigest(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	reference, digest := s.push(t, "tool:1", forBoth(t, small(t, "one")))
	pinned := reference + "@" + digest
	e.Sbx("image", "pull", reference).OK().Prints(pinned + "\n")
	e.Sbx("image", "list").OK().Prints(reference, digest[7:19])

	s.push(t, "tool:1", small(t, "two"))
	e.Sbx("--image", pinned, "--dry-run", "--", "true").OK()
	e.Sbx("image", "pull", "-t", "kept", pinned).OK()
	holds(t, e, 2, 1)
	isSmall(t, e, reference, "one")

	e.Sbx("image", "pull", reference).OK().Omits(digest)
	isSmall(t, e, reference, "two")
	isSmall(t, e, "kept", "one")
	e.Sbx("image", "rm", "kept").OK()
	holds(t, e, 1, 1)
	e.Sbx("--image", pinned, "true").Exits(125).Says("no image")
	e.Sbx("image", "pull", s.host+"/tool:absent").Exits(125).Says("check the name and the tag")
	e.Sbx("image", "pull", "Not A Name").Exits(125).Says("not an image's name")
}

func TestPullUsesTheUsualLogin(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	reference, _ := s.push(t, "private", small(t, "one"))
	login := base64.StdEncoding.EncodeToString([]byte("me:made-up"))
	s.meddle(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "Basic "+login {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	e.Sbx("image", "pull", reference).Exits(125).Says("docker login")
	e.Write("~/.docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, s.host, login))

	terminal, screen, err := pty.Open()
	assert.NoError(t, err)
	defer terminal.Close()
	pull := e.Command("sylph-sbx", "image", "pull", reference)
	pull.Stderr = screen
	e.Start(pull).Wait().OK()
	screen.Close()
	if drawn, _ := io.ReadAll(terminal); !strings.Contains(string(drawn), "[=") {
		t.Errorf("no progress bar in %q", drawn)
	}
}

func TestABadDownloadLeavesTheOldImage(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	reference, _ := s.push(t, "tool", small(t, "one"))
	e.Sbx("image", "pull", reference).OK()
	next := small(t, "two")
	s.push(t, "tool", next)
	manifest, err := next.Manifest()
	assert.NoError(t, err)
	serveLastLayer := func(serve func(w http.ResponseWriter, r *http.Request, blob []byte)) {
		s.meddle(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, manifest.Layers[1].Digest.String()) {
				return false
			}
			blob := httptest.NewRecorder()
			s.real.ServeHTTP(blob, r)
			serve(w, r, blob.Body.Bytes())
			return true
		})
	}
	intact := func(roots int) {
		t.Helper()
		holds(t, e, 1, roots)
		isSmall(t, e, reference, "one")
	}

	other, err := layerOf(t, "bin/tool", "forged").Compressed()
	assert.NoError(t, err)
	serveLastLayer(func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		w.(http.Flusher).Flush()
		_, _ = io.Copy(w, other)
	})
	e.Sbx("image", "pull", reference).Exits(125).Says("layer 2 of 2")
	intact(1)

	serveLastLayer(func(w http.ResponseWriter, _ *http.Request, blob []byte) {
		w.Header().Set("Content-Length", fmt.Sprint(len(blob)))
		_, _ = w.Write(blob[:len(blob)/2])
	})
	e.Sbx("image", "pull", reference).Exits(125).Says("cut short")
	intact(1)

	reached := make(chan struct{})
	serveLastLayer(func(_ http.ResponseWriter, r *http.Request, _ []byte) {
		reached <- struct{}{}
		<-r.Context().Done()
	})
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		pull := e.Start(e.Command("sylph-sbx", "image", "pull", reference))
		<-reached
		pull.Signal(signal)
		pull.Wait().Exits(128 + int(signal))
		intact([]int{1, 1, 2}[i]) // a killed pull leaves its draft to the next
	}

	s.meddler.Store(nil)
	e.Sbx("image", "pull", reference).OK()
	holds(t, e, 1, 1)
	isSmall(t, e, reference, "two")
}

func TestImport(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	assert.NoError(t, tarball.WriteToFile(e.Path("docker.tar"), name.MustParseReference("tool:1"), small(t, "docker")))
	_, err := layout.Write(e.Path("oci"), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: forBoth(t, small(t, "oci"))}))
	assert.NoError(t, err)
	e.Write("plain/bin/tool", "plain")
	e.Sh("tar -C oci -czf oci.tgz . && tar -C plain -cf plain.tar . && tar -cf nested.tar plain && head -c 3000 docker.tar >cut.tar")

	e.Sh("sylph-sbx image import docker.io/library/a:latest - <docker.tar")
	isSmall(t, e, "a", "docker")
	e.Sbx("image", "import", "b", "oci.tgz").OK()
	isSmall(t, e, "b", "oci")
	e.Sbx("image", "import", "c", "plain.tar").OK().Prints("c@sha256:" + e.Sh("sha256sum plain.tar")[:64])
	if got := e.Read(images(e)["c"].Root + "/bin/tool"); got != "plain" {
		t.Errorf("the plain tar gave %q", got)
	}

	manifest, err := small(t, "oci").Manifest()
	assert.NoError(t, err)
	e.Sh("gzip <plain.tar >oci/blobs/sha256/" + manifest.Layers[1].Digest.Hex + " && tar -C oci -cf forged.tar .")
	e.Sh("head -c 1024 plain.tar >half.tar")
	e.Write("notes.txt", strings.Repeat("no archive\n", 100))
	for file, refusal := range map[string]string{
		"forged.tar": "its digest is", "cut.tar": "cut short", "half.tar": "cut short", "nested.tar": "tar -C DIR",
		"notes.txt": "no tar archive", "plain": "--rootfs", "absent": "no such file",
	} {
		e.Sbx("image", "import", "a", file).Exits(125).Says(file, refusal)
	}
	holds(t, e, 3, 3)
	isSmall(t, e, "a", "docker")
}

// Docker keeps layers uncompressed and read-only. Before version 25 it wrote a
// folder for each, with a link for one that recurs; since then, an OCI layout too.
func TestImportOfWhatDockerSaves(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh(`mkdir -p one/bin two/bin && printf saved >one/bin/tool && touch two/bin/.wh.tool
		tar -C one -cf one.tar bin && tar -C two -cf two.tar bin
		sum() { sha256sum <$1 | cut -c-64; }
		a=$(sum one.tar) b=$(sum two.tar)
		echo '{"os": "linux", "config": {"Env": ["A=b"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:'$a'", "sha256:'$b'", "sha256:'$a'"]}}' >config
		c=$(sum config)

		mkdir -p old/1 old/2 old/3 && cp config old/$c.json && echo '{}' >old/repositories
		cp one.tar old/1/layer.tar && cp two.tar old/2/layer.tar && ln -s ../1/layer.tar old/3/layer.tar
		echo '[{"Config": "'$c'.json", "RepoTags": ["a:1", "a:2"], "Layers": ["1/layer.tar", "2/layer.tar", "3/layer.tar"]}]' >old/manifest.json

		at=blobs/sha256 && mkdir -p new/$at && cp one.tar new/$at/$a && cp two.tar new/$at/$b && cp config new/$at/$c
		echo '{"manifests": [{"digest": "sha256:'$a'", "platform": {"os": "unknown"}}]}' >new/index.json
		echo '[{"Config": "'$at/$c'", "RepoTags": null, "Layers": ["'$at/$a'", "'$at/$b'", "'$at/$a'"],
			"LayerSources": {"sha256:'$a'": {"size": 10240, "digest": "sha256:'$a'"}}}]' >new/manifest.json
		for layout in old new; do (cd $layout && tar --mode=a-w -cf ../$layout.tar *); done`)
	for _, layout := range []string{"old", "new"} {
		e.Sbx("image", "import", layout, layout+".tar").OK().Prints("@sha256:" + e.Sh("sha256sum config")[:64])
		isSmall(t, e, layout, "saved")
	}
}

func TestPullFindsEveryLogin(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	reference, _ := s.push(t, "team/app", small(t, "one"))
	s.meddle(func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password == "right" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	entry := func(key, password string) string {
		return fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
	}
	e.Write("~/.docker/config.json", `{"credsStore": "absent"}`)
	e.Sbx("image", "pull", reference).Exits(125).Says("docker-credential-absent")
	e.Write("~/.config/containers/auth.json", `{"auths": {`+entry(s.host, "wrong")+","+entry(s.host+"/team", "right")+`}}`)
	e.Sbx("image", "pull", reference).OK()
	e.Write("~/.docker/config.json", `{"auths": {`+entry(s.host, "expired")+`}}`)
	e.Sbx("image", "pull", reference).OK()
}

func TestLayersComeSideBySideOnceAndAfterAFailure(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	one := small(t, "one")
	first, _ := s.push(t, "tool:1", one)
	second, _ := s.push(t, "tool:2", small(t, "two"))
	manifest, err := one.Manifest()
	assert.NoError(t, err)
	var lower atomic.Int32
	upperAsked := make(chan struct{})
	s.meddle(func(w http.ResponseWriter, r *http.Request) bool {
		switch path.Base(r.URL.Path) {
		case manifest.Layers[1].Digest.String():
			close(upperAsked)
		case manifest.Layers[0].Digest.String():
			if <-upperAsked; lower.Add(1) == 1 {
				w.Header().Set("Content-Length", fmt.Sprint(manifest.Layers[0].Size))
				fmt.Fprint(w, "\x1f\x8b")
				return true
			}
		}
		return false
	})
	e.Sbx("image", "pull", first).OK()
	e.Sbx("image", "pull", second).OK()
	assert.Equal(t, "requests for the shared layer", lower.Load(), 2)
	isSmall(t, e, first, "one")
	e.Sbx("image", "rm", first).OK()
	isSmall(t, e, second, "two")
}

func TestWhenABuildPulls(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newServer(t)
	reference, _ := s.push(t, "tool", small(t, "one"))
	file := "FROM " + reference + "\n"
	build(e, file, "--pull", "never").Exits(125).Says(reference, "--pull never")
	build(e, file).OK().Says("pulling")
	s.push(t, "tool", small(t, "two"))
	for _, c := range [][2]string{{"never", "one"}, {"missing", "one"}, {"always", "two"}} {
		build(e, file, "--pull", c[0]).OK()
		assert.Equal(t, c[0], inImage(e, "cat bin/tool"), c[1])
	}
	build(e, "FROM scratch\n", "-t", reference).OK()
	build(e, file, "--pull", "always").OK().Omits("pulling")
}
