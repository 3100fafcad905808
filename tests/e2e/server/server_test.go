// Package server tests sylph-sbx server with curl, and with a JSON-RPC library
// that shares no code with it.
package server

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sourcegraph/jsonrpc2"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

func TestMain(m *testing.M) { harness.Main(m) }

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func connect(t testing.TB, e *harness.Env) *jsonrpc2.Conn {
	cmd := e.Command("sylph-sbx", "server")
	pipes := struct {
		io.Reader
		io.WriteCloser
	}{assert.Must(cmd.StdoutPipe()), assert.Must(cmd.StdinPipe())}
	e.Start(cmd)
	client := jsonrpc2.NewConn(t.Context(), jsonrpc2.NewPlainObjectStream(pipes), nil)
	t.Cleanup(func() { client.Close() })
	return client
}

type params map[string]any

func call[R any](t testing.TB, client *jsonrpc2.Conn, method string, p params) (result R) {
	t.Helper()
	if err := client.Call(t.Context(), method, p, &result); err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	return result
}

func TestMethodsReturnWhatTheCommandsPrint(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("README", "old\n")
	e.Git()
	e.Config("[actions.check]\ncommand = 'cat README; echo red >&2; exit 3'\n")
	e.Sbx("spawn", "shell", "--name", "fix-it", "--repo", ".", "--prompt", "echo new >README; echo one; echo two; exit 1").Exits(1)
	client := connect(t, e)
	for _, c := range []struct {
		method  string
		params  params
		command string
		holds   string
	}{
		{"agents.list", nil, "list", "fix-it"},
		{"inbox", params{"all": true}, "inbox --all", "failed"},
		{"timeline", params{"lines": 1}, "timeline --lines 1", "fix-it"},
		{"agent.logs", params{"target": "fix", "lines": 3}, "logs --lines 3 fix-it", "two"},
		{"agent.diff", params{"target": "--latest"}, "diff fix-it", "+new"},
		{"actions.list", nil, "action list", "check"},
	} {
		var printed any
		e.Sbx(append(strings.Fields(c.command), "--json")...).OK().Prints(c.holds).JSON(&printed)
		if diff := cmp.Diff(printed, call[any](t, client, c.method, c.params)); diff != "" {
			t.Errorf("%s differs from %s --json:\n%s", c.method, c.command, diff)
		}
	}
	ran := string(call[json.RawMessage](t, client, "actions.run", params{"target": "fix", "action": "check"}))
	if ran != `{"name":"fix-it","action":"check","exit_code":3,"stdout":"new\n","stderr":"red\n","truncated":false}` {
		t.Errorf("actions.run gave %s", ran)
	}
	err := client.Call(t.Context(), "agent.logs", params{"target": "fix-ti"}, nil)
	if failed, ok := errors.AsType[*jsonrpc2.Error](err); !ok || failed.Code != -32001 || !strings.Contains(failed.Message, `did you mean "fix-it"`) {
		t.Errorf("a wrong name gave %v", err)
	}
}

func TestAnActionHoldsNoOtherRequestUp(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Config("[actions.wait]\ncommand = 'until [ -e %s/go ]; do sleep 0.02; done; echo went'\n", e.Project)
	e.Sbx("spawn", "shell", "--name", "s", "--ro", e.Project, "--prompt", "true").OK()
	cmd := e.Command("sylph-sbx", "server")
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":2,"method":"actions.run","params":["s","wait"]}` + "\n{broken\n" + ping)
	server := e.Start(cmd).Await(`"ok":true`)
	e.Write("go", "")
	server.Wait().OK().Prints("-32700", `"stdout":"went\n"`)
}

func listen(e *harness.Env, flags ...string) string {
	server := e.Start(e.Command("sylph-sbx", append([]string{"server", "--listen", "127.0.0.1:0"}, flags...)...)).Await("/rpc\n")
	return regexp.MustCompile(`http://\S+`).FindString(server.Output())
}

func curl(e *harness.Env, args ...string) harness.Result {
	return e.Run("curl", append([]string{"-s", "-w", "status %{http_code}"}, args...)...).OK()
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	url := listen(e, "--token", "s3cret")
	const bearer = "Authorization: Bearer s3cret"
	curl(e, "-H", bearer, "-d", `{"jsonrpc":"2.0","id":1,"method":"inbox"}`, url).Prints(`{"jsonrpc":"2.0","id":1,"result":[]}`, "status 200")
	curl(e, "-H", bearer, "-H", "Host: localhost:9", "-d", "[\n"+ping+",\n1]", url).Prints(`[{`, `"ok":true`, "-32600", "status 200")
	curl(e, "-H", bearer, "-d", `{"jsonrpc":"2.0","method":"ping"}`, url).Prints("status 204")
	curl(e, "-H", bearer, "-d", "", url).Prints("-32700", "status 200")
	curl(e, "-H", bearer, url).Prints("status 405")
	curl(e, "-H", bearer, "-d", ping, url+"x").Prints("status 404")
	curl(e, "-H", bearer, "-d", "@"+e.Write("large", ping+strings.Repeat(" ", 1<<20)), url).Prints("1 MiB", "status 413")
	for _, wrong := range []string{"Authorization:", "Authorization: Bearer", "Authorization: Bearer s3cre", "Authorization: Basic s3cret"} {
		curl(e, "-H", wrong, "-d", ping, url).Prints("status 401").Omits("result")
	}
	for _, foreign := range []string{"Origin: https://site.test", "Origin: null", "Origin: http://localhost:3000", "Host: site.test"} {
		curl(e, "-H", bearer, "-H", foreign, "-d", ping, url).Prints("status 403").Omits("result")
	}
}

func TestTokenSources(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	accepts := func(token string, flags ...string) {
		curl(e, "-H", "Authorization: Bearer "+token, "-d", ping, listen(e, flags...)).Prints("status 200")
	}
	e.Sbx("server", "--listen", "127.0.0.1:0").Exits(125).Says("needs a token", "--token-file")
	e.Sbx("server", "--token", "t").Exits(125).Says("--listen")
	e.Setenv("BERTH_SERVER_TOKEN", "berth")
	accepts("berth")
	e.Setenv("SYLPH_SERVER_TOKEN", "sylph")
	accepts("sylph")
	accepts("file", "--token-file", e.Write("token", "\uFEFFfile\r\n"))
	e.Sbx("server", "--listen", "127.0.0.1:0", "--token-file", e.Write("token", "\n")).Exits(125).Says("is empty")
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "8765", ""} {
		e.Sbx("server", "--listen", address).Exits(125).Says("not a loopback address")
	}
}

// BenchmarkPing waits for each answer before it asks again.
func BenchmarkPing(b *testing.B) {
	client := connect(b, harness.New(b))
	for b.Loop() {
		call[json.RawMessage](b, client, "ping", nil)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}

func TestVerbsOnARunningSession(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("spawn", "shell", "--background", "--name", "try", "--count", "1", "--memory", "100M", "--prompt", "echo mine | tee /tmp/note; sleep 600").OK()
	client, it := connect(t, e), params{"target": "try-1"}
	answer := func(method string, p params) string { return string(call[json.RawMessage](t, client, method, p)) }
	harness.Eventually(t, "peek shows its step", func() bool { return strings.Contains(answer("agent.peek", it), `\nmine"`) })
	assert.Contains(t, answer("agent.attach", params{"target": "try", "command": "cat /tmp/note; exit 2"}), `"exit_code":2,"stdout":"mine\n"`)
	assert.Contains(t, client.Call(t.Context(), "agent.steer", params{"target": "try", "text": "hello"}, nil).Error(), "takes no message")
	answer("agent.resize", params{"target": "try-1", "memory": "120M", "cpus": 0.5})
	answer("agent.pause", it)
	e.Sbx("timeline", "try-1").Prints("resized: memory 120 MiB, cpus 0.5")
	assert.Contains(t, answer("agent.compare", params{"target": "try"}), `"state":"paused"`, `"check":"none"`)
	answer("agent.unpause", it)
	assert.Contains(t, answer("agent.stop", it), `"state":"stopped"`)
	assert.Contains(t, answer("agent.resume", it), `"state":"queued"`)
	answer("agent.stop", it)
	assert.Contains(t, answer("agent.wait", it), `"exit_code":143`)
	assert.Contains(t, answer("inbox.ack", it), `"ok":true`)
}

func TestVerbsOnASessionsWork(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	mockapi.Start(t).WithTwoSteps(e, "fix")
	e.Sh("git init -q --bare ../github.git; git remote add origin ../github.git")
	e.PrependPath(filepath.Dir(e.Write("~/tools/gh", "#!/bin/sh\necho https://example.org/pull/1\n")))
	client, it := connect(t, e), params{"target": "fix"}
	answer := func(method string, p params) string { return string(call[json.RawMessage](t, client, method, p)) }

	assert.Contains(t, answer("agent.steps", it), `"paths":["first"]`, `"paths":["second"]`)
	if patch := answer("agent.diff", params{"target": "fix", "step": 1}); !strings.Contains(patch, "+one") || strings.Contains(patch, "+two") {
		t.Errorf("step 1 is %s", patch)
	}
	assert.Contains(t, client.Call(t.Context(), "agent.resume", params{"target": "fix", "step": 9}, nil).Error(), "it has 1 to 2")
	assert.Contains(t, answer("agent.handoff", params{"target": "fix", "dir": e.Project, "step": 1}), `"sylph/fix"`)
	assert.Contains(t, answer("agent.pr", params{"target": "fix", "dir": e.Project}), "https://example.org/pull/1")
	answer("agent.resume", params{"target": "fix", "step": 1, "prompt": "Go on"})
	answer("agent.wait", it)
	answer("agent.apply", it)
	assert.Equal(t, "the checkout and the remote", e.Sh("cat first; test ! -e second; git -C ../github.git show sylph/fix:second"), "one\ntwo\n")
}
