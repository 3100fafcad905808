package network

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const token = "made-up-token-4711"

// bareRepo makes ROOT/forge/NAME.git with one commit, and returns its path.
func bareRepo(e *harness.Env, name string) string {
	repo := e.Root + "/forge/" + name + ".git"
	e.Sh(fmt.Sprintf(`git init -q --bare %s; git -C %[1]s config http.receivepack true
		cd "$(mktemp -d -p %s)"; git init -q; echo hello >README; git add .; git commit -qm first; git push -q %[1]s main`, repo, e.Root))
	return repo
}

// forge is git http-backend. All but /org2 is behind basic auth, and its error
// pages quote the request.
func forge(e *harness.Env) http.HandlerFunc {
	backend := &cgi.Handler{
		Path: assert.Must(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + e.Root + "/forge", "GIT_HTTP_EXPORT_ALL=1"},
	}
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch public := strings.HasPrefix(r.URL.Path, "/org2/"); {
		case public && password != "":
			http.Error(w, "a token came here", http.StatusTeapot)
		case !public && password != token:
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "who is "+password, http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/broken"):
			http.Error(w, fmt.Sprint("crashed on ", r.Header, password), http.StatusInternalServerError)
		default:
			body := assert.Must(io.ReadAll(r.Body)) // package cgi takes no chunked body
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			backend.ServeHTTP(w, r)
		}
	}
}

// cloneAndPush pushes more than git sends in one piece.
const cloneAndPush = `git clone -q %s work; cd work; head -c 2000000 /dev/urandom >new; git add .; git commit -qm pushed
	git push -q origin main; git fetch -q; `

const showEverything = `env; git config -l; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
	grep -rsIh -e '' "$HOME" /run /etc/passwd .git/config || true; `

func TestCredentialPushes(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--net host", "--net none", "--net allowlist", "--net public --blacklist"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			repo, origin := bareRepo(e, "org/app"), "http://"+serve(t, lanHost, forge(e))
			e.Write("~/forge-login", "\uFEFF"+strings.Replace(origin, "//", "//ann:"+token+"@", 1)+"\r\n")
			e.Config("[credentials.my-forge]\nurl = %q\nfile = '~/forge-login'\n", origin)
			script := fmt.Sprintf(cloneAndPush, origin+"/org/app.git") + showEverything +
				`curl -si -H "Authorization: token $SYLPH_MY_FORGE_TOKEN" "$SYLPH_MY_FORGE_URL/broken"`

			sh(e, script, strings.Fields(flags)...).Fails()
			sh(e, script, append(strings.Fields(flags), "--credential", "my-forge")...).OK().
				Prints("crashed on", "remote.origin.url="+origin+"/org/app.git").
				Omits(token, base64.StdEncoding.EncodeToString([]byte("ann:"+token)))
			e.Run("git", "-C", repo, "log", "-1", "--format=%s").Prints("pushed")
		})
	}
}

func TestCredentialOverTLSStaysInItsPrefix(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bareRepo(e, "org/app")
	bareRepo(e, "org2/public")
	certificate := serveSite(t, e, "http", forge(e))
	e.Write("token", token)
	e.Config("[credentials.forge]\nurl = 'https://site.test/org'\nfile = %q\n", e.Path("token"))
	const list = "git ls-remote https://site.test/org/app.git"
	sh(e, list, "--credential", "forge").Fails().Says("certificate")

	e.Setenv("SSL_CERT_FILE", certificate)
	sh(e, list+"; cat token", "--credential", "forge").OK().Prints("refs/heads/main").Omits(token)
	sh(e, "git -c http.sslCAInfo=site.pem ls-remote https://site.test/org2/public.git", "--credential", "forge", "--allow-host", site).
		OK().Prints("refs/heads/main")
	e.Write("token", "expired")
	sh(e, list, "--credential", "forge").Fails().Says("site.test rejected credential forge").Omits("expired")
}

func TestCredentialRotatesDuringARun(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bareRepo(e, "app")
	origin := "http://" + serve(t, lanHost, forge(e))
	e.Write("~/token", "expired")
	e.Config("[credentials.forge]\nurl = %q\nfile = '~/token'\n", origin)
	job := e.Start(e.Command("sylph-sbx", "--credential", "forge", "--", "sh", "-c",
		"until git ls-remote "+origin+"/app.git; do sleep 0.05; done")).Await("rejected")
	e.Write("~/next", token)
	e.Sh("mv ~/next ~/token")
	job.Wait().OK().Prints("refs/heads/main")
}

func TestSecretBehindAJobsLinkIsRefused(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("~/token", token)
	e.Write("~/bin/claude", "#!/bin/sh\n")
	e.PrependPath(e.Path("~/bin"))
	e.Sh("mkdir ~/links; ln -s ../token ~/links/token")
	e.Config("[credentials.forge]\nurl = 'https://%s'\nfile = '~/links/token'\n"+
		"[agents.claude]\ncredential-file = '~/links/token'\nbase-url = 'https://%[1]s'\n", site)
	for _, args := range [][]string{{"--credential", "forge", "true"}, {"--net", "none", "claude"}} {
		e.Sbx(args...).OK()
		e.Sbx(append([]string{"--rw", e.Path("~/links")}, args...)...).Exits(125).Says("cannot use the secret in ~/links/token")
	}
}
