package network

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestClientsThatKnowNoProxy(t *testing.T)     { withoutProxy(t) }
func TestRootClientsThatKnowNoProxy(t *testing.T) { withoutProxy(t) }

func withoutProxy(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	serveSite(t, e, "http", hello)
	const get = "curl -sS --noproxy '*' --cacert site.pem https://"
	for _, flags := range []string{"--net allowlist", "--net allowlist --blacklist"} {
		sh(e, get+site, strings.Fields(flags+" --allow-host "+site)...).OK().Prints("hello")
		sh(e, get+site, strings.Fields(flags+" --allow-host other.test")...).Fails().Says("refused " + site)
		sh(e, get+site+":444", strings.Fields(flags+" --allow-host "+site)...).Exits(7)
	}
}

func TestAnAddressWithoutTheProxy(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// The host's proxy plays an address that is reserved for documentation.
	e.Setenv("HTTPS_PROXY", "http://"+serve(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		client, buffered, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(buffered.Reader)
		fmt.Fprint(client, "HTTP/1.0 200 OK\r\n\r\nthis is ", r.Host)
	}))
	sh(e, "for to in 7:5432 7:5433 8:5432; do curl -s --noproxy '*' http://192.0.2.$to || echo ' no'; done", "--allow-host", "192.0.2.7:5432").
		OK().Prints("this is 192.0.2.7:5432 no\n no\n")
}

func TestAJobReachesItsOwnServer(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	script := e.Install("serve") + ` & until curl -so /dev/null localhost:8000; do sleep 0.05; done
		for host in 0.0.0.0 '[::]' "$(uname -n)" app.localhost; do curl -sSf "http://$host:8000"; curl -sSfp "http://$host:8000"; done
		curl -sSf --noproxy '*' "http://$(uname -n):8000"`
	for _, mode := range []string{"public", "allowlist"} {
		sh(e, script, "--net", mode).OK().Prints(strings.Repeat("hello\n", 9)).Omits("refused")
	}
}

// lfsForge adds LFS as Gitea serves it: each action repeats the request's login.
func lfsForge(git http.HandlerFunc) http.HandlerFunc {
	var objects sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch name := path.Base(r.URL.Path); {
		case password != token || !strings.Contains(r.URL.Path, "/info/lfs/objects/"):
			git(w, r)
		case name == "batch":
			var batch struct {
				Operation string
				Objects   []struct {
					OID  string
					Size int
				}
			}
			_ = json.NewDecoder(r.Body).Decode(&batch)
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			fmt.Fprintf(w, `{"objects":[{"oid":%q,"size":%d,"actions":{%q:{"href":"https://%s%s/%[1]s","header":{"Authorization":%[6]q}}}}]}`,
				batch.Objects[0].OID, batch.Objects[0].Size, batch.Operation, r.Host, path.Dir(r.URL.Path), r.Header.Get("Authorization"))
		case r.Method == http.MethodPut:
			content, _ := io.ReadAll(r.Body)
			objects.Store(name, content)
		default:
			content, _ := objects.Load(name)
			fmt.Fprintf(w, "%s", content)
		}
	}
}

func TestPushRulesWithGitAndLFS(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"host", "allowlist"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			repo := bareRepo(e, "org/app")
			e.Setenv("SSL_CERT_FILE", serveSite(t, e, "http", lfsForge(forge(e))))
			e.Write("~/token", token)
			const credential = "[credentials.forge]\nurl = 'https://site.test/org/app'\nfile = '~/token'\n"
			e.Config(credential + "push = ['refs/heads/agent/*']\n")
			flags := []string{"--net", mode, "--credential", "forge"}
			const lfs = `cd /tmp; export HOME=/tmp; git config --global user.name A; git config --global user.email a@example.org; git lfs install --skip-repo; `
			work := lfs + `git clone -q https://site.test/org/app.git a; cd a; git lfs track '*.bin'; echo large >a.bin
				head -c 2000000 /dev/urandom >noise; git add .; git commit -qm work; git remote -v; git push origin `

			sh(e, work+"HEAD:agent/one HEAD:main", flags...).Fails().Says("may push only refs/heads/agent/*", "another ref")
			e.Run("git", "-C", repo, "log", "--all", "--format=%s").Omits("work")
			sh(e, work+"HEAD:agent/one", flags...).OK()
			sh(e, lfs+"git clone -qb agent/one https://site.test/org/app b; cat b/a.bin", flags...).OK().Prints("large")
			sh(e, "true", append(flags, "--ssh")...).Exits(125).Says("go round the push rules")
			e.Config(credential + "push = []\n")
			sh(e, lfs+"git clone -q https://site.test/org/app c; git -C c push origin HEAD:agent/two", flags...).Fails().Says("allows no push")
			e.Config(credential)
			sh(e, work+"HEAD:main", flags...).OK()
		})
	}
}

func TestGHUsesTheCredential(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("SSL_CERT_FILE", serveSite(t, e, "http", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.FormValue("page") == "" {
			w.Header().Set("Link", `<https://site.test`+r.URL.Path+`?page=2>; rel="next"`)
		}
		fmt.Fprintln(w, r.URL.Path, r.FormValue("page"))
	}))
	e.Git()
	e.Sh("git remote add origin https://site.test/org/app.git")
	e.Write("~/token", token)
	e.Config("[credentials.forge]\nurl = 'https://site.test'\nfile = '~/token'\nrequests = ['GET /**']\n")
	const pulls = "gh api --hostname site.test repos/{owner}/{repo}/pulls "
	sh(e, pulls+"--paginate; gh auth token -h site.test", "--net", "none", "--credential", "forge").OK().
		Prints("/api/v3/repos/org/app/pulls \n", "/pulls 2").Omits(token)
	sh(e, pulls+"-f title=a", "--net", "none", "--credential", "forge").Fails().Prints(`add "POST /api/v3/repos/org/app/pulls"`)
}

func TestCloneBehindAProxyWithAPassword(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bareRepo(e, "org2/public")
	serveSite(t, e, "http", forge(e))
	e.Sbx("spawn", "shell", "--env", "GIT_SSL_NO_VERIFY=1", "--repo", "https://site.test/org2/public.git", "--prompt", "cat README; env").
		OK().Prints("hello").Omits("proxy-pw")
}
