package supervise

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

const (
	glanceEvery = time.Second
	// An agent at work redraws a timer each second, so one whose screen stays the
	// same for this many glances waits for a person.
	stillGlances = 4
	// readyGlances give a program that has begun to draw the time to read its terminal.
	readyGlances = 2
	maxGlance    = 48 << 10

	glanceScript = `exec ` + tmux + ` display -p '#{alternate_on}' \; capture-pane -p`
	// Without the pause, a CLI takes Enter for a part of the paste.
	typeScript   = tmux + ` load-buffer - \; paste-buffer -dpr && sleep 0.3 && exec ` + tmux + ` send-keys Enter`
	escapeScript = tmux + ` send-keys Escape && sleep 0.5 && `
)

// screen is what is known of an interactive turn.
type screen struct {
	text       string
	full       string // the last that a full-screen program drew
	drawn      int    // glances since it first showed something
	still      int    // glances since it changed
	transcribe bool   // the CLI keeps a transcript
	resting    bool   // which says that its turn has ended
	hasNews    bool   // since the notifiers were last told
	answer     string

	failure *gateway.Trouble // as the transcript tells it, if the turn has just failed
	down    outage
}

// glance is one look at the screen and the transcript. It returns what to type.
type glance struct {
	text    string
	full    bool
	entries []agent.Entry

	toType  []agent.Message
	urgent  bool
	expired *session.Setup // whose login is to be renewed
}

func (g *glance) apply(s *supervisor) error {
	seen := s.turn.screen
	s.transcribe(g.entries)
	if seen.still++; g.text != seen.text {
		seen.still = 0
	}
	if seen.text = g.text; g.full && g.text != "" {
		seen.full = g.text
	}
	if g.text != "" || !s.setup.Agent.Converses() {
		seen.drawn++
	}
	if seen.drawn >= readyGlances {
		g.toType, g.urgent, s.turn.urgent = s.unsent(), s.stage == waiting || s.turn.urgent && !seen.resting && s.setup.Agent.Converses(), false
	}
	for _, message := range g.toType {
		s.turn.sent = append(s.turn.sent, message.ID)
		seen.resting, seen.still, seen.hasNews, seen.failure = false, 0, true, nil
	}
	if s.waitOnScreen(g) {
		return nil
	}
	// A script that prints nothing may be at work all the same.
	s.setIdle(s.setup.Agent.Converses() && (seen.resting || seen.still >= stillGlances && g.text != ""))
	return nil
}

// transcribe logs an interactive conversation, and finds in it the messages that were typed.
func (s *supervisor) transcribe(entries []agent.Entry) {
	seen, squeeze := s.turn.screen, func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, entry := range entries {
		seen.transcribe, seen.hasNews, seen.resting, seen.failure = true, true, entry.Resting, entry.Failure
		if entry.Shown != "" {
			fmt.Fprintln(s.logOf(session.FromStdout), entry.Shown)
		}
		if entry.Answer != "" {
			seen.answer = entry.Answer
		}
		for _, message := range s.launch.Messages {
			if slices.Contains(s.turn.sent, message.ID) && strings.Contains(squeeze(entry.Asked), squeeze(message.Text)) {
				s.delivered(message.ID)
			}
		}
	}
}

func (s *supervisor) setIdle(isIdle bool) {
	if isIdle == (s.stage == idle) && s.stage != waiting {
		return
	}
	if !isIdle {
		s.job.SetIdle(false)
		s.transition(atWork, "")
		return
	}
	seen := s.turn.screen
	s.job.SetIdle(true)
	s.transition(idle, strings.TrimSuffix("it waits for a person: "+seen.answer, ": "))
	// Someone who pauses in typing needs no notification.
	if seen.hasNews {
		seen.hasNews = false
		s.note("idle", "")
		s.announce(s.record.Since)
	}
}

// typed says that a message has reached the agent's terminal.
type typed struct{ id string }

func (t typed) apply(s *supervisor) error {
	if !s.setup.Agent.Converses() { // there is no transcript to wait for
		s.delivered(t.id)
	}
	return nil
}

// watch glances at an interactive turn until ctx ends, and types its messages.
func (s *supervisor) watch(ctx context.Context, in *job.Job, transcript *agent.Transcript) {
	for patience.Sleep(ctx, glanceEvery) == nil {
		g, ok := look(ctx, in)
		if !ok {
			continue
		}
		g.entries = transcript.News()
		if _ = s.ask(&g); g.expired != nil {
			s.renew(ctx, g.expired)
		}
		for i, message := range g.toType {
			script := typeScript
			if g.urgent && i == 0 {
				script = escapeScript + script
			}
			command := session.Script(script)
			command.Stdin = strings.NewReader(message.Text)
			if end, err := execute(ctx, in, command); err == nil && end.ExitCode == 0 {
				_ = s.ask(typed{message.ID})
			} else {
				_ = s.ask(mishap{"undelivered", "a message could not be typed: " + message.Text})
			}
		}
	}
}

func look(ctx context.Context, in *job.Job) (glance, bool) {
	shown, command := &text.Head{Limit: maxGlance}, session.Script(glanceScript)
	command.Stdout, command.Stderr, command.Timeout = shown, io.Discard, closeScreenLimit
	end, err := execute(ctx, in, command)
	full, screen, _ := strings.Cut(shown.String(), "\n")
	return glance{text: strings.TrimRight(text.Plain(screen), " \n"), full: full == "1"}, err == nil && end.ExitCode == 0
}

// peek returns the screen, or "" if there is none.
func (s *supervisor) peek(ctx context.Context) string {
	var last lastScreen
	if _ = s.ask(&last); last.job != nil {
		if g, ok := look(ctx, last.job); ok {
			return g.text
		}
	}
	return last.text
}

// lastScreen asks for the screen as last seen, and for the sandbox if it can be looked at now.
type lastScreen struct {
	text string
	job  *job.Job
}

func (p *lastScreen) apply(s *supervisor) error {
	if s.onScreen() {
		if p.text = s.turn.screen.text; !s.paused {
			p.job = s.job
		}
	}
	return nil
}

func (s *supervisor) onScreen() bool { return s.turn != nil && s.turn.screen != nil }
