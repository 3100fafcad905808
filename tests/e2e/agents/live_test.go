package agents

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

func (w world) awaitOutput(want string, args ...string) {
	harness.Eventually(w.t, strings.Join(args, " ")+" shows "+want, func() bool { return strings.Contains(w.Sbx(args...).Stdout, want) })
}

// startStep spawns an agent, and returns when it is in a step that lasts until the file go exists.
func (w world) startStep() {
	w.api.Run("[ ! -e began ] || exit 0; touch began; until [ -e go ]; do sleep 0.1; done; touch ended", false)
	w.Sbx("spawn", w.agent, "--background", "--name", "a", "--repo", ".", "--prompt", "FIRST TASK").OK()
	w.awaitOutput("began", "diff", "--stat", "a")
}

func (w world) startOnTerminal(flags string) {
	w.Start(w.Command("sh", "-c", "sleep 600 | TERM=xterm script -qc 'stty rows 40 cols 120; sylph-sbx spawn "+w.agent+" "+flags+"' /dev/null"))
}

func TestSteerReachesTheNextStep(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.startStep()
		w.awaitOutput("touch began", "peek", "a") // a CLI may tell of a step after it has begun
		w.Sbx("steer", "a", "CHANGE OF PLAN").OK()
		w.Sbx("attach", "a", "--", "touch", "go").OK()
		w.Sbx("wait", "a").OK()
		w.Sbx("timeline", "a").Prints("steered: CHANGE OF PLAN", "delivered: CHANGE OF PLAN")
		w.Sbx("diff", "--stat", "a").Prints("ended")
		if next := w.api.Requests()[1].Body; !strings.Contains(next, "FIRST TASK") || strings.Count(next, "CHANGE OF PLAN") != 1 {
			t.Errorf("the request after the step should have the task, and the message once:\n%s", w.Sbx("logs", "a"))
		}
	})
}

func TestSteerNowInterruptsAStep(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.startStep()
		w.Sbx("steer", "--now", "a", "STOP THAT").OK()
		w.Sbx("wait", "a").OK()
		w.Sbx("timeline", "a").Prints("delivered: STOP THAT")
		w.Sbx("diff", "--stat", "a").Omits("ended")
		if !w.api.Saw("FIRST TASK", "STOP THAT") {
			t.Errorf("the message did not reach the conversation:\n%s", w.Sbx("logs", "a"))
		}
	})
}

func TestAnInteractiveAgentIsIdleAndSteered(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(w.Sbx("peek", "a"), w.Sbx("logs", "a"))
			}
		})
		w.startOnTerminal(`--name a --repo . --prompt Work --notify "command:echo \$SYLPH_EVENT >>~/told"`)
		w.awaitOutput("Done.", "inbox")
		w.Sbx("list").Prints("running (idle)")
		w.awaitOutput("Done.", "peek", "a")
		w.Sbx("steer", "a", "ONE MORE\nTHING").OK()
		w.awaitOutput("delivered: ONE MORE THING", "timeline", "a")
		harness.Eventually(t, "the notifier is told twice", func() bool { return w.Exists("~/told") && strings.Count(w.Read("~/told"), "idle") >= 2 })
		w.awaitOutput("+hello\n+hello", "diff", "a")
		w.Sbx("logs", "a").Prints("user: ONE MORE\nTHING", "echo hello", "Done.")
		w.Sbx("stop", "a").OK()
		w.Sbx("output", "a").Prints("Done.")
	})
}

func TestAnInteractiveAgentWaitsForALimitAndFreesTheBudget(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(w.Sbx("peek", "a"), w.Sbx("logs", "a"), w.Sh("tail -n 4 $(find ~/.local/state -path '*/agent/*' -name '*-*.jsonl') | cut -c-1500"))
			}
		})
		w.Config("net = 'allowlist'\nmemory = '2G'\nbudget.memory = '3G'\nenv = ['CLAUDE_CODE_MAX_RETRIES=0']\n%s", w.api.Config(w.Path("~/key")))
		var lifted atomic.Bool
		w.api.Guard(func(reply http.ResponseWriter, _ mockapi.Request, _ bool) bool {
			return !lifted.Load() && mockapi.Refuse(reply, http.StatusTooManyRequests, "usage_limit_reached", `"resets_in_seconds":2`)
		})
		w.startOnTerminal("--name a --repo . --prompt Work")
		w.awaitOutput("usage limit", "inbox")
		lifted.Store(true)
		w.awaitOutput("Done.", "inbox")
		w.Sbx("diff", "a").Prints("+hello")
		w.Sbx("timeline", "a").Prints("waiting: the usage limit")
		w.Sbx("true").OK() // two caps of 2G do not fit
		w.Sbx("stop", "a").OK()
	})
}

// A usage limit meets the second request, and the login expires while the session waits.
func TestItWaitsForALimitAndALoginAndCarriesOn(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		var requests atomic.Int32
		relay := httputil.NewSingleHostReverseProxy(assert.Must(url.Parse(w.api.URL)))
		login := func(expires time.Time) {
			claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix()))
			w.Write("~/login.new", fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"sk-ant-oat01-%s","expiresAt":%d},"tokens":{"access_token":"made.%[1]s.up"}}`,
				claims, expires.UnixMilli()))
			assert.NoError(t, os.Rename(w.Path("~/login.new"), w.Path("~/login.json")))
		}
		front := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && requests.Add(1) == 2 {
				login(time.Now().Add(-time.Hour))
				reply.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
				reply.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(time.Now().Unix()+2))
				reply.Header().Set("X-Should-Retry", "false")
				http.Error(reply, `{"error":{"type":"usage_limit_reached","message":"usage limit","resets_in_seconds":2}}`, http.StatusTooManyRequests)
				return
			}
			r.Header.Set("Authorization", "Bearer "+mockapi.Key)
			relay.ServeHTTP(reply, r)
		}))
		defer front.Close()
		login(time.Now().Add(time.Hour))
		w.Config("net = 'allowlist'\n[agents.%s]\nbase-url = %q\ncredential-file = '~/login.json'\n%s", w.agent, front.URL, dear)
		w.Sbx("spawn", w.agent, "--background", "--name", "a", "--repo", ".", "--model", "dear", "--prompt", "FIRST TASK",
			"--verify", "grep hello hello.txt", "--attempts", "1").OK()
		w.awaitOutput("expired", "inbox")
		login(time.Now().Add(2 * time.Hour))
		w.Sbx("wait", "a").OK()
		w.Sbx("timeline", "a").Prints("usage limit")
		if s := w.status("a"); s.CostUSD != 2 || !w.api.Saw("FIRST TASK", "Carry on") {
			t.Errorf("it should go on in the same conversation, and pay for two replies: %+v\n%s", s, w.Sbx("logs", "a"))
		}
	})
}
