// Package rpc answers JSON-RPC 2.0 requests about sessions, on a stream of
// lines or over HTTP on loopback.
package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sylph-sbx/internal/text"
)

const (
	protocolVersion = "2.0"
	maxMessage      = 1 << 20
	maxBatch        = 1000
	// maxBatchAnswers is how much a batch may have been answered with when its next request starts.
	maxBatchAnswers = 16 << 20
)

// The specification's error codes, and ours from the range that it leaves to servers.
const (
	parseError     = -32700
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
	methodFailed   = -32000
	noSuchSession  = -32001
)

type request struct {
	ID     json.RawMessage // absent in a notification
	Method string
	Params json.RawMessage

	invalid *fault
}

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *fault          `json:"error,omitempty"`
}

// fault is an error object.
type fault struct {
	Code    int      `json:"code"`
	Message string   `json:"message"`
	Hints   []string `json:"data,omitempty"`
}

func (f *fault) Error() string { return f.Message }

func faultf(code int, format string, args ...any) *fault {
	return &fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

// message is one request or a batch of them.
type message struct {
	requests []request
	batch    bool
}

func refused(f *fault) message { return message{requests: []request{{invalid: f}}} }

func tooLarge() message {
	return refused(faultf(invalidRequest, "the request is over the limit of %s", text.Bytes(maxMessage)))
}

func parse(data []byte) message {
	var whole json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &whole); err != nil {
		return refused(faultf(parseError, "the request is not JSON: %v", err))
	}
	var items []json.RawMessage
	if whole[0] != '[' || json.Unmarshal(whole, &items) != nil {
		return message{requests: []request{parseRequest(whole)}}
	}
	if len(items) == 0 || len(items) > maxBatch {
		return refused(faultf(invalidRequest, "a batch holds 1 to %d requests", maxBatch))
	}
	m := message{batch: true}
	for _, item := range items {
		m.requests = append(m.requests, parseRequest(item))
	}
	return m
}

// parseRequest goes through a map, since a struct would match names in any case.
func parseRequest(data json.RawMessage) request {
	var members map[string]json.RawMessage
	var version string
	_ = json.Unmarshal(data, &members) // what is no object has no members
	_ = json.Unmarshal(members["jsonrpc"], &version)
	r := request{ID: members["id"], Params: members["params"]}
	switch method := members["method"]; {
	case !absentOr(r.ID, `"-0123456789n`):
		r.ID, r.invalid = nil, faultf(invalidRequest, `"id" must be a string, a number or null`)
	case version != protocolVersion || !absentOr(method, `"`) || json.Unmarshal(method, &r.Method) != nil:
		r.invalid = faultf(invalidRequest, `a request is an object with "jsonrpc":"2.0" and a "method" that is a string`)
	case !absentOr(r.Params, "{[n"):
		r.invalid = faultf(invalidRequest, `"params" must be an object or an array`)
	}
	return r
}

// absentOr tells a JSON value's type by its first character.
func absentOr(value json.RawMessage, firsts string) bool {
	return len(value) == 0 || bytes.ContainsAny(value[:1], firsts)
}

// answer returns one line of JSON, or nothing if m holds only notifications.
func (s *Server) answer(ctx context.Context, m message) []byte {
	var responses [][]byte
	size := 0
	for _, r := range m.requests {
		reply := response{Version: protocolVersion, ID: r.ID, Error: r.invalid}
		switch {
		case r.invalid != nil:
		case size > maxBatchAnswers:
			reply.Error = faultf(invalidRequest, "not run: the batch's answers are over %s; send it on its own", text.Bytes(maxBatchAnswers))
		default:
			reply.Result, reply.Error = s.call(ctx, r.Method, r.Params)
		}
		if r.ID != nil || r.invalid != nil {
			encoded, _ := json.Marshal(reply) // its raw parts are valid JSON
			responses, size = append(responses, encoded), size+len(encoded)
		}
	}
	switch {
	case len(responses) == 0:
		return nil
	case m.batch:
		return fmt.Appendf(nil, "[%s]\n", bytes.Join(responses, []byte(",")))
	}
	return append(responses[0], '\n')
}

func (s *Server) call(ctx context.Context, name string, params json.RawMessage) (json.RawMessage, *fault) {
	method, known := s.methods[name]
	if !known {
		names := slices.Sorted(maps.Keys(s.methods))
		name = text.Line(name, 80)
		return nil, faultf(methodNotFound, "there is no method %q%s", name, text.Suggest(name, names))
	}
	result, err := method.call(ctx, params)
	if err == nil {
		return result, nil
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return nil, f
	}
	return nil, &fault{codeOf(err), err.Error(), text.Hints(err)}
}
