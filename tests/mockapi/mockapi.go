// Package mockapi stands in for the Anthropic Messages and OpenAI Responses
// APIs, on loopback, so that tests can run the real agents for nothing.
//
// It answers each prompt with one shell command, and that command's result
// with the message "Done.".
package mockapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the one key that is accepted.
const Key = "made-up-key-of-the-mock"

// Token is accepted too, and looks like that of a Claude subscription.
const Token = "sk-ant-oat01-made-up-token-of-the-mock"

// Server is a running mock.
type Server struct {
	URL string

	mu       sync.Mutex
	command  string
	endless  bool
	requests []Request
	gate     Gate
}

// Request is what an agent sent to be answered.
type Request struct {
	Header http.Header
	Body   string
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{command: "echo hello >> hello.txt", gate: checkKey}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/messages", s.handler(anthropic))
	routes.Handle("POST /v1/responses", s.handler(openAI))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Config returns the tables of a config.toml that point both agents at the
// mock, with the key in that file.
func (s *Server) Config(keyFile string) string {
	const table = "[agents.%s]\nbase-url = %q\ncredential-file = %q\n"
	return fmt.Sprintf(table, "claude", s.URL, keyFile) + fmt.Sprintf(table, "codex", s.URL, keyFile)
}

// Run sets the shell command. With endless, no final message ever follows it.
func (s *Server) Run(command string, endless bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.command, s.endless = command, endless
}

// Gate may answer a request in the mock's place, and says whether it has.
// afterCommand is set if the request brings a command's result.
type Gate func(w http.ResponseWriter, r Request, afterCommand bool) (answered bool)

// Guard puts a Gate in the place of the check of the key.
func (s *Server) Guard(gate Gate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate = gate
}

// Refuse answers with an error that both CLIs read. More members may follow its type.
func Refuse(w http.ResponseWriter, status int, kind string, more ...string) (answered bool) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{%s}}`, strings.Join(append(more, `"message":"refused"`, `"type":`+quote(kind)), ","))
	return true
}

func checkKey(w http.ResponseWriter, r Request, _ bool) bool {
	key := r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return key != Key && key != Token && Refuse(w, http.StatusUnauthorized, "authentication_error")
}

// Requests returns all that came so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Saw reports whether the body of one request held all the texts.
func (s *Server) Saw(texts ...string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Body, text) })
	})
}

// reply is one answer: a command if that is not empty, else the final message.
type reply struct {
	id             int
	model, command string
}

func (s *Server) handler(events func(reply) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Header, string(body)})
		answer, endless, gate := reply{id: len(s.requests), command: s.command}, s.endless, s.gate
		s.mu.Unlock()

		if gate(w, Request{r.Header, string(body)}, answersCommand(body)) {
			return
		}
		var request struct{ Model string }
		_ = json.Unmarshal(body, &request)
		if answer.model = request.Model; !endless && answersCommand(body) {
			answer.command = ""
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, data := range events(answer) {
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", strings.Split(data, `"`)[3], data)
		}
	}
}

// answersCommand reports whether the mock's last word in a conversation was a command.
func answersCommand(body []byte) bool {
	return bytes.LastIndex(body, []byte(`"call_mock_`)) > bytes.LastIndex(body, []byte(`"Done."`))
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func anthropic(r reply) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if r.command != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"call_mock_%d","name":"Bash","input":{}}`, r.id)
		delta = `{"type":"input_json_delta","partial_json":` + quote(`{"command":`+quote(r.command)+`}`) + `}`
		stop = "tool_use"
	}
	return []string{
		fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message","role":"assistant",`+
			`"model":%s,"content":[],"stop_reason":null,"usage":{"input_tokens":1000,`+
			`"cache_creation_input_tokens":200,"cache_read_input_tokens":3000,"output_tokens":1}}}`, r.id, quote(r.model)),
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":50}}`,
		`{"type":"message_stop"}`,
	}
}

func openAI(r reply) []string {
	item := fmt.Sprintf(`{"type":"message","id":"msg_%d","role":"assistant",`+
		`"content":[{"type":"output_text","text":"Done."}]}`, r.id)
	if r.command != "" {
		item = fmt.Sprintf(`{"type":"function_call","id":"fc_%d","call_id":"call_mock_%[1]d","name":"exec_command",`+
			`"arguments":%s}`, r.id, quote(`{"cmd":`+quote(r.command)+`}`))
	}
	return []string{
		fmt.Sprintf(`{"type":"response.created","response":{"id":"resp_%d"}}`, r.id),
		`{"type":"response.output_item.done","output_index":0,"item":` + item + `}`,
		fmt.Sprintf(`{"type":"response.completed","response":{"id":"resp_%d","model":%s,"usage":{"input_tokens":4000,`+
			`"input_tokens_details":{"cached_tokens":3000},"output_tokens":50,"total_tokens":4050}}}`, r.id, quote(r.model)),
	}
}
