package git

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"testing"

	"sylph-sbx/tests/harness"
)

func spawn(e *harness.Env, name, repo, script string, flags ...string) harness.Result {
	return e.Sbx(append([]string{"spawn", "shell", "--name", name, "--repo", repo, "--prompt", script}, flags...)...)
}

func TestDiffShowsASession(t *testing.T) {
	e := checkout(t)
	spawn(e, "work", ".", "echo two >file; git commit -qam two; echo new >new").OK()
	e.Sbx("diff", "work").OK().Prints("+two", "+new")
	e.Sbx("diff", "--stat", "--latest").OK().Prints("2 files changed")
	e.Sbx("diff", "worm").Exits(125).Says(`did you mean "work"`)
}

func TestTheFirstCloneUsesAGrantedCredential(t *testing.T) {
	e := checkout(t)
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + e.Root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hush" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	e.Config("[credentials.forge]\nurl = %q\nfile = %q", server.URL, e.Write("~/token", "http://me:hush@"+server.Listener.Addr().String()+"\n"))
	spawn(e, "without", server.URL+"/project", "true").Fails().Says("cannot clone")
	spawn(e, "with", server.URL+"/project", "cat .git/config file", "--credential", "forge").OK()
	e.Sbx("logs", "with").Prints("one", server.URL+"/project").Omits("hush")

	e.Sh("git remote add origin git@127.0.0.1:project")
	spawn(e, "local", ".", "git switch -qc pushed; git push -q origin pushed", "--credential", "forge").OK()
	e.Run("git", "branch").Prints("pushed")
}

func TestOnlyTheFirstCloneUsesTheSSHAgent(t *testing.T) {
	e := checkout(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	e.Sh(fmt.Sprintf(`cd ..; mkdir -p ~/.ssh; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "[127.0.0.1]:%d $(cat host.pub)" >~/.ssh/known_hosts`, port))
	config := e.Write("../sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\n"+
		"PasswordAuthentication no\nKbdInteractiveAuthentication no\n", e.Root))
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			socket, _ := conn.File()
			conn.Close()
			sshd := exec.Command("/usr/sbin/sshd", "-i", "-f", config)
			sshd.Stdin, sshd.Stdout = socket, socket
			_ = sshd.Run() // the client reports a failure
			socket.Close()
		}
	}()
	repo := fmt.Sprintf("ssh://127.0.0.1:%d%s", port, e.Project)
	spawn(e, "without", repo, "true").Fails().Says("cannot clone")

	e.Setenv("SSH_AUTH_SOCK", e.Path("../agent"))
	e.Start(e.Command("ssh-agent", "-D", "-a", e.Path("../agent"))).Await("SSH_AUTH_SOCK")
	e.Sh("ssh-add -q ../user")
	spawn(e, "with", repo, `grep one file && test -z "$SSH_AUTH_SOCK"`).OK()
}
