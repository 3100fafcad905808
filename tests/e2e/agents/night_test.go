package agents

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

// serveSSH gives the user an ssh agent, and the alias "forge" for a real sshd.
func (w world) serveSSH(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	port := listener.Addr().(*net.TCPAddr).Port
	w.Write("~/.ssh/config", fmt.Sprintf("Host forge\n  HostName 127.0.0.1\n  Port %d\n", port))
	w.Sh(fmt.Sprintf(`cd ~/.ssh; for key in mine host; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "[127.0.0.1]:%d $(cat host.pub)" >known_hosts`, port))
	config := w.Write("~/sshd_config", fmt.Sprintf("HostKey %s/.ssh/host\nAuthorizedKeysFile %[1]s/.ssh/mine.pub\nStrictModes no\n", w.Home))
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket, _ := conn.File() // the client reports any failure
			conn.Close()
			sshd := exec.Command("/usr/sbin/sshd", "-i", "-f", config)
			sshd.Stdin, sshd.Stdout = socket, socket
			go func() { _ = sshd.Run(); socket.Close() }()
		}
	}()
	w.Setenv("SSH_AUTH_SOCK", w.Root+"/ssh-agent")
	w.Start(w.Command("ssh-agent", "-D", "-a", w.Getenv("SSH_AUTH_SOCK"))).Await("Agent pid")
	w.Sh("ssh-add -q ~/.ssh/mine")
}

// desktop is a notification service that keeps the bodies.
type desktop chan string

func (d desktop) Notify(_ string, _ uint32, _, _, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	d <- body
	return 1, nil
}

func (w world) serveDesktop(t *testing.T) desktop {
	const service = "org.freedesktop.Notifications"
	address := "unix:path=" + w.Root + "/bus"
	w.Start(w.Command("dbus-daemon", "--session", "--print-address", "--address="+address)).Await(address)
	w.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	bus, err := dbus.Connect(address)
	assert.NoError(t, err)
	t.Cleanup(func() { bus.Close() })
	shown := make(desktop, 1)
	assert.NoError(t, bus.Export(shown, "/org/freedesktop/Notifications", service))
	_, err = bus.RequestName(service, 0)
	assert.NoError(t, err)
	return shown
}

func TestANightFromCloneToNotification(t *testing.T) {
	w := newWorld(t, "claude")
	w.serveSSH(t)
	shown, posted := w.serveDesktop(t), make(chan string, 1)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer slack.Close()
	w.Write("go.mod", "module example.org/repo\n")
	w.Write("doc.go", "package repo\n")
	w.Sh("git add -A && git commit -qm go && git clone -q --bare . ../repo.git")

	name := strings.TrimSpace(w.Sh(`sylph-sbx spawn claude --background --ssh --repo forge:` + w.Root + `/repo.git \
		--prompt "Fix the flaky test suite" --max-cost 5 --model dear \
		--on-complete "cd /workspace/*/ && go test ./... > /workspace/test-results.txt 2>&1" \
		--notify system,slack:` + slack.URL + `/XXX`))
	w.Sbx("wait", name).OK()

	message := name + ": done, $2.00: Done."
	if len(shown) == 0 || len(posted) == 0 || <-shown != message || <-posted != `{"text":"`+message+`","unfurl_links":false,"unfurl_media":false}` {
		t.Errorf("the desktop and Slack should each get %q:\n%s", message, w.Sbx("logs", name))
	}
	w.Sbx("inbox").OK().Prints("ready-for-review", "sylph-sbx diff "+name).Omits("failed")
	w.Sbx("timeline").OK().Prints("--on-complete succeeded", "done")
	w.Sbx("cost", "--history", "24h").OK().Prints(name, "$2.00")
	w.Sbx("diff", name).OK().Prints("+hello")
	w.Run("cat", w.Path("~/.local/state/sylph-sbx/work/"+name+"/workspace/test-results.txt")).Prints("example.org/repo")
}

func TestExampleAgentPushes(t *testing.T) {
	w := newWorld(t, "claude")
	forge := w.serveForge(t, "made-up-push-token")
	w.Config("%s", w.Read(harness.Staged("config-example.toml")))
	w.Write("~/.config/sylph-sbx/local.toml", fmt.Sprintf("net = 'allowlist'\nagents.claude.base-url = %q\n"+
		"[profiles.decoder]\nmemory = '25%%'\ncredentials.push.url = %q\n", w.api.URL, forge))
	w.Sh("git remote add origin " + forge + "/app.git")
	w.Write("~/sylph/git-credentials", strings.Replace(forge, "//", "//bot:made-up-push-token@", 1)+"\n")
	w.Write("~/sylph/shared/notes", "")
	w.Write("~/sylph/decoder/brief.md", "Push")
	w.Write("~/sylph/decoder/claude-token", mockapi.Token)
	w.Write("~/sylph/decoder/forge-token", "forge")
	w.api.Run("git switch -c decoded && echo x >x && git add -A && git commit -qm 'By the agent' && git push; env; git config -l", false)

	w.Sbx("spawn", "claude", "--background", "--profile", "decoder").OK()
	harness.Eventually(t, "the first iteration ends", func() bool { return w.status("decoder").Cause != "" })
	w.Sbx("stop", "decoder").OK()
	w.Run("git", "-C", w.Root+"/app.git", "show", "--stat", "decoded").Prints("By the agent").Omits(".shared")
	w.Sbx("cost").OK().Prints("equiv.").Omits("est.") // a subscription's default model has a price
	if w.api.Saw("made-up-push-token") {
		t.Error("the agent saw the push credential")
	}
}

func TestKeptLogin(t *testing.T) {
	w := newWorld(t, "claude")
	// With an allowlist, a login would bring the vendor's own hosts onto it.
	w.Config("net = 'none'\nhost-ports = [%s]\nenv = ['ANTHROPIC_BASE_URL=%s']\n", w.api.URL[strings.LastIndex(w.api.URL, ":")+1:], w.api.URL)
	spawn := []string{"spawn", "claude", "--agent-state", "login", "--prompt", "Work"}
	w.Sbx(spawn...).Exits(125).Says("claude setup-token", "log in once")

	login := `{"claudeAiOauth":{"accessToken":"` + mockapi.Token + `","expiresAt":99999999999999,"scopes":["user:inference"]}}`
	w.Sbx("--volume", "login:/login", "--env", "LOGIN="+login, "sh", "-c", `echo "$LOGIN" >/login/.credentials.json`).OK()
	w.Sbx(append(spawn, "--max-cost", "1")...).Exits(125).Says("not metered")
	w.Sbx(spawn...).OK().Prints("Done.")
	if got := w.api.Requests()[0].Header.Get("Authorization"); got != "Bearer "+mockapi.Token {
		t.Errorf("it sent %q", got)
	}

	w.Sbx("--volume", "login:/login", "sed", "-i", "s/made-up/revoked/", "/login/.credentials.json").OK()
	w.Sbx(append(spawn, "--loop", "1s", "--env", "CLAUDE_CODE_MAX_RETRIES=0")...).Exits(1).Says("log in again")
	w.Sbx("inbox").OK().Prints("needs-auth")
}

func TestSessionInAnImage(t *testing.T) {
	w := newWorld(t, "claude")
	w.Sh(`mkdir ../image; cp -L --parents /bin/bash /bin/sh /bin/cat $(ldd /bin/bash $(which claude) | grep -o '[[:space:]]/[^ ]*' | sort -u) ../image
		echo 'made in the image' >../image/stamp; tar -C ../image -cf ../image.tar .`)
	w.Sbx("image", "import", "small", w.Root+"/image.tar").OK()
	w.api.Run("cat /stamp >>hello.txt", false)
	w.Sbx("spawn", "claude", "--name", "a", "--image", "small", "--repo", ".", "--prompt", "Work", "--verify", "cat /stamp").OK()
	w.Sbx("diff", "a").OK().Prints("+made in the image")
}
