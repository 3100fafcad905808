package meter

import (
	"bytes"
	"encoding/json"
	"errors"
)

const (
	// maxDocument bounds one event, or a reply that is not streamed. A larger
	// one is estimated from its size.
	maxDocument  = 16 << 20
	maxModelName = 1 << 10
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
	failure                  []byte
}

// NewReply prepares for the reply to a request. It refuses a request whose
// cost the reply would not tell.
func (t Table) NewReply(format Format, request []byte) (*Reply, error) {
	var fields struct {
		Model      modelName
		Background everSet
	}
	if json.Unmarshal(request, &fields) != nil {
		return nil, errors.New("the request is not a plain JSON object, so it cannot be metered")
	}
	if fields.Background {
		return nil, errors.New("a background request cannot be metered")
	}
	reply := &Reply{table: t, format: format, requestBytes: len(request)}
	reply.usage.model = string(fields.Model) // without a name, the highest rate applies
	return reply, nil
}

// everSet is true if any spelling of its key is: encoding/json matches keys in
// any case and takes the last, which the API does not.
type everSet bool

func (s *everSet) UnmarshalJSON(value []byte) error {
	*s = *s || string(value) != "false" && string(value) != "null"
	return nil
}

// modelName refuses a second name, which could be a cheaper one, and a long one.
type modelName string

func (n *modelName) UnmarshalJSON(value []byte) error {
	if *n != "" || len(value) > maxModelName {
		return errors.New("not one model")
	}
	return json.Unmarshal(value, (*string)(n))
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
		if r.usage.failed && r.failure == nil {
			r.failure = bytes.Clone(document)
		}
	}
	r.pending = r.pending[:0]
}

// Ended reports whether a stream's last event has been written. A client may
// act on that event without waiting for the connection's end.
func (r *Reply) Ended() bool { return r.ended }

// Failure returns the event with which the API gave up, if it did.
func (r *Reply) Failure() []byte { return r.failure }

// Whole reports, after Charge, whether the reply came to its end.
func (r *Reply) Whole() bool { return r.ended || r.started && !r.streamed }

// Charge prices what was written. Counts that the reply did not give are
// estimated from the sizes of request and reply. A request that the API refused
// before the model said anything is not billed.
func (r *Reply) Charge() (charge Charge, billed bool) {
	r.flush()
	u := r.usage
	switch {
	case r.format == Search:
		return Charge{Model: "web search", USD: webSearchUSD, Estimate: true}, true
	case u.final:
	case u.failed && !u.spoke:
		return Charge{}, false
	default:
		if u.Input+u.CacheRead+u.CacheWrite == 0 {
			u.Input = int64(r.requestBytes / bytesPerToken)
		}
		u.Output = max(u.Output, int64(r.outputBytes/bytesPerToken))
	}
	return r.table.charge(u), true
}
