package session

import (
	"context"
	"errors"
	"strings"

	"sylph-sbx/internal/store"
)

const (
	summaryEvents  = 10
	summaryMessage = 64 << 10 // bytes
)

// Summary is all that a person needs to judge a session.
type Summary struct {
	Info
	Changes string        `json:"changes"` // as diff --stat
	Message string        `json:"message"`
	Events  []store.Event `json:"events"`
	Inbox   []Item        `json:"inbox"`
}

// Summary gathers a session's record, changes, final message and last events.
func (m Manager) Summary(ctx context.Context, name string) (Summary, error) {
	info, err := m.Get(name)
	if err != nil {
		return Summary{}, err
	}
	changes, err := m.Diff(ctx, name, true)
	if err != nil {
		changes.Patch = err.Error() + "\n" // the rest is still worth reading
	}
	output, outputErr := m.Output(name)
	if start := len(output.Message) - summaryMessage; start > 0 {
		_, whole, _ := strings.Cut(output.Message[start:], "\n")
		output.Message = "(" + command("output", name) + " has the start)\n" + whole
	}
	events, err := m.Timeline(name, summaryEvents)
	return Summary{info, changes.Patch, output.Message, events, append([]Item{}, m.Items(info)...)}, errors.Join(outputErr, err)
}
