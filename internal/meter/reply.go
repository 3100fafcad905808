package meter

import (
	"bytes"
	"encoding/json"
	"errors"
)

const (
	// maxDocument bounds one event, or a reply that is not streamed. A larger
	// one is estimated from its size.
	maxDocument = 64 << 20
	// bytesPerToken is low for prose and code, so that estimates run high.
	bytesPerToken = 3
	// eventOverhead is less than the JSON that wraps the text of any event.
	eventOverhead = 60
)

// Reply meters one reply as its bytes are written to it. It tells a stream of
// server-sent events from one JSON document by the first character.
type Reply struct {
	table        Table
	format       Format
	usage        usage
	requestBytes int
	outputBytes  int

	started, streamed, ended bool
	pending                  []byte // the document, or the stream's current line
}

// NewReply prepares for the reply to a request. It refuses a request whose
// cost the reply would not tell.
func (t Table) NewReply(format Format, request []byte) (*Reply, error) {
	// A struct would match keys in any case, which the API does not.
	var fields map[string]json.RawMessage
	if json.Unmarshal(request, &fields) != nil {
		return nil, errors.New("the request is not a plain JSON object, so it cannot be metered")
	}
	if background := string(fields["background"]); background != "" && background != "false" && background != "null" {
		return nil, errors.New("a background request cannot be metered")
	}
	reply := &Reply{table: t, format: format, requestBytes: len(request)}
	_ = json.Unmarshal(fields["model"], &reply.usage.model) // without a name, the highest rate applies
	return reply, nil
}

// Write never fails.
func (r *Reply) Write(p []byte) (int, error) {
	rest := p
	if !r.started {
		rest = bytes.TrimLeft(rest, " \t\r\n")
		r.started = len(rest) > 0
		r.streamed = r.started && rest[0] != '{'
	}
	for r.streamed {
		line, after, complete := bytes.Cut(rest, []byte("\n"))
		if !complete {
			break
		}
		r.keep(line)
		r.flush()
		rest = after
	}
	r.keep(rest)
	return len(p), nil
}

func (r *Reply) keep(p []byte) {
	kept := min(len(p), maxDocument-len(r.pending))
	r.pending = append(r.pending, p[:kept]...)
	r.outputBytes += len(p) - kept
}

func (r *Reply) flush() {
	document, isData := bytes.CutPrefix(r.pending, []byte("data:"))
	if isData || !r.streamed {
		r.outputBytes += max(0, len(document)-eventOverhead)
		r.ended = r.usage.read(r.format, bytes.TrimSpace(document)) || r.ended
	}
	r.pending = r.pending[:0]
}

// Ended reports whether a stream's last event has been written. A client may
// act on that event without waiting for the connection's end.
func (r *Reply) Ended() bool { return r.ended }

// Charge prices what was written. Counts that the reply did not give are
// estimated from the sizes of request and reply.
func (r *Reply) Charge() Charge {
	r.flush()
	u := r.usage
	if !u.final {
		if u.Input+u.CacheRead+u.CacheWrite == 0 {
			u.Input = int64(r.requestBytes / bytesPerToken)
		}
		u.Output = max(u.Output, int64(r.outputBytes/bytesPerToken))
	}
	return r.table.charge(u)
}
