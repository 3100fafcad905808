package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
)

const (
	maxLine = 64 << 20 // the rest of a longer line is dropped
	// MaxMessage is how much of its end a final message keeps.
	MaxMessage = 4 << 20

	shownLines = 5 // of a tool's output in a readable log
	shownWidth = 200
)

// event is what one line of a vendor's output says. Any field may be empty.
type event struct {
	conversation string
	message      string // the agent's latest words
	problem      string // why the turn failed
	unauthorized bool   // the problem is a 401
	trouble      gateway.Trouble
	succeeded    bool
	heard        string // the id of a message that the model now has
	shown        string
}

// Result is what an agent said of its own turn.
type Result struct {
	Conversation string
	Message      string // the final message; without a vendor's events, the end of stdout
	Failed       bool   // whatever its exit status
	Problem      string
	Unauthorized bool            // it failed on a 401, if its events say so in a field
	Trouble      gateway.Trouble // what its own words tell; the gateway knows better
	Cut          bool            // Message lacks its start
}

// Output takes an agent's stdout and keeps the Result. Writes never fail.
type Output struct {
	lines  *lineWriter // nil for plain output
	tail   text.Tail
	result Result
}

// newOutput returns an Output for one turn, which passes each event on to hear.
func (a *Agent) newOutput(hear func(event)) *Output {
	o := &Output{tail: text.Tail{Limit: MaxMessage}}
	if a.vendor == nil {
		return o
	}
	o.lines = &lineWriter{each: func(line []byte) error {
		e, _ := a.vendor.parse(line)
		if o.result.Conversation == "" && isConversation(e.conversation) {
			o.result.Conversation = e.conversation
		} else {
			e.conversation = ""
		}
		hear(e)
		if e.message != "" {
			o.result.Message = strings.ToValidUTF8(e.message[max(0, len(e.message)-MaxMessage):], "")
			o.result.Cut = len(e.message) > MaxMessage
		}
		if e.problem != "" || e.succeeded {
			o.result.Failed, o.result.Problem = !e.succeeded, text.Line(e.problem, shownWidth)
			o.result.Unauthorized, o.result.Trouble = e.unauthorized, e.trouble
		}
		return nil
	}}
	return o
}

func (o *Output) Write(p []byte) (int, error) {
	if o.lines != nil {
		return o.lines.Write(p)
	}
	return o.tail.Write(p)
}

// Close takes in a last line that has no newline.
func (o *Output) Close() error {
	if o.lines != nil {
		return o.lines.Close()
	}
	tail := o.tail.String()
	if _, whole, _ := strings.Cut(tail, "\n"); o.tail.Cut && whole != "" {
		tail = whole
	}
	o.result.Message, o.result.Cut = strings.TrimRight(strings.ToValidUTF8(tail, ""), "\n"), o.tail.Cut
	return nil
}

// Result is complete after Close.
func (o *Output) Result() Result { return o.result }

// NewReadable turns the raw log that is written to it into plain text on dst.
// Lines that are no events, such as those of stderr, pass through.
func (a *Agent) NewReadable(dst io.Writer) io.WriteCloser {
	return &lineWriter{each: func(line []byte) error {
		if a.vendor != nil {
			if e, ok := a.vendor.parse(line); ok {
				if line = []byte(strings.TrimRight(e.shown, "\n")); len(line) == 0 {
					return nil
				}
			}
		}
		_, err := fmt.Fprintln(dst, text.Plain(string(line)))
		return err
	}}
}

// decode reads a JSON object, and bears with members that have changed their type.
func decode[T any](line []byte, into *T) bool {
	var mismatch *json.UnmarshalTypeError
	err := json.Unmarshal(line, into)
	return err == nil || errors.As(err, &mismatch)
}

func showCall(tool, detail string) string {
	return text.Line("> "+tool+" "+detail, shownWidth)
}

func showOutput(output string) string {
	var shown []string
	output = strings.TrimRight(output, "\n")
	for line := range strings.Lines(output) {
		if len(shown) == shownLines {
			shown = append(shown, fmt.Sprintf("  (%d lines in all)", strings.Count(output, "\n")+1))
			break
		}
		shown = append(shown, "  "+text.Line(strings.TrimRight(line[:min(len(line), 8*shownWidth)], "\n"), shownWidth))
	}
	return strings.Join(shown, "\n")
}

// lineWriter calls each with every line, without its newline.
type lineWriter struct {
	each func(line []byte) error
	line []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		part, ends := bytes.CutSuffix(part, []byte("\n"))
		w.line = append(w.line, part[:min(len(part), maxLine-len(w.line))]...)
		if ends {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *lineWriter) Close() error {
	if len(w.line) == 0 {
		return nil
	}
	return w.flush()
}

func (w *lineWriter) flush() error {
	line := w.line
	w.line = nil // a supervisor must not keep the room of its longest line
	return w.each(line)
}
