// Package notify tells a person, on the host, that a session has ended or needs them.
package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

const (
	timeLimit = time.Minute // for each target, retries included
	maxText   = 500         // columns
)

// Target is one way to reach a person.
type Target struct {
	kind   string
	detail config.Secret // a webhook, @FILE or a command
}

// Message is what the targets are told.
type Message struct {
	Session  string
	Text     string    // may hold an agent's words
	Event    string    // "ended", or the kind of an inbox item
	ExitCode string    // empty until the session has ended
	Dir      string    // holds a relative @FILE; a command starts there if it still exists
	Terminal io.Writer // where the terminal target writes
	TTY      string    // or, without Terminal, a result of TerminalName
}

// Check is Parse for a person who is there to mend a slip: it also tries each
// webhook's file. A relative one is in dir.
func Check(values []config.Secret, dir string) error {
	targets, err := Parse(values)
	for _, target := range targets {
		if target.kind != "slack" {
			continue
		}
		if _, err := webhook(string(target.detail), dir); err != nil {
			return fmt.Errorf("--notify: %w", err)
		}
	}
	return err
}

// Parse reads the values of --notify, and no file. Its errors never repeat a webhook.
func Parse(values []config.Secret) ([]Target, error) {
	var targets []Target
	for _, value := range values {
		for rest := string(value); rest != ""; {
			word := strings.TrimSpace(rest)
			rest = ""
			if !strings.HasPrefix(word, "command:") {
				word, rest, _ = strings.Cut(word, ",")
			}
			if word == "" {
				continue
			}
			target, err := parseTarget(word)
			if err != nil {
				return nil, fmt.Errorf("--notify: %w", err)
			}
			if !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets, nil
}

func parseTarget(word string) (Target, error) {
	kind, detail, _ := strings.Cut(word, ":")
	kind, detail = strings.TrimSpace(kind), strings.TrimSpace(detail)
	target := Target{kind, config.Secret(detail)}
	switch kind {
	case "terminal", "system":
		if detail != "" {
			return target, fmt.Errorf("%s takes no value; separate targets with commas", kind)
		}
	case "slack":
		if !strings.HasPrefix(detail, "@") {
			return target, checkWebhook(detail)
		}
	case "command":
		if detail == "" {
			return target, errors.New("command: names no command; write command:CMD")
		}
	default:
		return target, text.Hint(
			fmt.Errorf("unknown target %q%s", text.Line(kind, 20),
				text.Suggest(kind, []string{"terminal", "system", "slack", "command"})),
			"targets are terminal, system, slack:URL, slack:@FILE and command:CMD")
	}
	return target, nil
}

// Send tells all targets at once and returns an error for each that failed.
func Send(ctx context.Context, targets []Target, m Message) []error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	m.Text = text.Line(m.Text, maxText)
	errs := make([]error, len(targets))
	var all sync.WaitGroup
	for i, target := range targets {
		all.Go(func() {
			if err := target.send(ctx, m); err != nil {
				errs[i] = fmt.Errorf("notify %s: %w", target.kind, err)
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (t Target) send(ctx context.Context, m Message) error {
	switch t.kind {
	case "terminal":
		return toTerminal(m)
	case "system":
		return toDesktop(ctx, m)
	case "slack":
		return toSlack(ctx, string(t.detail), m)
	default:
		return toCommand(ctx, string(t.detail), m)
	}
}

// defuse breaks each address in s. Other chats take Slack's format, and
// fetch a preview whatever they are told.
func defuse(s string) string { return strings.NewReplacer("://", "[:]//", "www.", "www[.]").Replace(s) }

// escapeMarkup keeps Slack and notification servers from reading links,
// mentions and tags in s.
func escapeMarkup(s string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(s)
}
