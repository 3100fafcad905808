package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/meter"
)

func codex() *vendor {
	return &vendor{
		install: "npm install -g @openai/codex",
		api: api{
			upstream:    "https://api.openai.com",
			upstreamEnv: "OPENAI_BASE_URL",
			keyEnv:      []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
			keyHint:     "set OPENAI_API_KEY to a key from https://platform.openai.com/api-keys",
			endpoints: []gateway.Endpoint{
				{Method: http.MethodPost, Path: "/v1/responses", Meter: meter.OpenAI},
				{Method: http.MethodPost, Path: "/v1/responses/compact", Meter: meter.OpenAI},
				{Method: http.MethodGet, Path: "/v1/models"},
			},
		},
		transcripts: "sessions/*/*/*/rollout-*.jsonl",
		login:       "auth.json",
		loginHosts:  []string{"api.openai.com", "auth.openai.com", "chatgpt.com"},
		tipsHost:    "raw.githubusercontent.com:443",
		connect:     connectCodex,
		arguments:   codexArguments,
		parse:       parseCodex,
	}
}

func connectCodex(t Turn, _ bool) (options, env []string) {
	env = []string{"CODEX_HOME=" + statePath}
	options = []string{
		"--config=allow_login_shell=false", // /etc/profile would reset PATH
		"--config=check_for_update_on_startup=false",
		// These two would reach hosts that an allowlist refuses, and so fill the inbox.
		"--config=features.plugins=false",
		"--config=analytics.enabled=false",
		"--config=features.unbounded_connection_retries=false",
		fmt.Sprintf(`--config=projects={%q={trust_level="trusted"}}`, t.Dir),
	}
	if t.API == nil {
		return options, env
	}
	// The built-in provider cannot be given another address.
	return append(options, "--config=model_provider=sylph-sbx", fmt.Sprintf(
		`--config=model_providers.sylph-sbx={name="OpenAI",base_url=%q,env_key="OPENAI_API_KEY"}`, t.URL+"/v1",
	)), append(env, "OPENAI_API_KEY="+t.API.Placeholder)
}

func codexArguments(t Turn, options []string) []string {
	var args []string
	if !t.Interactive {
		args = append(args, "exec")
	}
	if t.Resume != "" {
		args = append(args, "resume")
	}
	args = append(append(args, "--dangerously-bypass-approvals-and-sandbox"), options...)
	if !t.Interactive {
		args = append(args, "--json", "--skip-git-repo-check")
	}
	if t.Resume != "" {
		args = append(args, t.Resume)
	}
	if !t.Interactive {
		args = append(args, "-")
	}
	return args
}

type codexLine struct {
	Type, Message string
	ThreadID      string `json:"thread_id"`
	Error         struct{ Message string }
	Item          struct {
		Type, Text, Message, Command, Tool, Query string
		Output                                    string `json:"aggregated_output"`
		Changes                                   []struct{ Kind, Path string }
	}
}

func parseCodex(line []byte) (event, bool) {
	var l codexLine
	if !decode(line, &l) || l.Type == "" {
		return event{}, false
	}
	var e event
	switch item := l.Item; strings.TrimSpace(l.Type + " " + item.Type) {
	case "thread.started":
		e.conversation = l.ThreadID
	case "turn.completed":
		e.succeeded = true
	case "turn.failed":
		e.problem = cmp.Or(l.Error.Message, "failed")
		e.shown = "! failed: " + e.problem
	case "error", "item.completed error": // retries and warnings too
		e.shown = "! " + cmp.Or(l.Message, item.Message)
	case "item.started command_execution":
		e.shown = showCall("run", item.Command)
	case "item.completed command_execution":
		e.shown = showOutput(item.Output)
	case "item.started mcp_tool_call":
		e.shown = showCall("tool", item.Tool)
	case "item.completed web_search":
		e.shown = showCall("search", item.Query)
	case "item.completed file_change":
		var changes []string
		for _, change := range item.Changes {
			changes = append(changes, showCall(change.Kind, change.Path))
		}
		e.shown = strings.Join(changes, "\n")
	case "item.completed agent_message":
		e.message, e.shown = item.Text, item.Text
	}
	return e, true
}
