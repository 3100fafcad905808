package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"sylph-sbx/internal/gateway"
)

func claudeArguments(t Turn, options []string) []string {
	args := []string{"--dangerously-skip-permissions"}
	if !t.Interactive {
		args = append(args, "--print", "--output-format=stream-json", "--verbose", "--input-format=stream-json", "--replay-user-messages")
	}
	if t.Resume != "" {
		args = append(args, "--resume="+t.Resume)
	}
	return append(args, options...)
}

func encodeClaude(m Message, now bool) (lines []byte) {
	if now {
		lines = fmt.Appendf(nil, `{"type":"control_request","request_id":%q,"request":{"subtype":"interrupt"}}`+"\n", m.ID)
	}
	content, _ := json.Marshal(m.Text) // a string always encodes
	return fmt.Appendf(lines, `{"type":"user","uuid":%q,"message":{"role":"user","content":%s}}`+"\n", m.ID, content)
}

type claudeLine struct {
	Type, Subtype string
	UUID          string
	IsReplay      bool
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
		e.shown, e.unauthorized = "! "+e.problem, l.APIStatus == http.StatusUnauthorized ||
			l.APIStatus == http.StatusForbidden && strings.Contains(e.problem, "revoked")
		e.trouble = gateway.TroubleOf(l.APIStatus, e.problem)
	case l.Type == "result":
		e.message, e.succeeded = l.Result, true
	case l.IsReplay:
		e.heard = l.UUID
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
