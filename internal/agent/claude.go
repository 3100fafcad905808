package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const (
	claudeBearer = "ANTHROPIC_AUTH_TOKEN" // another provider's token
	claudeOAuth  = "CLAUDE_CODE_OAUTH_TOKEN"
	claudeKey    = "ANTHROPIC_API_KEY"
	claudeURL    = "ANTHROPIC_BASE_URL"
)

// claudeRoutes each lead Claude Code to a service of their own.
var claudeRoutes = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_GATEWAY",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "ANTHROPIC_UNIX_SOCKET",
}

// claudeModels go with a provider, so the agent gets them as the host has them.
var claudeModels = []string{
	"ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "ANTHROPIC_DEFAULT_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL",
	"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_FABLE_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", "API_TIMEOUT_MS",
}

func claude() *vendor {
	return &vendor{
		install:   "npm install -g @anthropic-ai/claude-code",
		folderEnv: "CLAUDE_CONFIG_DIR",
		api: api{
			upstream:    "https://api.anthropic.com",
			upstreamEnv: claudeURL,
			// Of the last two, the one that is not billed by the token.
			keyEnv:     []string{claudeBearer, claudeOAuth, claudeKey},
			routeEnv:   claudeRoutes,
			caEnv:      "NODE_EXTRA_CA_CERTS",
			headersEnv: "ANTHROPIC_CUSTOM_HEADERS",
			keyHint:    "log in with `claude`, or set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
			endpoints: []gateway.Endpoint{
				{Method: http.MethodPost, Path: "/v1/messages", Meter: meter.Anthropic},
				{Method: http.MethodPost, Path: "/v1/messages/count_tokens"},
				{Method: http.MethodGet, Path: "/v1/models"},
			},
			login:         ".credentials.json",
			loginHosts:    []string{"api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"},
			loginUpstream: "https://api.anthropic.com",
			parseLogin:    parseClaudeLogin,
			subscription:  "sk-ant-oat",
		},
		transcripts: "projects/*/*.jsonl",
		rewind:      rewindClaude,
		readSetup:   readClaudeSetup,
		connect:     connectClaude,
		arguments:   claudeArguments,
		seed:        seedClaude,
		parse:       parseClaude,
		encode:      encodeClaude,
		entry:       claudeEntry,
	}
}

// parseClaudeLogin reads .credentials.json, or a settings.json with a key among its variables.
func parseClaudeLogin(content []byte) (gateway.Token, error) {
	var file struct {
		Login struct {
			AccessToken config.Secret
			ExpiresAt   float64 // in milliseconds
		} `json:"claudeAiOauth"`
		Env map[string]config.Secret
	}
	decode(content, &file)
	token := gateway.Token{Secret: file.Login.AccessToken, Login: file.Login.AccessToken != ""}
	if file.Login.ExpiresAt > 0 {
		token.Expires = time.UnixMilli(int64(file.Login.ExpiresAt))
	}
	if token.Secret = cmp.Or(token.Secret, file.Env[claudeBearer], file.Env[claudeOAuth], file.Env[claudeKey]); token.Secret == "" {
		return token, errors.New("it holds no login of Claude Code; log in with `claude`")
	}
	return token, nil
}

func readClaudeSetup(s *setup) {
	s.link("CLAUDE.md", "rules", "skills", "agents", "commands", "output-styles", "hooks", "keybindings.json", "plugins/cache", "plugins/marketplaces")
	for _, name := range []string{"plugins/installed_plugins.json", "plugins/known_marketplaces.json"} {
		s.copy(name, s.read(filepath.Join(s.folder, name)))
	}
	file := filepath.Join(s.folder, "settings.json")
	settings := s.read(file)
	env := member[document](settings, "env")
	s.env = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.env[name] = member[string](env, name)
		// The way to the model is the gateway's.
		if strings.HasPrefix(name, "ANTHROPIC_") && !slices.Contains(claudeModels, name) || slices.Contains(claudeRoutes, name) ||
			strings.HasSuffix(strings.ToUpper(name), "_PROXY") || name == "CLAUDE_CONFIG_DIR" {
			delete(env, name)
			s.leaveOut("env." + name)
		}
	}
	if s.provider.upstream = s.env[claudeURL]; s.env[claudeBearer]+s.env[claudeOAuth]+s.env[claudeKey] != "" {
		s.provider.key.File = file
	}
	// Its own sandbox cannot start inside ours.
	s.copy("settings.json", settings, "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper", "forceLoginMethod", "forceLoginOrgUUID", "sandbox")

	// Beside the servers, this file holds the account and every project's history.
	state := s.read(filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), s.home), ".claude.json"))
	servers := document{}
	maps.Copy(servers, member[document](state, "mcpServers"))
	for _, checkout := range s.checkouts {
		maps.Copy(servers, member[document](state, "projects", checkout, "mcpServers"))
	}
	if len(servers) > 0 {
		s.copy(".claude.json", document{"mcpServers": servers})
	}
}

func connectClaude(a *Agent, t Turn, own []string) (options, rest, env []string, err error) {
	env = []string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"IS_SANDBOX=1", // or it refuses to skip its permission prompts as uid 0
	}
	for _, name := range claudeModels {
		if value := a.getenv(name); value != "" && !slices.ContainsFunc(a.settings.Env, func(v config.EnvVar) bool { return v.Name == name }) {
			env = append(env, name+"="+value)
		}
	}
	if t.API == nil {
		return nil, own, env, nil
	}
	// It heeds only the last --settings, so ours and the user's become one.
	given, rest := takeOption(own, "--settings", "")
	settings, err := a.claudeSettings(t, given)
	if err != nil {
		return nil, nil, nil, err
	}
	pinned := table(settings, "env")
	for _, name := range slices.Sorted(maps.Keys(pinned)) {
		switch value := member[string](pinned, name); {
		case value != "" && (name == claudeURL || slices.Contains(claudeRoutes, name) && value != "0"):
			return nil, nil, nil, a.offGateway(name + " in --settings")
		case isSecret("", name, value): // anyone can read a command line
			env = append(env, name+"="+value)
			delete(pinned, name)
		}
	}
	// A repository's own settings override a variable, but not this option.
	pinned[claudeURL] = t.URL
	for _, name := range claudeRoutes {
		pinned[name] = ""
	}
	settings["skipWebFetchPreflight"] = true // that check goes to the vendor directly
	merged, err := json.Marshal(settings)

	keys := map[string]string{claudeKey: "", claudeOAuth: "", claudeBearer: "", claudeURL: t.URL}
	switch {
	case a.OnSubscription(t.API):
		keys[claudeOAuth] = t.API.Placeholder
	case t.API.Key.Env == claudeBearer, t.API.Key == a.setup().provider.key && a.setup().env[claudeBearer] != "":
		keys[claudeBearer] = t.API.Placeholder
	default:
		keys[claudeKey] = t.API.Placeholder
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		env = append(env, name+"="+keys[name])
	}
	return []string{"--settings=" + string(merged)}, rest, env, err
}

// claudeSettings merges the values of --settings, each JSON or a file. A later one wins.
func (a *Agent) claudeSettings(t Turn, given []string) (document, error) {
	merged := document{}
	for _, value := range slices.Backward(given) {
		content, name := []byte(value), "JSON"
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			var err error
			if content, err = a.readGiven(t, value); err != nil {
				return nil, fmt.Errorf("--settings: %w", err)
			}
			name = text.Path(value)
		}
		d, err := parseDocument(".json", content)
		if err != nil {
			return nil, fmt.Errorf("--settings: %s: %w", name, err)
		}
		update(merged, nil, d)
	}
	return merged, nil
}

// readGiven reads a file that an argument names, through no link that a job could have made.
func (a *Agent) readGiven(t Turn, file string) ([]byte, error) {
	if below, ok := strings.CutPrefix(file, t.Dir+"/"); ok {
		file = below
	}
	writable := slices.Clone(a.settings.Named.Writable)
	if t.Project != "" {
		writable = append(writable, t.Project)
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(t.Project, file)
	}
	for _, bind := range a.settings.Binds {
		if below, ok := strings.CutPrefix(file+"/", bind.Dest+"/"); ok && bind.Dest != "" {
			file = filepath.Join(bind.Source, below)
		}
		if bind.Writable {
			writable = append(writable, bind.Source)
		}
	}
	file, err := overlay.Resolve(file, writable...)
	if err != nil {
		return nil, err
	}
	return untrusted.ReadFile(untrusted.NoLinks, file, maxStateFile)
}

func seedClaude(state stateFolder, t Turn) error {
	return cmp.Or(state.edit(".claude.json", func(answers document) {
		table(answers, "projects", t.Dir)["hasTrustDialogAccepted"] = true
		// Without a key, the first-start questions are the way to log in.
		if t.API != nil {
			answers["hasCompletedOnboarding"] = true
			table(answers, "customApiKeyResponses")["approved"] = []string{placeholderEnd}
		}
	}), state.edit("settings.json", func(settings document) { settings["skipDangerousModePermissionPrompt"] = true }))
}
