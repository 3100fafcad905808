package agent

import (
	"cmp"
	"fmt"
	"strings"

	"sylph-sbx/internal/gateway"
)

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
		e.trouble = gateway.TroubleOf(codexStatus(e.problem), e.problem)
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

// codexStatus finds the HTTP status in an error of Codex, which gives it in words alone.
func codexStatus(problem string) (status int) {
	_, after, _ := strings.Cut(problem, "status")
	_, _ = fmt.Sscan(strings.TrimPrefix(after, ":"), &status) // 0 if there is none
	return status
}
