// Package toolchains_test runs real builds with the home hidden.
package toolchains_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"testing"

	"sylph-sbx/tests/harness"
)

const token = "made-up-token-4711"

func TestMain(m *testing.M) { harness.Main(m) }

func TestBuilds(t *testing.T)     { builds(t) }
func TestRootBuilds(t *testing.T) { builds(t) }

func builds(t *testing.T) {
	for name, build := range map[string]func(*testing.T, *harness.Env){
		"cargo": cargoBuild, "go": goBuild, "npm": npmBuild, "make": makeBuild,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachBwrap(t, build)
		})
	}
}

func offline(e *harness.Env, argv ...string) harness.Result {
	return e.Sbx(append([]string{"--net", "none", "--"}, argv...)...)
}

// keptAsIs fails the test if anything below the folders changes before it ends.
func keptAsIs(t *testing.T, e *harness.Env, folders string) {
	list := "find " + folders + ` -printf '%p %y %s %T@\n' | sort`
	before := e.Sh(list)
	t.Cleanup(func() {
		if after := e.Sh(list); after != before {
			t.Errorf("the host's %s changed from\n%s\nto\n%s", folders, before, after)
		}
	})
}

// registry serves the files that the caller adds before the first request.
func registry(t *testing.T) (*httptest.Server, map[string]string) {
	files := map[string]string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(content))
	}))
	t.Cleanup(server.Close)
	return server, files
}

func tarball(t *testing.T, files map[string]string) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			t.Fatal(err)
		}
		_, _ = archive.Write([]byte(content)) // to memory
	}
	archive.Close()
	zip.Close()
	return out.Bytes()
}

func makeBuild(_ *testing.T, e *harness.Env) {
	e.Write("main.c", "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", ANSWER); }\n")
	e.Write("Makefile", "run: main\n\t./main\n")
	e.Setenv("CFLAGS", "-DANSWER=4242-42")
	offline(e, "make").OK().Prints("4200")
}
