// Package images_test pulls, imports, builds and runs root file systems.
package images_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, func(stage string) error {
		if out, err := exec.Command("bash", "testdata/debian-tree", stage).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot make a Debian tree: %w\n%s", err, out)
		}
		return nil
	})
}

// A server is a registry on loopback.
type server struct {
	host    string
	real    http.Handler
	meddler atomic.Pointer[meddler]
}

// A meddler reports whether it has answered in the registry's place.
type meddler func(http.ResponseWriter, *http.Request) bool

func (s *server) meddle(m meddler) { s.meddler.Store(&m) }

func newServer(t testing.TB) *server {
	s := &server{real: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := s.meddler.Load(); m == nil || !(*m)(w, r) {
			s.real.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listening.Close)
	s.host = strings.TrimPrefix(listening.URL, "http://")
	return s
}

// push returns the reference and the digest of an image or an index.
func (s *server) push(t testing.TB, repository string, image remote.Taggable) (reference, digest string) {
	parsed, err := name.ParseReference(s.host + "/" + repository)
	assert.NoError(t, err)
	assert.NoError(t, remote.Push(parsed, image))
	found, err := remote.Head(parsed)
	assert.NoError(t, err)
	return s.host + "/" + repository, found.Digest.String()
}

func imageOf(t testing.TB, env []string, layers ...v1.Layer) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}, RootFS: v1.RootFS{Type: "layers"},
	})
	assert.NoError(t, err)
	image, err = mutate.AppendLayers(image, layers...)
	assert.NoError(t, err)
	return image
}

// layerOf packs names and contents, in turn.
func layerOf(t testing.TB, files ...string) v1.Layer {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		assert.NoError(t, archive.WriteHeader(&tar.Header{Name: files[i], Mode: 0o755, Size: int64(len(files[i+1]))}))
		_, err := archive.Write([]byte(files[i+1]))
		assert.NoError(t, err)
	}
	assert.NoError(t, archive.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(out.Bytes())), nil })
	assert.NoError(t, err)
	return layer
}

type listed struct {
	Name, Digest, Root string
	Env                []string
	Size               int64 `json:"size_bytes"`
	Own                int64 `json:"own_bytes"`
}

func images(e *harness.Env) map[string]listed {
	var all []listed
	e.Sbx("image", "list", "--json").OK().JSON(&all)
	byName := map[string]listed{}
	for _, image := range all {
		byName[image.Name] = image
	}
	return byName
}

// holds fails the test unless the store has that many names and that many roots.
func holds(t *testing.T, e *harness.Env, names, roots int) {
	t.Helper()
	found := strings.Fields(e.Sh("ls ~/.local/state/sylph-sbx/images/roots 2>/dev/null || true"))
	if all := images(e); len(all) != names || len(found) != roots {
		t.Errorf("the store has %v and the roots %q; want %d and %d", all, found, names, roots)
	}
}
