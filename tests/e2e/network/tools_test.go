package network

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// payload is in a file of each package, and in no index.
const payload = "// the-package-itself\n"

// folder takes names and contents in turn.
func folder(files ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		all[files[i]] = &fstest.MapFile{Data: []byte(files[i+1]), Mode: 0o644}
	}
	return all
}

func tarball(files ...string) string {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for name, file := range folder(files...) {
		assert.Must(0, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(file.Data)), Mode: 0o644}))
		assert.Must(archive.Write(file.Data))
	}
	assert.Must(0, errors.Join(archive.Close(), packed.Close()))
	return out.String()
}

func zipped(files ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, file := range folder(files...) {
		assert.Must(assert.Must(archive.Create(name)).Write(file.Data))
	}
	assert.Must(0, archive.Close())
	return out.String()
}

// registry has version 1.2.3 of a library, in the words of each ecosystem.
func registry() http.HandlerFunc {
	const goMod, wheelInfo = "module site.test/lib\n", "lib-1.2.3.dist-info/"
	crate := tarball("lib-1.2.3/Cargo.toml", "[package]\nname = 'lib'\nversion = '1.2.3'\n", "lib-1.2.3/src/lib.rs", payload)
	return http.FileServerFS(folder(
		"go/site.test/lib/@v/v1.2.3.info", `{"Version":"v1.2.3"}`,
		"go/site.test/lib/@v/v1.2.3.mod", goMod,
		"go/site.test/lib/@v/v1.2.3.zip", zipped("site.test/lib@v1.2.3/go.mod", goMod, "site.test/lib@v1.2.3/lib.go", payload),
		"npm/lib", `{"name":"lib","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":
			{"name":"lib","version":"1.2.3","dist":{"tarball":"https://site.test/npm/lib.tgz"}}}}`,
		"npm/lib.tgz", tarball("package/package.json", `{"name":"lib","version":"1.2.3"}`, "package/index.js", payload),
		"pypi/lib/index.html", `<!DOCTYPE html><html><a href="lib-1.2.3-py3-none-any.whl">lib</a></html>`,
		"pypi/lib/lib-1.2.3-py3-none-any.whl", zipped("lib.txt", payload, wheelInfo+"RECORD", "",
			wheelInfo+"METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1.2.3\n", wheelInfo+"WHEEL", "Wheel-Version: 1.0\n"),
		"cargo/config.json", `{"dl":"https://site.test/crates"}`,
		"cargo/3/l/lib", fmt.Sprintf(`{"name":"lib","vers":"1.2.3","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"crates/lib/1.2.3/download", crate,
		"git/info/refs", strings.Repeat("1", 40)+"\trefs/tags/the-package-itself\n",
		"git/HEAD", "ref: refs/heads/main\n",
	)).ServeHTTP
}

// Each tool is told where its registry is and whom to trust. The proxy in its
// own settings is the host's, which the job cannot reach.
func TestToolsDownloadThroughTheGateway(t *testing.T) {
	t.Parallel()
	for tool, script := range map[string]string{
		"curl": "curl -sS --cacert site.pem https://site.test/npm/lib.tgz | tar -xzO",
		"git":  "git -c http.sslCAInfo=site.pem ls-remote https://site.test/git",
		"go": `SSL_CERT_FILE=site.pem GOPROXY=https://site.test/go GOSUMDB=off go mod download site.test/lib@v1.2.3
			cat "$(go env GOMODCACHE)/site.test/lib@v1.2.3/lib.go"`,
		"npm": `npm install lib --cafile site.pem --registry https://site.test/npm --no-update-notifier --no-audit
			cat node_modules/lib/index.js`,
		"pip": `/usr/bin/python3 -m pip install lib --target out --cert site.pem -i https://site.test/pypi --disable-pip-version-check
			cat out/lib.txt`,
		"cargo": `CARGO_HTTP_CAINFO=site.pem CARGO_REGISTRIES_SITE_INDEX=sparse+https://site.test/cargo/ cargo fetch
			tar -xzOf ~/.cargo/registry/cache/*/lib-1.2.3.crate`,
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			serveSite(t, e, "http", registry())
			hostProxy := e.Getenv("HTTPS_PROXY")
			switch tool {
			case "git":
				e.Run("git", "config", "--global", "http.proxy", hostProxy).OK()
			case "pip":
				e.Write("~/.pip/pip.conf", "[global]\nproxy = "+hostProxy+"\n")
			case "go":
				e.Write("go.mod", "module app\n")
			case "npm":
				e.Write("package.json", "{}")
				e.Write("~/.npmrc", "fetch-retries=0\nhttps-proxy="+hostProxy+"\n")
			case "cargo":
				e.UseRust()
				e.Write("~/.cargo/config.toml", "net.retry = 0\nhttp.proxy = '"+hostProxy+"'\n")
				e.Write("src/lib.rs", "")
				e.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\n[dependencies]\nlib = { version = '1', registry = 'site' }\n")
			}
			sh(e, script, "--allow-host", site).OK().Prints("the-package-itself").Omits("refused")
		})
	}
}
