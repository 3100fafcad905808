package agent

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"sync"
)

// MaxWaiting is how many messages may be on their way to an agent.
const MaxWaiting = 50

// Message is what a person says to an agent at work.
type Message struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// NewMessage gives text an id, which must be a UUID for the CLI to echo it.
func NewMessage(text string) Message {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return Message{fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), text}
}

// Event is news of a running Conversation. One field is set.
type Event struct {
	Named string // the id of the conversation
	Heard string // the id of a message that the model now has
}

// Conversation is one run of an agent's program, whichever that is. The caller
// starts Command, writes its stdout to the Output, and takes Events until it has
// closed that.
type Conversation struct {
	Command
	*Output
	events chan Event
	encode func(m Message, now bool) []byte

	mu      sync.Mutex
	input   chan []byte // nil if the CLI takes nothing more
	echoes  bool        // it has shown that it tells what it has heard
	unheard string      // the id of the last message sent, until then
}

// Converse readies a session's turn.
func (a *Agent) Converse(t Turn) (*Conversation, error) {
	command, err := a.Prepare(t)
	if err != nil {
		return nil, err
	}
	c := &Conversation{Command: command, events: make(chan Event)}
	c.Output = a.newOutput(c.hear)
	if a.vendor != nil && a.vendor.encode != nil && !t.Interactive {
		c.encode, c.input = a.vendor.encode, make(chan []byte, MaxWaiting)
		c.Stdin = io.MultiReader(command.Stdin, &feed{lines: c.input})
	}
	return c, nil
}

// Events is nil for a nil Conversation.
func (c *Conversation) Events() <-chan Event {
	if c == nil {
		return nil
	}
	return c.events
}

// Send passes a message to the running CLI, and with now interrupts its step. If
// it reports false, the CLI takes the message only in the prompt of a further turn.
func (c *Conversation) Send(m Message, now bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.input == nil || len(c.input) == cap(c.input) {
		return false
	}
	c.input <- c.encode(m, now)
	c.unheard = m.ID
	return true
}

func (c *Conversation) hear(e event) {
	if e.conversation != "" {
		c.events <- Event{Named: e.conversation}
	}
	if e.heard != "" {
		c.events <- Event{Heard: e.heard}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.echoes = c.echoes || e.heard != ""; e.heard == c.unheard {
		c.unheard = ""
	}
	// The CLI exits at the end of its input. A message that it holds will bring another result.
	if (e.succeeded || e.problem != "") && (c.unheard == "" || !c.echoes) {
		c.endInput()
	}
}

func (c *Conversation) endInput() {
	if c.input != nil {
		close(c.input)
		c.input = nil
	}
}

// Close completes the Result, once the program has ended.
func (c *Conversation) Close() error {
	err := c.Output.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endInput()
	return err
}

// feed reads what is sent on a channel.
type feed struct {
	lines <-chan []byte
	rest  bytes.Reader
}

func (f *feed) Read(p []byte) (int, error) {
	if f.rest.Len() == 0 {
		f.rest.Reset(<-f.lines) // empty once the channel is closed
	}
	return f.rest.Read(p)
}
