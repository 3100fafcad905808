package agent

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/tests/assert"
)

const someID = "01a2ae43-b0c5-70f3-b0f6-9fad260da58e"

func put(t *testing.T, path, content string) string {
	t.Helper()
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func TestPromptIsInNoArgumentOrVariable(t *testing.T) {
	for _, name := range []string{"claude", "codex", "shell", "mine"} {
		for _, interactive := range []bool{false, true} {
			turn := Turn{State: t.TempDir(), Dir: "/work", Prompt: "the PROMPT", Interactive: interactive}
			c, err := find(t, name, config.Agent{Command: []string{"cat"}, Args: []string{"--extra"}}).Prepare(turn)
			assert.NoError(t, err)
			file, _ := os.ReadFile(filepath.Join(turn.State, promptName))
			if strings.Contains(strings.Join(append(c.Argv, c.Env...), " "), turn.Prompt) ||
				string(file) != turn.Prompt || !slices.Contains(c.Argv, "--extra") || (c.Stdin == nil) != interactive {
				t.Errorf("%s: %+v, with %q in the file", name, c, file)
			}
			if !interactive && name != "shell" {
				if stdin, _ := io.ReadAll(c.Stdin); string(stdin) != turn.Prompt &&
					(name != "claude" || !strings.HasSuffix(string(stdin), `"content":"the PROMPT"}}`+"\n")) {
					t.Errorf("%s: stdin is %q", name, stdin)
				}
			}
		}
	}
}

func TestSeedingAHostileStateFolder(t *testing.T) {
	outside := put(t, filepath.Join(t.TempDir(), "secret.json"), `{"secret":1}`)
	a := find(t, "claude", config.Agent{Command: []string{"cat"}})
	for kind, plant := range map[string]func(path string) error{
		"link":   func(path string) error { return os.Symlink(outside, path) },
		"pipe":   func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"folder": func(path string) error { return os.MkdirAll(path+"/below", 0o700) },
		"null":   func(path string) error { return os.WriteFile(path, []byte(`{"projects":null,"kept":1e999}`), 0o600) },
	} {
		state := t.TempDir()
		for _, name := range []string{".claude.json", "settings.json", promptName} {
			assert.NoError(t, plant(filepath.Join(state, name)))
		}
		_, err := a.Prepare(Turn{State: state, Dir: "/work", Prompt: "new", Interactive: true, API: &gateway.Model{Placeholder: "p"}})
		assert.NoError(t, err)
		seeded, _ := os.ReadFile(filepath.Join(state, ".claude.json"))
		if s := string(seeded); !strings.Contains(s, `"/work":{"hasTrustDialogAccepted":true}`) ||
			strings.Contains(s, "secret") || strings.Contains(s, `"kept":1e999`) != (kind == "null") {
			t.Errorf("%s: seeded %s", kind, s)
		}
	}
	if after, _ := os.ReadFile(outside); string(after) != `{"secret":1}` {
		t.Errorf("the file outside now holds %s", after)
	}
}

func TestNewestConversation(t *testing.T) {
	state, a := t.TempDir(), find(t, "codex", config.Agent{})
	old := put(t, state+"/sessions/2026/12/24/rollout-2026-12-24T10-00-00-"+uuidShape+".jsonl", "")
	assert.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-time.Hour)))
	put(t, state+"/sessions/2026/12/25/rollout-2026-12-25T10-00-00-"+someID+".jsonl", "")
	put(t, state+"/sessions/2026/12/25/rollout---help.jsonl", "")
	if id, _ := a.Conversation(state); id != someID || !a.HasConversation(state, uuidShape) || a.HasConversation(state, "") {
		t.Errorf("got %q", id)
	}
}

func TestOneCredentialNeverStandsInForAnother(t *testing.T) {
	for _, name := range []string{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"} {
		t.Setenv(name, "")
	}
	if _, err := find(t, "claude", config.Agent{}).ModelFor(""); !errors.Is(err, ErrNoCredential) {
		t.Errorf("with no key: %v", err)
	}
	t.Setenv("ANTHROPIC_API_KEY", "made-up")
	file := filepath.Join(t.TempDir(), "token")
	a := find(t, "claude", config.Agent{Command: []string{"cat"}, CredentialFile: file, BaseURL: "https://h.example/v1/"})
	if _, err := a.ModelFor(""); err == nil || errors.Is(err, ErrNoCredential) {
		t.Errorf("with the configured file missing: %v", err)
	}
	put(t, file, "\ufeffsk-ant-oat01-made-up\r\n")
	model, err := a.ModelFor("")
	assert.NoError(t, err)
	c, err := a.Prepare(Turn{State: t.TempDir(), API: model})
	assert.NoError(t, err)
	if model.Upstream != "https://h.example" || !slices.Contains(c.Env, "ANTHROPIC_API_KEY=") ||
		!slices.Contains(c.Env, "CLAUDE_CODE_OAUTH_TOKEN="+model.Placeholder) {
		t.Errorf("got %s and %q", model.Upstream, c.Env)
	}
}

func TestMountsShowTheInstallationAndNoMore(t *testing.T) {
	home := t.TempDir()
	node := put(t, home+"/node/bin/node", "")
	script := put(t, home+"/.local/lib/node_modules/@openai/codex/bin/codex.js", "#!/usr/bin/env node\n")
	native := put(t, home+"/.local/bin/claude", "")
	assert.NoError(t, os.Symlink(script, home+"/.local/bin/codex"))
	t.Setenv("PATH", home+"/.local/bin:"+home+"/node/bin")
	image := t.TempDir()
	put(t, image+"/usr/local/bin/claude", "")
	for _, c := range []struct {
		name, rootfs string
		want         []string
	}{
		{"claude", "", []string{native}},
		{"claude", image, nil},
		{"codex", image, []string{home + "/.local/lib/node_modules", hostDir + script, home + "/node/lib", node}},
	} {
		a, _ := Find(c.name, &config.Settings{Rootfs: c.rootfs})
		mounts, err := a.Mounts()
		assert.NoError(t, err)
		var got []string
		for _, mount := range mounts {
			if mount.Rule == programRule {
				got = append(got, mount.Source)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s in %q: got %q", c.name, c.rootfs, got)
		}
	}
	assert.NoError(t, os.Remove(native))
	if _, err := find(t, "claude", config.Agent{}).Mounts(); err == nil || !strings.Contains(err.Error(), "not installed") {
		t.Errorf("got %v", err)
	}
}
