package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

func emptyServer(t testing.TB) *Server {
	dir := t.TempDir()
	return NewServer("1.0", session.Manager{Dirs: store.Dirs{State: dir, Data: dir}},
		func() (*config.Settings, error) { return &config.Settings{}, nil })
}

// outline reduces a stream's answers to ID=RESULT and ID!CODE.
func outline(t testing.TB, s *Server, input string) string {
	var out bytes.Buffer
	if err := s.ServeStream(t.Context(), strings.NewReader(input), &out); err != nil {
		t.Fatal(err)
	}
	var parts []string
	for line := range strings.Lines(out.String()) {
		var replies []response
		format := "[%s]"
		if line[0] != '[' {
			format, line = "%s", "["+line+"]"
		}
		if err := json.Unmarshal([]byte(line), &replies); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		var each []string
		for _, r := range replies {
			switch {
			case r.Version != "2.0" || r.ID == nil || (r.Error == nil) == (r.Result == nil):
				t.Fatalf("%s is no response", line)
			case r.Error != nil:
				each = append(each, fmt.Sprintf("%s!%d", r.ID, r.Error.Code))
			default:
				each = append(each, fmt.Sprintf("%s=%s", r.ID, r.Result))
			}
		}
		parts = append(parts, fmt.Sprintf(format, strings.Join(each, " ")))
	}
	return strings.Join(parts, " ")
}

func call(id, method, params string) string {
	request := `{"jsonrpc":"2.0","method":"` + method + `"`
	if id != "" {
		request += `,"id":` + id
	}
	if params != "" {
		request += `,"params":` + params
	}
	return request + "}"
}

func TestProtocol(t *testing.T) {
	s, inbox := emptyServer(t), call("1", "inbox", "")
	for _, c := range []struct{ input, want string }{
		{call(`"a"`, "ping", ""), `"a"={"ok":true,"version":"1.0"}`},
		{call("12345678901234567890", "agents.list", "{}"), "12345678901234567890=[]"},
		{call("null", "actions.list", "null"), "null=[]"},
		{call("1", "timeline", "[5]"), "1=[]"},
		{call("", "ping", "") + "\n" + call("", "absent", ""), ""},
		{"\uFEFF" + inbox + "\r\n\r\n \n" + inbox, "1=[] 1=[]"},

		{`{"jsonrpc":"2.0","method":"foobar,"params":"bar","baz]` + "\n" + inbox, "null!-32700 1=[]"},
		{inbox + inbox, "null!-32700"},
		{`{"JSONRPC":"2.0","ID":1,"Method":"ping"}`, "null!-32600"},
		{strings.Repeat("[", 100_000), "null!-32700"},
		{strings.Repeat(" ", 3*maxMessage) + inbox + "\n" + inbox, "null!-32600 1=[]"},
		{strings.Repeat(" ", maxMessage-len(inbox)) + inbox + "\r\n", "1=[]"},
		{`{"jsonrpc":"2.0","method":1,"params":"bar"}`, "null!-32600"},
		{`{"id":1,"method":"ping"}`, "1!-32600"},
		{call("{}", "ping", ""), "null!-32600"},
		{call("1", "ping", "7"), "1!-32600"},
		{"null", "null!-32600"},
		{call("1", "absent", ""), "1!-32601"},
		{call("1", "timeline", `{"lines":"5"}`), "1!-32602"},
		{call("1", "timeline", `{"lines":-1}`), "1!-32602"},
		{call("1", "timeline", `{"lines":100001}`), "1!-32602"},
		{call("1", "timeline", `{"line":1}`), "1!-32602"},
		{call("1", "timeline", `[1,2]`), "1!-32602"},
		{call("1", "actions.run", `{"target":"a"}`), "1!-32602"},
		{call("1", "agent.diff", `{"target":"../x"}`), "1!-32001"},

		{"[]", "null!-32600"},
		{"[1]", "[null!-32600]"},
		{"[" + inbox + "," + call("", "ping", "") + `,{"foo":"boo"},` + call("2", "absent", "") + "]", "[1=[] null!-32600 2!-32601]"},
		{"[" + call("", "ping", "") + "]", ""},
		{"[" + strings.Repeat("1,", maxBatch) + "1]", "null!-32600"},
	} {
		if got := outline(t, s, c.input); got != c.want {
			t.Errorf("%.100q: got %s, want %s", c.input, got, c.want)
		}
	}
}

func TestABatchStopsOnceItsAnswersAreLarge(t *testing.T) {
	s, runs := emptyServer(t), 0
	s.methods["large"] = define("", func(context.Context, noParams) (string, error) {
		runs++
		return strings.Repeat("x", maxBatchAnswers/2), nil
	})
	large := call("1", "large", "")
	got := strings.ReplaceAll(outline(t, s, "["+strings.Repeat(large+",", 3)+large+"]\n"+large), "x", "")
	if want := `[1="" 1="" 1!-32600 1!-32600] 1=""`; got != want || runs != 3 {
		t.Errorf("got %s from %d runs, want %s from 3", got, runs, want)
	}
}

func TestSchemaDescribesWhatIsDispatched(t *testing.T) {
	s := emptyServer(t)
	var described schema
	if err := json.Unmarshal([]byte(strings.TrimPrefix(outline(t, s, call("1", "schema", "")), "1=")), &described); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(len(described.Methods), described.Methods["agent.logs"].Params, described.Methods["agent.logs"].Required); got != fmt.Sprint(len(s.methods), " map[lines:integer target:string] [target]") {
		t.Errorf("got %s", got)
	}
	for name, m := range described.Methods {
		var params []string
		for param, kind := range m.Params {
			params = append(params, fmt.Sprintf("%q:%s", param, map[string]string{"string": `"x"`, "integer": "1", "boolean": "true"}[kind]))
		}
		if got := outline(t, s, call("1", name, "{"+strings.Join(params, ",")+"}")); strings.HasPrefix(got, "1!-326") {
			t.Errorf("%s with %s: %s", name, params, got)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(call("1", "timeline", `{"lines":3}`))
	f.Add("[" + call(`"a"`, "agent.logs", `["x",1]`) + ",1]")
	s := emptyServer(f)
	f.Fuzz(func(t *testing.T, input string) {
		if got := outline(t, s, input+"\n"+call(`"last"`, "inbox", "")); !strings.Contains(got, `"last"=[]`) {
			t.Fatalf("the stream did not carry on: %s", got)
		}
	})
}
