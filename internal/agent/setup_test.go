package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/tests/assert"
)

// newHome is a home and an environment with no agent set up.
func newHome(t *testing.T) string {
	for _, known := range vendors() {
		v := known()
		for _, name := range slices.Concat(v.api.keyEnv, v.api.routeEnv, []string{v.folderEnv, v.api.upstreamEnv, v.api.caEnv}) {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	return os.Getenv("HOME")
}

// contents returns all that a folder holds, but for links.
func contents(dir string) (all string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			all += string(assert.Must(os.ReadFile(path)))
		}
		return nil
	})
	return all
}

func TestSetupComesWithoutSecrets(t *testing.T) {
	home := newHome(t)
	put(t, home+"/.claude/CLAUDE.md", "See @style.md, @~/notes/more.md and @~/.netrc.")
	for _, file := range []string{".claude/style.md", "notes/more.md", ".netrc", ".claude/skills/ship/.env", "bin/hook.sh", ".claude/projects/other/a.jsonl"} {
		put(t, home+"/"+file, "")
	}
	put(t, home+"/.claude/agents/db.md", "---\nmcpServers:\n  - db:\n      env:\n        DB_TOKEN: hush\n---\n")
	put(t, home+"/.claude/agents/review.md", "---\nmcpServers: [db]\n---\nLook for token: lines.")
	put(t, home+"/.claude/settings.json", "\ufeff"+`{"model":"cheap","apiKeyHelper":"echo SECRET","includeCoAuthoredBy":false,
		"env":{"GH":"SECRET-1","ANTHROPIC_BASE_URL":"https://SECRET","MAX_THINKING_TOKENS":"9000"},
		"hooks":{"Stop":[{"hooks":[{"command":"~/bin/hook.sh --token SECRET; curl -H 'Authorization: Bearer SECRET2' x"}]}]}}`)
	put(t, home+"/.claude.json", `{"oauthAccount":"SECRET","mcpServers":{
		"a":{"command":"npx","args":["@scope/server-postgres","postgres://me:SECRET@db/x","--api-key","SECRET","--token=SECRET","API_KEY=SECRET"],
			"env":{"X":"SECRET","DB_PASSWORD":"secret","API_TOKENS":"secret","LOG":"debug","TOKEN":"${TOKEN}"}},
		"b":{"url":"https://h.test/s/SECRET1a2b3c4d5e6f7g8h/mcp?api_key=SECRET","headers":{"X-Own":"SECRET"}}},
		"projects":{"/mine":{"mcpServers":{"local":{"command":"mine"}}},"/other":{"history":"SECRET"}}}`)
	put(t, home+"/.codex/config.toml", "model = 'cheap'\nmodel_provider = 'p'\n[model_providers.p]\nexperimental_bearer_token = 'SECRET'\n"+
		"[projects.'/SECRET']\n[mcp_servers.a]\nbearer_token_env_var = 'NAME'\nenv = {KEY = 'SECRET'}\nhttp_headers = {A = 'SECRET'}\n")
	for name, want := range map[string][]string{
		"claude": {"cheap", "9000", "~/bin/hook.sh", "@scope/server-postgres", `"LOG":"debug"`, "${TOKEN}", "https://h.test/s/", `"local"`},
		"codex":  {"cheap", "mcp_servers.a", "NAME"},
	} {
		a, state := find(t, name, config.Agent{}, "/mine"), t.TempDir()
		assert.NoError(t, a.Seed(Turn{State: state, Interactive: true}))
		got := contents(state)
		assert.Contains(t, got, want...)
		if strings.Contains(strings.ToLower(got), "secret") {
			t.Errorf("%s got a secret: %s", name, got)
		}
	}
	a := find(t, "claude", config.Agent{})
	assert.Contains(t, fmt.Sprint(a.Notices(nil)), "apiKeyHelper", "mcpServers.a.env.X", "~/.netrc")
	shown := map[overlay.Kind][]string{}
	for _, mount := range a.setup().mounts {
		shown[mount.Kind] = append(shown[mount.Kind], strings.TrimPrefix(mount.Source, home+"/"))
	}
	assert.Equal(t, "shown", fmt.Sprint(shown[overlay.ReadOnly]), "[.claude/CLAUDE.md .claude/style.md notes/more.md .claude/skills .claude/agents bin/hook.sh]")
	assert.Equal(t, "hidden", fmt.Sprint(shown[overlay.Hide]), "[.claude/skills/ship/.env .claude/agents/db.md]")
}

func TestSetupFollowsTheHostAndKeepsWhatTheAgentChanged(t *testing.T) {
	home, state := newHome(t), t.TempDir()
	seed := func(bare bool) string {
		a, _ := Find("claude", &config.Settings{Bare: bare})
		assert.NoError(t, a.Seed(Turn{State: state, Prompt: "p"}))
		skills, _ := fs.Glob(os.DirFS(state), "skills/*")
		return fmt.Sprint(string(assert.Must(os.ReadFile(state+"/settings.json"))), skills)
	}
	put(t, home+"/.claude/skills/host/SKILL.md", "")
	put(t, home+"/.claude/settings.json", `{"a":1,"b":1,"c":1}`)
	put(t, state+"/skills/own/SKILL.md", "")
	put(t, state+"/settings.json", `{"b":"own"}`)
	assert.Equal(t, "first", seed(false), `{"a":1,"b":"own","c":1}[skills/host skills/own]`)
	put(t, home+"/.claude/settings.json", `{"a":2,"b":2}`)
	assert.Equal(t, "changed", seed(false), `{"a":2,"b":"own"}[skills/host skills/own]`)
	assert.Equal(t, "bare", seed(true), `{"b":"own"}[skills/own]`)
}

func TestTheHostsLoginGoesToItsVendorAlone(t *testing.T) {
	for name, c := range map[string]struct{ file, login, upstream string }{
		"claude": {".credentials.json", `{"claudeAiOauth":{"accessToken":"access","refreshToken":"refresh"}}`, "https://api.anthropic.com"},
		"codex":  {"auth.json", `{"OPENAI_API_KEY":null,"tokens":{"access_token":"access","account_id":"a"}}`, "https://chatgpt.com/backend-api/codex"},
	} {
		file, state := put(t, newHome(t)+"/."+name+"/"+c.file, c.login), t.TempDir()
		a := find(t, name, config.Agent{})
		model := assert.Must(a.ModelFor(state))
		assert.Equal(t, name, model.Upstream+" "+string(assert.Must(model.Token()).Secret), c.upstream+" access")
		assert.Contains(t, fmt.Sprint(a.Notices(model)), "uses your login")

		_, elsewhere := find(t, name, config.Agent{BaseURL: "https://other.test"}).ModelFor(state)
		put(t, state+"/"+c.file, "")
		if _, kept := a.ModelFor(state); !errors.Is(elsewhere, ErrNoCredential) || !errors.Is(kept, ErrNoCredential) {
			t.Errorf("%s: with a base-url: %v; with a kept login: %v", name, elsewhere, kept)
		}
		named := find(t, name, config.Agent{BaseURL: "https://other.test", CredentialFile: file})
		assert.Contains(t, assert.Must(named.ModelFor(state)).Upstream, "https://other.test")
		put(t, file, `{"refreshToken":"refresh"}`)
		_, err := named.ModelFor(state)
		assert.Contains(t, fmt.Sprint(err), "holds no login")
	}
}

func TestArgumentsCannotLeaveTheGateway(t *testing.T) {
	project := newHome(t)
	put(t, project+"/mine.json", `{"a":1,"env":{"MY_TOKEN":"made-up"}}`)
	assert.NoError(t, os.Symlink(put(t, t.TempDir()+"/private.json", "{}"), project+"/link.json"))
	turn := Turn{Dir: "/work", Project: project, API: &gateway.Model{}, URL: "http://gateway"}
	direct := func(line string) (Command, error) {
		words := strings.Fields(line)
		return find(t, words[0], config.Agent{Command: []string{"cat"}}).Direct(turn, words[1:])
	}
	c := assert.Must(direct(`claude --settings /work/mine.json -p --settings={"b":2} -- --settings`))
	assert.Contains(t, c.Argv[1], `"a":1`, `"b":2`, `"ANTHROPIC_BASE_URL":"http://gateway"`, `"CLAUDE_CODE_USE_BEDROCK":""`)
	assert.Equal(t, "the rest", fmt.Sprint(c.Argv[2:], strings.Contains(c.Argv[1], "made-up"), slices.Contains(c.Env, "MY_TOKEN=made-up")), "[-p -- --settings] false true")
	assert.Contains(t, strings.Join(assert.Must(direct("codex exec -c a=1 task")).Argv, " "), "--config=a=1 --config=model_provider=sylph-sbx", `"OPENAI_API_KEY"} exec task`)
	for line, want := range map[string]string{
		`claude --settings={"env":{"ANTHROPIC_BASE_URL":"x"}}`:     "off the gateway",
		`claude --settings={"env":{"CLAUDE_CODE_USE_VERTEX":"1"}}`: "off the gateway",
		"claude --settings=link.json":                              "link",
		"codex -cmodel_provider=x":                                 "off the gateway",
		"codex exec --config model_providers.sylph-sbx.base_url=x": "off the gateway",
		"codex --oss": "off the gateway",
	} {
		_, err := direct(line)
		assert.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAnotherServiceIsNotReplacedInSilence(t *testing.T) {
	put(t, newHome(t)+"/.claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"made-up"}}`)
	assert.Must(find(t, "claude", config.Agent{}).ModelFor(t.TempDir()))
	t.Setenv("CLAUDE_CODE_USE_BEDROCK", "1")
	a := find(t, "claude", config.Agent{})
	_, err := a.ModelFor(t.TempDir())
	assert.Contains(t, fmt.Sprint(text.Hints(err)), "CLAUDE_CODE_USE_BEDROCK")
	t.Setenv("ANTHROPIC_API_KEY", "made-up")
	assert.Contains(t, fmt.Sprint(a.Notices(assert.Must(a.ModelFor(t.TempDir())))), "CLAUDE_CODE_USE_BEDROCK has no effect")
}
