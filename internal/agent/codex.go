package agent

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/meter"
)

func codex() *vendor {
	return &vendor{
		install:   "npm install -g @openai/codex",
		folderEnv: "CODEX_HOME",
		api: api{
			upstream:    "https://api.openai.com/v1",
			upstreamEnv: "OPENAI_BASE_URL",
			keyEnv:      []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
			caEnv:       "CODEX_CA_CERTIFICATE",
			keyHint:     "log in with `codex login`, or set OPENAI_API_KEY to a key from https://platform.openai.com/api-keys",
			endpoints: []gateway.Endpoint{
				{Method: http.MethodPost, Path: "/responses", Meter: meter.OpenAI},
				{Method: http.MethodPost, Path: "/responses/compact", Meter: meter.OpenAI},
				{Method: http.MethodPost, Path: "/alpha/search", Meter: meter.Search},
				{Method: http.MethodGet, Path: "/models"},
			},
			login:         "auth.json",
			loginHosts:    []string{"api.openai.com", "auth.openai.com", "chatgpt.com"},
			loginUpstream: "https://chatgpt.com/backend-api/codex",
			parseLogin:    parseCodexLogin,
			renewal: Renewal{
				Argv: []string{"--config=features.plugins=false", "app-server"}, Host: "auth.openai.com", Answer: `{"id":2,`,
				Input: `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"sylph-sbx","version":"1"}}}` + "\n" +
					`{"method":"initialized"}` + "\n" + `{"id":2,"method":"account/read","params":{"refreshToken":true}}` + "\n",
			},
		},
		transcripts: "sessions/*/*/*/rollout-*.jsonl",
		tipsHost:    "raw.githubusercontent.com:443",
		readSetup:   readCodexSetup,
		connect:     connectCodex,
		arguments:   codexArguments,
		parse:       parseCodex,
		entry:       codexEntry,
	}
}

// parseCodexLogin reads auth.json, which holds a ChatGPT login or an API key.
func parseCodexLogin(content []byte) (gateway.Token, error) {
	var file struct {
		Mode   string        `json:"auth_mode"`
		Key    config.Secret `json:"OPENAI_API_KEY"`
		Tokens struct {
			Access  config.Secret `json:"access_token"`
			Account string        `json:"account_id"`
		}
	}
	decode(content, &file)
	switch {
	case file.Key != "" && (file.Tokens.Access == "" || strings.EqualFold(file.Mode, "apikey")):
		return gateway.Token{Secret: file.Key}, nil
	case file.Tokens.Access == "":
		return gateway.Token{}, errors.New("it holds no login of Codex; log in with `codex login`")
	}
	token := gateway.Token{Secret: file.Tokens.Access, Login: true, Account: file.Tokens.Account}
	if parts := strings.Split(string(token.Secret), "."); len(parts) == 3 { // a JWT
		var claims struct{ Exp float64 }
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		if decode(payload, &claims); claims.Exp > 0 {
			token.Expires = time.Unix(int64(claims.Exp), 0)
		}
	}
	return token, nil
}

func readCodexSetup(s *setup) {
	s.link("AGENTS.md", "AGENTS.override.md", "skills", "prompts", "rules", "agents", "hooks", "plugins/cache")
	s.show(filepath.Join(s.home, ".agents/skills"))
	s.copy("hooks.json", s.read(filepath.Join(s.folder, "hooks.json")))
	profiles, _ := filepath.Glob(filepath.Join(s.folder, "*.config.toml"))
	for _, file := range append(profiles, filepath.Join(s.folder, "config.toml")) {
		settings := s.read(file)
		chosen := member[document](settings, "model_providers", member[string](settings, "model_provider"))
		s.provider = provider{upstream: cmp.Or(member[string](chosen, "base_url"), member[string](settings, "openai_base_url"))}
		if name := member[string](chosen, "env_key"); os.Getenv(name) != "" { // the last file is the one in force
			s.provider.key.Env = name
		}
		delete(settings, "projects") // the other projects
		s.copy(filepath.Base(file), settings, "model_provider", "model_providers", "openai_base_url", "chatgpt_base_url",
			"cli_auth_credentials_store", "forced_login_method", "sqlite_home", "log_dir", "otel")
	}
}

func connectCodex(a *Agent, t Turn, own []string) (options, rest, env []string, err error) {
	settings := []string{
		"allow_login_shell=false",           // /etc/profile would reset PATH
		`sandbox_mode="danger-full-access"`, // its own sandbox cannot start inside ours
		"check_for_update_on_startup=false",
		"features.unbounded_connection_retries=false",
		fmt.Sprintf(`projects={%q={trust_level="trusted"}}`, t.Dir),
		"analytics.enabled=false", // this and the plugins reach hosts that an allowlist refuses
	}
	documents := a.setup().documents
	if documents["config.toml"]["plugins"] == nil {
		settings = append(settings, "features.plugins=false")
	}
	if documents["hooks.json"] != nil || documents["config.toml"]["hooks"] != nil {
		options = append(options, "--dangerously-bypass-hook-trust") // its trust is tied to the host's path
	}
	// One --config after a subcommand would replace all that stand before it.
	given, rest := takeOption(own, "--config", "-c")
	settings = append(settings, given...)
	if t.API != nil {
		if away := codexLeaves(given, rest); away != "" {
			return nil, nil, nil, a.offGateway(away)
		}
		// The built-in provider cannot be given another address.
		settings = append(settings, "model_provider=sylph-sbx",
			fmt.Sprintf(`model_providers.sylph-sbx={name="OpenAI",base_url=%q,env_key="OPENAI_API_KEY"}`, t.URL))
		env = []string{"OPENAI_API_KEY=" + t.API.Placeholder, "CODEX_API_KEY="}
	}
	for _, setting := range settings {
		options = append(options, "--config="+setting)
	}
	return options, rest, env, nil
}

// codexLeaves returns the setting or argument that picks another provider, if any does.
func codexLeaves(settings, args []string) string {
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		if name = strings.TrimSpace(name); strings.Contains(name, "model_provider") || name == "openai_base_url" {
			return "--config " + name
		}
	}
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); slices.Contains([]string{"--oss", "--local-provider", "--remote"}, name) {
			return name
		} else if arg == "--" {
			break
		}
	}
	return ""
}
