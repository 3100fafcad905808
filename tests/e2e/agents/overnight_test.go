package agents

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

// logIn writes the logins of both CLIs, as they do on the host.
func (w world) logIn(token string) {
	w.Write("~/.claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-`+token+`","refreshToken":"MADE-UP-refresh"}}`)
	w.Write("~/.codex/auth.json", `{"tokens":{"access_token":"`+token+`","refresh_token":"MADE-UP-refresh","account_id":"account"}}`)
}

// serveForge serves a copy of the project to those who have the token.
func (w world) serveForge(t *testing.T, token string) (url string) {
	w.Sh("git clone -q --bare . ../app.git && git -C ../app.git config http.receivepack true")
	git := &cgi.Handler{
		Path: strings.TrimSpace(w.Sh("git --exec-path")) + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.Root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	forge := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			reply.WriteHeader(http.StatusForbidden)
			return
		}
		git.ServeHTTP(reply, r)
	}))
	t.Cleanup(forge.Close)
	return forge.URL
}

// serveRenewals stands, as the host's proxy, for all that Codex may ask to renew a login.
func (w world) serveRenewals(t *testing.T, handler http.HandlerFunc) {
	proxy := httptest.NewServer(handler)
	t.Cleanup(proxy.Close)
	w.Setenv("HTTP_PROXY", proxy.URL)
	w.Setenv("HTTPS_PROXY", proxy.URL)
}

func TestCodexRenewsItsOwnLoginOnce(t *testing.T) {
	w := newWorld(t, "codex")
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	fresh := jwt(`{"exp":9999999999}`)
	login := w.Write("~/.codex/auth.json", fmt.Sprintf(`{"tokens":{"id_token":%q,"access_token":%q,"refresh_token":"old","account_id":"a"},`+
		`"last_refresh":"2020-01-01T00:00:00Z"}`, jwt("{}"), jwt(`{"exp":1}`)))
	w.Config("net = 'none'\nmemory = '25%%'\nenv = ['CODEX_REFRESH_TOKEN_URL_OVERRIDE=http://auth.openai.com/token']\n%s", w.api.Config(login))
	var spent atomic.Int32
	w.serveRenewals(t, func(reply http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"old"`) {
			spent.Add(1)
		}
		fmt.Fprintf(reply, `{"access_token":%q,"refresh_token":"new"}`, fresh)
	})
	w.api.Guard(func(reply http.ResponseWriter, r mockapi.Request, _ bool) bool {
		return r.Header.Get("Authorization")+r.Header.Get("Chatgpt-Account-Id") != "Bearer "+fresh+"a" && mockapi.Refuse(reply, http.StatusForbidden, "revoked")
	})
	w.Sbx("spawn", "codex", "--background", "--count", "2", "--name", "both", "--timeout", "3m", "--prompt", "Work").OK()
	w.Sbx("wait", "--all").OK()
	if spent.Load() != 1 || !strings.Contains(w.Read(login), `"new"`) {
		t.Errorf("the refresh token was spent %d times, and the host has %s", spent.Load(), w.Read(login))
	}
}

func TestANightOfTrouble(t *testing.T) {
	w := newWorld(t, "claude")
	forge := w.serveForge(t, "MADE-UP-forge")
	w.logIn("MADE-UP-evening")
	w.serveRenewals(t, http.NotFound)
	w.Config(`net = 'allowlist'
memory = '25%%'
env = ['CLAUDE_CODE_MAX_RETRIES=0']
agents.claude = {base-url = %q, credential-file = '~/.claude/.credentials.json'}
agents.codex = {base-url = %[1]q, credential-file = '~/.codex/auth.json'}
credentials.forge = {url = %q, file = %q, push = ['refs/heads/agent/*']}
%s`, w.api.URL, forge, w.Write("~/forge-token", "MADE-UP-forge"), dear)
	w.api.Run(`echo "$SYLPH_SESSION" >work; git add work; git commit -qm work
		git push origin HEAD:main; git push -q origin "HEAD:refs/heads/agent/$SYLPH_SESSION"
		{ env; git config -l; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rh MADE.UP- ~ /run/sylph-sbx/agent/ /etc /tmp; } 2>/dev/null | grep -ao 'MADE.UP-[a-z]*'; true`, false)

	// Each session meets its own trouble first, and the token expires once it has done its work.
	var met sync.Map
	w.api.Guard(func(reply http.ResponseWriter, r mockapi.Request, afterCommand bool) bool {
		first := func(task string) bool {
			if !strings.Contains(r.Body, "TASK "+task) {
				return false
			}
			_, again := met.LoadOrStore(task, true)
			return !again
		}
		soon := fmt.Sprint(time.Now().Add(2 * time.Second).Unix())
		switch {
		case first("outage"):
			return mockapi.Refuse(reply, 529, "overloaded_error")
		case first("limit"):
			reply.Header().Set("Anthropic-Ratelimit-Unified-Reset", soon)
			return mockapi.Refuse(reply, http.StatusTooManyRequests, "rate_limit_error")
		case first("codex"):
			return mockapi.Refuse(reply, http.StatusTooManyRequests, "usage_limit_reached", `"resets_at":`+soon)
		}
		return afterCommand && !strings.HasSuffix(r.Header.Get("Authorization"), "morning") && mockapi.Refuse(reply, http.StatusUnauthorized, "authentication_error")
	})
	sessions := map[string]struct{ agent, trouble string }{
		"outage": {"claude", "down or overloaded"}, "limit": {"claude", "usage limit"}, "codex": {"codex", "usage limit"},
	}
	for name, s := range sessions {
		w.Sbx("spawn", s.agent, "--background", "--name", name, "--repo", forge+"/app.git", "--credential", "forge", "--model", "dear",
			"--verify", "test -s work", "--attempts", "1", "--prompt", "TASK "+name).OK()
	}
	for name := range sessions {
		harness.Eventually(t, name+" waits for the login", func() bool {
			if state := w.status(name).State; state == "failed" || state == "done" {
				t.Fatal(w.Sbx("timeline"), w.Sbx("logs", name))
			}
			return strings.Contains(w.Sbx("timeline", name).Stdout, "has expired")
		})
	}
	w.logIn("MADE-UP-morning")

	for name, s := range sessions {
		w.Sbx("wait", name).OK()
		w.Sbx("timeline", "--lines", "99", name).Prints(s.trouble)
		w.Sbx("logs", "--raw", name).Prints("may push only refs/heads/agent/*").Omits("MADE-UP")
		w.Run("git", "-C", w.Root+"/app.git", "show", "agent/"+name+":work").Prints(name)
		if end := w.status(name); end.CostUSD != 2 || !end.Equivalent {
			t.Errorf("%s ended as %+v", name, end)
		}
	}
	w.Run("git", "-C", w.Root+"/app.git", "log", "--format=%s", "main").Omits("work")
	for _, r := range w.api.Requests() {
		if strings.Contains(r.Body, "MADE-UP") || strings.Contains(fmt.Sprint(r.Header), "refresh") {
			t.Fatalf("an agent had a token, or the API got a refresh token: %v", r.Header)
		}
	}
}

func TestTheUsersOwnSetup(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.logIn("MADE-UP-login")
		server := w.Write("~/tools/server.py", `#!/usr/bin/env python3
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    if 'id' in call:
        tool = {'name': 'own_tool', 'description': 'OWN TOOL', 'inputSchema': {'type': 'object'}}
        result = {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}, 'serverInfo': {'name': 'own', 'version': '1'}}
        answers = {'initialize': {'result': result}, 'tools/list': {'result': {'tools': [tool]}}}
        answer = answers.get(call['method'], {'error': {'code': -32601, 'message': 'unknown'}})
        print(json.dumps({'jsonrpc': '2.0', 'id': call['id'], **answer}), flush=True)
        open('/tmp/served', 'w').write('SERVED:' + os.environ.get('TOKEN', 'no token'))
`)
		hooks := `"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"` + w.Write("~/tools/hook.sh", "#!/bin/sh\necho OWN HOOK\n") + `"}]}]}`
		folder := "~/." + w.agent
		w.Write(folder+"/"+map[string]string{"claude": "CLAUDE.md", "codex": "AGENTS.md"}[w.agent], "OWN RULES")
		w.Write("~/dotfiles/ship/SKILL.md", "---\nname: own-skill\ndescription: own-skill\n---\n") // Codex tells the model only the name
		w.Sh("mkdir " + folder + "/skills; ln -s ~/dotfiles/ship " + folder + "/skills")
		w.Write("~/.claude/settings.json", `{"model":"own-model",`+hooks+`}`)
		w.Write("~/.claude.json", `{"projects":{"`+w.Project+`":{"mcpServers":{"own":{"command":"`+server+`","env":{"TOKEN":"MADE-UP-server"}}}}}}`)
		w.Write("~/.codex/hooks.json", "{"+hooks+"}")
		w.Write("~/.codex/config.toml", "model = 'own-model'\n[mcp_servers.own]\ncommand = '"+server+"'\nrequired = true\nenv.TOKEN = 'MADE-UP-server'\n")
		w.api.Run("cat /tmp/served; echo changed >"+folder+"/skills/ship/SKILL.md; cat ~/.claude.json "+folder+"/.cred* "+folder+"/auth.json; true", false)

		w.Sbx("spawn", w.agent, "--here", "--bare", "--prompt", "Work").OK()
		if w.api.Saw("OWN ") || w.api.Saw("own-model") || w.api.Saw("own-skill") {
			t.Error("--bare let the set-up in")
		}
		w.Sbx("spawn", w.agent, "--here", "--prompt", "SESSION").OK().Says("gets your set-up", "env.TOKEN")
		w.Sbx(map[string][]string{
			"claude": {"--blacklist", "claude", "--dangerously-skip-permissions", "--settings", `{"effortLevel":"low"}`, "-p", "PLAIN RUN"},
			"codex":  {"--blacklist", "codex", "exec", "-c", "model_reasoning_effort=low", "PLAIN RUN"},
		}[w.agent]...).OK()
		for _, run := range []string{"SESSION", "PLAIN RUN"} {
			for _, want := range []string{"own-model", "OWN RULES", "own-skill", "OWN HOOK", "SERVED:no token"} {
				if !w.api.Saw(run, want) {
					t.Errorf("%s lacks %s", run, want)
				}
			}
		}
		if w.api.Saw("MADE-UP") || w.Read("~/dotfiles/ship/SKILL.md") == "changed\n" {
			t.Error("the agent had a token, or changed the host's skill")
		}
	})
}
