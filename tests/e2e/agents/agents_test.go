// Package agents runs the real Claude Code and Codex, each with a made-up key
// and in a sandbox whose only way out leads to the mock API.
package agents

import (
	"strings"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

func TestMain(m *testing.M) { harness.Main(m) }

// dear is a model each of whose replies from the mock costs a dollar.
const dear = "[prices.dear]\ninput = 0\noutput = 20000\n"

type world struct {
	*harness.Env
	api   *mockapi.Server
	agent string
	t     testing.TB
}

func newWorld(t *testing.T, agent string) world {
	t.Parallel()
	w := world{harness.New(t), mockapi.Start(t), agent, t}
	w.Config("net = \"allowlist\"\n%s%s", w.api.Config(w.Write("~/key", mockapi.Key+"\n")), dear)
	w.Write("hello.txt", "first\n")
	w.Git()
	return w
}

func eachAgent(t *testing.T, test func(t *testing.T, w world)) {
	t.Parallel()
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { test(t, newWorld(t, agent)) })
	}
}

type session struct {
	State, Cause string
	Iteration    int
	CostUSD      float64 `json:"cost_usd"`
	Equivalent   bool    `json:"cost_equivalent"`
	Refused      []struct{ Host string }
}

func (w world) status(name string) (s session) {
	w.Sbx("status", "--json", name).OK().JSON(&s)
	return s
}

func TestEditAndResume(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		// A repository's settings must not lead the requests elsewhere.
		w.Write(".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:1"}}`)
		w.Sh("git add -A && git commit -qm settings")
		w.api.Run("echo hello >> hello.txt; env | grep -i 'key\\|token'; cat ~/key; true", false)
		w.Sbx("spawn", w.agent, "--name", "edit", "--repo", ".", "--model", "dear", "--prompt", "FIRST TASK").OK()
		w.Sbx("diff", "edit").OK().Prints("+hello")
		w.Sbx("output", "edit").OK().Prints("Done.")
		w.Sbx("logs", "edit").OK().Prints("echo hello", "Done.").Omits(`"type"`)
		if first := w.status("edit"); first.State != "done" || first.CostUSD != 2 || len(first.Refused) > 0 {
			t.Errorf("after the first turn: %+v", first)
		}
		if !w.api.Saw("sylph-placeholder") || w.api.Saw(mockapi.Key) {
			t.Error("the agent should hold a placeholder, and not the key")
		}

		w.Sbx("resume", "--prompt", "SECOND TASK", "edit").OK()
		w.Sbx("wait", "edit").OK()
		w.Sbx("diff", "edit").OK().Prints("+hello\n+hello")
		if second := w.status("edit"); !w.api.Saw("FIRST TASK", "SECOND TASK") || second.CostUSD != 4 {
			t.Errorf("it did not go on with the conversation: %+v", second)
		}
	})
}

func TestRefusedKeyNeedsAuth(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.Write("~/key", "revoked")
		w.Sbx("spawn", w.agent, "--name", "auth", "--loop", "1s", "--prompt", "Work").Fails()
		w.Sbx("inbox").OK().Prints("needs-auth")
		// Left alone, Claude Code tries 11 times in three minutes, and Codex 6 times.
		if s, n := w.status("auth"), len(w.api.Requests()); s.Cause != "needs-auth" || n > 4 {
			t.Errorf("after %d requests: %+v", n, s)
		}
	})
}

func TestBudgetStopsALoop(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.api.Run("true", true)
		w.Sbx("spawn", w.agent, "--name", "spend", "--loop", "1s", "--model", "dear", "--max-cost", "2.5", "--prompt", "Work").Fails()
		if s, n := w.status("spend"), len(w.api.Requests()); s.Cause != "budget" || s.CostUSD != 3 || n != 3 {
			t.Errorf("after %d requests: %+v", n, s)
		}
	})
}

func TestSubscriptionToken(t *testing.T) {
	w := newWorld(t, "claude")
	w.Write("~/key", mockapi.Token)
	w.Setenv("ANTHROPIC_API_KEY", mockapi.Key)
	w.Sbx("run", "--name", "token", ".", "Work").OK()
	w.Sbx("wait", "token").OK()
	header := w.api.Requests()[0].Header
	if header.Get("Authorization") != "Bearer "+mockapi.Token || header.Get("X-Api-Key") != "" || !w.status("token").Equivalent {
		t.Errorf("it sent %v, and ended as %+v", header, w.status("token"))
	}
}

// screen runs a command line on a terminal of its own.
type screen struct {
	t *testing.T
	world
}

func (s screen) tmux(args ...string) string {
	return s.Run("tmux", append([]string{"-S", s.Root + "/tmux"}, args...)...).OK().Stdout
}

func (w world) onScreen(t *testing.T, command string) screen {
	s := screen{t, w}
	s.tmux("new-session", "-d", "-x", "100", "-y", "30", command+"; echo ENDED; cat")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.tmux("capture-pane", "-p"))
		}
	})
	return s
}

func (s screen) await(want string) {
	s.t.Helper()
	harness.Eventually(s.t, "the screen shows "+want, func() bool {
		shown := s.tmux("capture-pane", "-p")
		if strings.Contains(shown, "ENDED") {
			s.t.Fatal("the command has ended")
		}
		return strings.Contains(shown, want)
	})
}

func TestInteractiveSessionAsksNoQuestions(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.api.Run(`cat "$SYLPH_PROMPT_FILE"`, false)
		s := w.onScreen(t, "sylph-sbx spawn "+w.agent+" --name talk --repo . --prompt 'FIRST TASK'")
		s.await("Done.")
		s.tmux("send-keys", "-l", "TYPED TASK")
		s.await("TYPED TASK")
		lastKey := time.Now()
		harness.Eventually(t, "what was typed is sent", func() bool {
			// Codex takes keys that come quickly for a paste, and Enter for a part of it.
			if time.Since(lastKey) > 500*time.Millisecond {
				s.tmux("send-keys", "Enter")
				lastKey = time.Now()
			}
			return w.api.Saw("FIRST TASK", "TYPED TASK")
		})
		w.Sbx("inbox").OK().Omits("blocked")
		w.Sbx("stop", "talk").OK()
		w.Sbx("timeline").OK().Omits("github.com") // both would fetch plugins from there
		s.tmux("respawn-pane", "-k", "sylph-sbx resume talk; echo ENDED; cat")
		s.await("Done.")
	})
}

func TestPlainRunInTheProject(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.Sbx("--dry-run", w.agent).OK().Prints(w.agent + "-project")
		w.Sbx("volume", "list").OK().Omits(w.agent)
		const id = "11111111-1111-4111-8111-111111111111"
		headless := map[string][]string{
			"claude": {"claude", "--dangerously-skip-permissions", "--session-id", id, "-p", "FIRST TASK"},
			"codex":  {"codex", "exec", "--dangerously-bypass-approvals-and-sandbox", "FIRST TASK"},
		}
		// A key that is passed in out of habit stays outside too.
		variable := map[string]string{"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}[w.agent]
		w.Setenv(variable, mockapi.Key)
		w.Sbx(append([]string{"--env", variable}, headless[w.agent]...)...).OK().Prints("Done.")
		w.Sbx("volume", "list").OK().Prints(w.agent + "-project")
		if got := w.Read("hello.txt"); got != "first\nhello\n" || w.Exists("~/."+w.agent) {
			t.Errorf("the file holds %q, and the home: %s", got, w.Sh("ls -A ~"))
		}
		again := map[string]string{"claude": "claude --resume " + id, "codex": "codex resume --last --include-non-interactive"}
		w.onScreen(t, "sylph-sbx "+again[w.agent]).await("FIRST TASK")
	})
}

func TestHostCLIInAnImage(t *testing.T) {
	eachAgent(t, func(_ *testing.T, w world) {
		// The image has a shell and the libraries of Node.js, but not node itself.
		w.Sh(`mkdir ../image; cp -L --parents /bin/sh $(ldd /bin/sh $(which node claude) | grep -o '[[:space:]]/[^ ]*' | sort -u) ../image`)
		// Debian's build keeps some of its libraries as scripts.
		w.Sh(`mkdir -p ../image/usr/share/nodejs; for name in acorn acorn-walk cjs-module-lexer minimatch undici; do
			[ ! -e /usr/share/nodejs/$name ] || cp -RL /usr/share/nodejs/$name ../image/usr/share/nodejs; done`)
		w.Sbx("--rootfs", w.Root+"/image", w.agent, "--version").OK().Prints(map[string]string{"claude": "Claude Code", "codex": "codex-cli"}[w.agent])
	})
}

func TestExampleAgentsLoopSideBySide(t *testing.T) {
	w := newWorld(t, "claude")
	w.Config("%s", w.Read(harness.Staged("config-example.toml")))
	w.Write("~/.config/sylph-sbx/local.toml", "net = 'allowlist'\nagents.claude.base-url = '"+w.api.URL+"'\n"+
		"[profiles.agent]\nloop = '1s'\ncredentials.push.url = '"+w.api.URL+"'\n")
	w.Write("~/sylph/git-credentials", "made-up-push-token")
	w.Write("~/sylph/shared/notes", "")
	w.api.Run(`cat "$FORGE_TOKEN_FILE" >> /work/.shared/notes; echo "status:$(git status --short):"`, false)
	names := []string{"decoder", "port"}
	for _, name := range names {
		w.Write("~/sylph/"+name+"/brief.md", "BRIEF OF "+name)
		w.Write("~/sylph/"+name+"/claude-token", mockapi.Token)
		w.Write("~/sylph/"+name+"/forge-token", "forge-"+name+"\n")
		// Both must fit the budget of a small machine.
		w.Sbx("spawn", "claude", "--background", "--profile", name, "--memory", "25%").OK().Prints(name)
	}
	harness.Eventually(t, "both have begun a second iteration", func() bool {
		decoder, port := w.status("decoder"), w.status("port")
		if decoder.State == "failed" || port.State == "failed" {
			t.Fatal(w.Sbx("inbox"))
		}
		return decoder.Iteration > 1 && port.Iteration > 1
	})
	w.Write("~/sylph/port/brief.md", "EDITED BRIEF")
	harness.Eventually(t, "the edit reaches the API", func() bool { return w.api.Saw("EDITED BRIEF") })
	for _, name := range names {
		w.Sbx("stop", name).OK()
		if !strings.Contains(w.Read("~/sylph/shared/notes"), "forge-"+name) {
			t.Errorf("%s left no note in the shared folder", name)
		}
	}
	if w.api.Saw("EDITED BRIEF", "BRIEF OF") || w.api.Saw("BRIEF OF port", "BRIEF OF decoder") {
		t.Error("a conversation held two briefs")
	}
	if !w.api.Saw("status::") {
		t.Errorf("git does not ignore the shared folder:\n%s", w.Sbx("logs", "port"))
	}
}
