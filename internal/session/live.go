package session

import (
	"errors"
	"fmt"
	"strings"

	"sylph-sbx/internal/control"
	"sylph-sbx/internal/text"
)

const (
	// MaxSteer bounds a message for an agent, in bytes.
	MaxSteer  = 64 << 10
	peekLines = 20
)

// askLive makes a request of a session that must not have ended.
func (m Manager) askLive(name string, request control.Request, wayOut ...string) (control.Reply, error) {
	if info, err := m.Get(name); err != nil {
		return control.Reply{}, err
	} else if info.State.Ended() {
		return control.Reply{}, text.Hint(fmt.Errorf("%s is not running: it is %s", name, info.Outcome()),
			"start it again with %s", command(append(append([]string{"resume"}, wayOut...), name)...))
	}
	return m.ask(name, request)
}

// Allow lets a running session reach one more host, from now on and when resumed.
func (m Manager) Allow(name, host string) error {
	_, err := m.askLive(name, control.Request{Op: control.Allow, Text: host}, "--allow-host", host)
	return err
}

// Steered says that a session has taken a message on.
type Steered struct {
	Name string `json:"name"`
	When string `json:"when"` // the agent will get it
}

// Steer gives a running agent a message, at its next step or, with now, at once.
// The session does not succeed until the agent has had it.
func (m Manager) Steer(name, message string, now bool) (Steered, error) {
	switch message = strings.TrimSpace(text.Plain(message)); {
	case message == "":
		return Steered{}, errors.New("the message is empty")
	case len(message) > MaxSteer:
		return Steered{}, text.Hint(fmt.Errorf("the message is over the limit of %s", text.Bytes(MaxSteer)),
			"put it in a file with sylph-sbx attach %s -- sh -c 'cat >FILE', and point the agent there", name)
	}
	reply, err := m.askLive(name, control.Request{Op: control.Steer, Text: message, Now: now}, "--prompt", "TEXT")
	return Steered{name, reply.Text}, err
}

// Glimpse is what a session is doing, as plain text.
type Glimpse struct {
	Info
	Screen bool   `json:"screen"` // the text is its terminal's, and not the end of its log
	Text   string `json:"text"`
}

// Peek returns an interactive agent's screen, or else the last steps in its log.
func (m Manager) Peek(name string) (Glimpse, error) {
	info, err := m.Get(name)
	if err != nil {
		return Glimpse{}, err
	}
	if info.Interactive && !info.State.Ended() {
		if reply, err := m.ask(name, control.Request{Op: control.Peek}); err == nil && reply.Text != "" {
			return Glimpse{info, true, reply.Text}, nil
		}
	}
	lines, err := m.Logs(name, peekLines)
	var shown []string
	for _, line := range lines {
		shown = append(shown, text.Line(line.String(), MaxDetail))
	}
	return Glimpse{info, false, strings.Join(shown, "\n")}, err
}
