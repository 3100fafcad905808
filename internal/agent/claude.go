package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/meter"
)

func claude() *vendor {
	return &vendor{
		install: "npm install -g @anthropic-ai/claude-code",
		api: api{
			upstream:    "https://api.anthropic.com",
			upstreamEnv: "ANTHROPIC_BASE_URL",
			// With both set, the one that is not billed by the token.
			keyEnv:       []string{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"},
			keyHint:      "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
			subscription: "sk-ant-oat",
			endpoints: []gateway.Endpoint{
				{Method: http.MethodPost, Path: "/v1/messages", Meter: meter.Anthropic},
				{Method: http.MethodPost, Path: "/v1/messages/count_tokens"},
				{Method: http.MethodGet, Path: "/v1/models"},
			},
		},
		transcripts: "projects/*/*.jsonl",
		login:       ".credentials.json",
		loginHosts:  []string{"api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"},
		connect:     connectClaude,
		arguments:   claudeArguments,
		seed:        seedClaude,
		parse:       parseClaude,
	}
}

func connectClaude(t Turn, subscription bool) (options, env []string) {
	env = []string{
		"CLAUDE_CONFIG_DIR=" + statePath,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"IS_SANDBOX=1", // or it refuses to skip its permission prompts as uid 0
	}
	if t.API == nil {
		return nil, env
	}
	key, token := t.API.Placeholder, ""
	if subscription {
		key, token = token, key
	}
	// A repository's own settings override the variable, but not the option.
	return []string{fmt.Sprintf(`--settings={"env":{"ANTHROPIC_BASE_URL":%q}}`, t.URL)},
		append(env, "ANTHROPIC_BASE_URL="+t.URL, "ANTHROPIC_API_KEY="+key, "CLAUDE_CODE_OAUTH_TOKEN="+token)
}

func claudeArguments(t Turn, options []string) []string {
	args := []string{"--dangerously-skip-permissions"}
	if !t.Interactive {
		args = append(args, "--print", "--output-format=stream-json", "--verbose")
	}
	if t.Resume != "" {
		args = append(args, "--resume="+t.Resume)
	}
	return append(args, options...)
}

func seedClaude(state stateFolder, t Turn) error {
	yes := json.RawMessage("true")
	answers := state.read(".claude.json")
	answers = setMember(answers, yes, "projects", t.Dir, "hasTrustDialogAccepted")
	// Without a key, the first-start questions are the way to log in.
	if t.API != nil {
		answers = setMember(answers, yes, "hasCompletedOnboarding")
		answers = setMember(answers, fmt.Appendf(nil, "[%q]", placeholderEnd), "customApiKeyResponses", "approved")
	}
	if err := state.write(".claude.json", answers); err != nil {
		return err
	}
	return state.write("settings.json", setMember(state.read("settings.json"), yes, "skipDangerousModePermissionPrompt"))
}

// setMember sets the member at path and keeps all others. Whatever on that
// path is no object is replaced by one.
func setMember(object, value json.RawMessage, path ...string) json.RawMessage {
	if len(path) == 0 {
		return value
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	members[path[0]] = setMember(members[path[0]], value, path[1:]...)
	changed, _ := json.Marshal(members) // every member is valid JSON
	return changed
}

type claudeLine struct {
	Type, Subtype string
	SessionID     string  `json:"session_id"`
	Parent        *string `json:"parent_tool_use_id"` // set for a subagent
	Message       struct{ Content []claudeBlock }
	Result        string
	IsError       bool `json:"is_error"`
	APIStatus     int  `json:"api_error_status"`
	Errors        []string
	Error         string
	Attempt       int
}

type claudeBlock struct {
	Type, Text, Name string
	Content          json.RawMessage
	Input            struct {
		Command, Pattern, URL, Query, Description string
		FilePath                                  string `json:"file_path"`
	}
}

func parseClaude(line []byte) (event, bool) {
	var l claudeLine
	if !decode(line, &l) || l.Type == "" {
		return event{}, false
	}
	var e event
	switch {
	case l.Type == "system" && l.Subtype == "init":
		e.conversation = l.SessionID
	case l.Type == "system" && l.Subtype == "api_retry":
		e.shown = fmt.Sprintf("! retry %d: %s", l.Attempt, l.Error)
	case l.Type == "result" && l.IsError:
		e.problem = cmp.Or(l.Result, strings.Join(l.Errors, "; "), l.Subtype, "failed")
		e.shown, e.unauthorized = "! "+e.problem, l.APIStatus == http.StatusUnauthorized
	case l.Type == "result":
		e.message, e.succeeded = l.Result, true
	case l.Type == "assistant", l.Type == "user":
		var shown []string
		for _, block := range l.Message.Content {
			shown = append(shown, block.show())
			if l.Type == "assistant" && l.Parent == nil && block.Type == "text" {
				e.message = block.Text
			}
		}
		e.shown = strings.Join(shown, "\n")
	}
	return e, true
}

func (b claudeBlock) show() string {
	switch b.Type {
	case "tool_use":
		in := b.Input
		return showCall(b.Name, cmp.Or(in.Command, in.FilePath, in.Pattern, in.URL, in.Query, in.Description))
	case "tool_result":
		// The content is a string, or a list of blocks.
		var output string
		var parts []struct{ Text string }
		if json.Unmarshal(b.Content, &output) != nil && json.Unmarshal(b.Content, &parts) == nil {
			for _, part := range parts {
				output += part.Text + "\n"
			}
		}
		return showOutput(output)
	}
	return b.Text
}
