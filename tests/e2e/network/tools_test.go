package network

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

// registry knows version 1.2.3 of a library, in the words of each ecosystem.
func registry(w http.ResponseWriter, r *http.Request) {
	page, found := map[string]string{
		"/go/site.test/lib/@v/list":        "v1.2.3\n",
		"/go/site.test/lib/@v/v1.2.3.info": `{"Version":"v1.2.3"}`,
		"/go/site.test/lib/@v/v1.2.3.mod":  "module site.test/lib\n",
		"/npm/lib":                         `{"name":"lib","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"lib","version":"1.2.3"}}}`,
		"/pypi/lib/":                       `<!DOCTYPE html><html><a href="lib-1.2.3-py3-none-any.whl">lib</a></html>`,
		"/cargo/config.json":               `{"dl":"https://site.test/crates"}`,
		"/cargo/3/l/lib":                   `{"name":"lib","vers":"1.2.3","deps":[],"features":{},"cksum":"` + strings.Repeat("0", 64) + `"}`,
		"/git/info/refs":                   strings.Repeat("1", 40) + "\trefs/tags/v1.2.3\n",
		"/git/HEAD":                        "ref: refs/heads/main\n",
	}[r.URL.Path]
	if !found {
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprint(w, page)
}

// Each tool is told where its registry is and whom to trust, and nothing of a proxy.
func TestToolsFindTheGateway(t *testing.T) {
	t.Parallel()
	for tool, command := range map[string]string{
		"curl":  "curl -sS --cacert site.pem https://site.test/npm/lib",
		"git":   "git -c http.sslCAInfo=site.pem ls-remote https://site.test/git",
		"go":    "env SSL_CERT_FILE=site.pem GOPROXY=https://site.test/go GONOSUMDB=* go list -m -versions site.test/lib",
		"npm":   "npm view lib version --cafile site.pem --registry https://site.test/npm --no-update-notifier",
		"pip":   "/usr/bin/python3 -m pip index versions lib --cert site.pem -i https://site.test/pypi --disable-pip-version-check",
		"cargo": "env CARGO_HTTP_CAINFO=site.pem CARGO_REGISTRIES_SITE_INDEX=sparse+https://site.test/cargo/ cargo generate-lockfile",
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			serveSite(t, e, registry)
			switch tool {
			case "go":
				e.Write("go.mod", "module app\n")
			case "npm":
				e.Write("package.json", "{}")
			case "cargo":
				e.UseRust()
				e.Write("src/lib.rs", "")
				e.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\n[dependencies]\nlib = { version = '1', registry = 'site' }\n")
				command += "; cat Cargo.lock"
			}
			sh(e, command, "--allow-host", site).OK().Prints("1.2.3").Omits("refused")
		})
	}
}
