package network

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestModes(t *testing.T)     { modes(t) }
func TestRootModes(t *testing.T) { modes(t) }

func modes(t *testing.T) {
	t.Parallel()
	e, address := harness.New(t), serve(t, lanHost, hello)
	// One line for each way out: HTTP, CONNECT, SOCKS5, and around the proxy.
	script := `for way in "" --proxytunnel "--socks5-hostname ${SYLPH_GATEWAY:-127.0.0.1:$1}" "--noproxy *"; do
		(set -f; curl -sf $way http://` + address + `) || echo no; done`
	for flags, want := range map[string]string{
		"":                                     "hello hello no hello",
		"--net none":                           "no no no no",
		"--net allowlist":                      "no no no no",
		"--net public":                         "no no no no",
		"--allow-host " + lanHost:              "no no no no",
		"--allow-host " + address:              "hello hello hello no",
		"--net public --allow-host " + address: "hello hello hello no",
	} {
		result := sh(e, strings.Replace(script, "$1", freePort(t), 1), strings.Fields(flags)...).OK()
		if got := strings.Join(strings.Fields(result.Stdout), " "); got != want {
			t.Errorf("%q: got %q, want %q", flags, got, want)
		}
	}
}

func TestRefusalsExplainThemselves(t *testing.T) {
	t.Parallel()
	e, open, closed, dead := harness.New(t), serve(t, lanHost, hello), serve(t, lanHost, hello), lanHost+":"+freePort(t)
	sh(e, fmt.Sprintf(`for to in %s %s %[2]s %s; do curl -s -w '%%{http_code}\n' http://$to; done`, open, closed, dead),
		"--allow-host", open, "--allow-host", dead, "--report", e.Root+"/report.json").OK().
		Prints("hello\n200", closed+" is not on the allowlist; allow it with --allow-host "+closed+"\n403", "connection refused\n502").
		Says("sylph-sbx: the gateway refused " + closed + "; allow a host with --allow-host\n")
	var report struct {
		Reached []string `json:"hosts_reached"`
		Refused []string `json:"hosts_refused"`
	}
	if err := json.Unmarshal([]byte(e.Read(e.Root+"/report.json")), &report); err != nil || fmt.Sprint(report) != "{["+open+"] ["+closed+"]}" {
		t.Errorf("the report has %v: %v", report, err)
	}
	sh(e, "curl -s http://"+open, "--net", "public").Prints("private network; allow it with --allow-host " + open)
}

func TestBadNetworkFlags(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Config("[credentials.forge]\nurl = 'https://%s'\nfile = '~/absent'\n", site)
	taken := portOf(serve(t, "127.0.0.1", hello))
	for flags, want := range map[string]string{
		"--allow-host https://site.test": "without a scheme",
		"--allow-host @carg":             `did you mean "@cargo"`,
		"--allow-host a.test,b.test":     "an entry of its own",
		"--allow-host .site.test":        "write *.DOMAIN",
		"--credential froge":             `did you mean "forge"`,
		"--credential forge":             "absent: no such file",
		"--ssh":                          "ssh-agent",
		"--net none --host-port 80":      "ports from 1024",
		"--net none --publish " + taken:  "--publish PORT:" + taken,
	} {
		sh(e, "echo ran", strings.Fields(flags)...).Exits(125).Says(want).Omits("ran\n")
	}
	port := freePort(t)
	sh(e, "true", "--net", "none", "--publish", port, "--publish", port).OK()
	sh(e, "true", "--net", "none", "--publish", port, "--host-port", port).Exits(125).Says("leave out --host-port " + port)
	e.Setenv("SSH_AUTH_SOCK", e.Write("~/dead-agent", ""))
	sh(e, "true", "--ssh").Exits(125).Says("leads to none", "ssh-agent")
	sh(e, "true", "--net", "host", "--allow-host", site).OK().Says("no effect under --net host")
}

func TestHostPort(t *testing.T) {
	t.Parallel()
	e, open, closed := harness.New(t), portOf(serve(t, "127.0.0.1", hello)), portOf(serve(t, "127.0.0.1", hello))
	script := fmt.Sprintf("curl -sf localhost:%s || echo no; curl -sf localhost:%s || echo no", open, closed)
	sh(e, script, "--net", "public").Prints("no\nno\n")
	sh(e, script, "--net", "public", "--host-port", open).Prints("hello\nno\n")
	sh(e, script, "--net", "none", "--host-port", open).Prints("hello\nno\n")
	sh(e, script, "--allow-host", "localhost:"+open).Prints("hello\nno\n")
	sh(e, script, "--host-port", open).Prints("hello\nhello\n")
}

func TestPublish(t *testing.T) {
	t.Parallel()
	e, port := harness.New(t), freePort(t)
	job := e.Start(e.Command("sylph-sbx", "--net", "public", "--publish", port+":8000", "--", "sh", "-c",
		e.Install("serve")+" & until curl -sf localhost:8000; do sleep 0.02; done; wait")).Await("hello")
	e.Run("curl", "-s", "127.0.0.1:"+port).OK().Prints("hello")
	e.Run("curl", "-s", lanHost+":"+port).Exits(7)
	job.Signal(syscall.SIGTERM)
	job.Wait()
	e.Run("curl", "-s", "127.0.0.1:"+port).Exits(7)
}

func TestHostsProxyAndNoProxy(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// Go never proxies a loopback address. This one leads there too.
	address := "0.0.0.0:" + portOf(serve(t, "127.0.0.1", hello))
	e.Setenv("HTTP_PROXY", "me:proxy-pw@"+serve(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "proxied ", r.RequestURI)
	}))
	script := "env; curl -s http://" + address
	sh(e, script, "--allow-host", address).Prints("proxied http://" + address).Omits("proxy-pw")
	e.Setenv("NO_PROXY", "0.0.0.0")
	sh(e, script, "--allow-host", address).Prints("hello")
}

func TestHostsProxyOverTLS(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	certificate := serveSite(t, e, "https", hello)
	e.Config("[credentials.site]\nurl = 'https://%s'\nfile = %q\n", site, e.Write("~/token", token))
	const tunnel, relayed = "curl -sS --cacert site.pem https://site.test", `curl -sS -H "Token: $SYLPH_SITE_TOKEN" $SYLPH_SITE_URL`
	sh(e, tunnel, "--allow-host", site).Fails().Says("502")
	sh(e, relayed, "--credential", "site").Prints("certificate")

	e.Setenv("SSL_CERT_FILE", certificate)
	sh(e, tunnel, "--allow-host", site).OK().Prints("hello")
	sh(e, relayed, "--credential", "site").OK().Prints("hello")
}
