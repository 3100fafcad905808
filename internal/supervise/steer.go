package supervise

import (
	"fmt"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/store"
)

// steer is a person's message. It stays in the launch until the agent has had it,
// so that not even a lost supervisor drops it.
type steer struct {
	text string
	now  bool

	when string // the agent will get it
}

func (m *steer) apply(s *supervisor) error {
	switch {
	case s.ending || s.halted != nil:
		return fmt.Errorf("%s is ending; go on with sylph-sbx resume --prompt TEXT %[1]s", s.name)
	case !s.setup.Agent.Converses() && !s.record.Interactive:
		return fmt.Errorf("%s takes no message while it runs headless; sylph-sbx attach %s -- CMD runs a command beside it", s.record.Agent, s.name)
	case len(s.launch.Messages) >= agent.MaxWaiting:
		return fmt.Errorf("%d messages are waiting for %s already", agent.MaxWaiting, s.name)
	}
	message := agent.NewMessage(m.text)
	next := s.launch
	next.Messages = append(slices.Clip(next.Messages), message)
	if err := next.Save(s.dir); err != nil {
		return err
	}
	s.launch = next
	s.note("steered", m.text)
	m.when = s.pass(message, m.now)
	if s.paused {
		m.when = "once it is unpaused"
	}
	return nil
}

// pass starts a message on its way, and says when it will arrive.
func (s *supervisor) pass(message agent.Message, now bool) (when string) {
	t := s.turn
	switch {
	case t == nil && now && (s.stage == resting || s.stage == waiting):
		s.wakeUp()
		return "now"
	case t == nil:
		return "with its next turn"
	case s.record.Interactive:
		t.urgent = t.urgent || now // the watcher of its screen types it
	case t.Send(message, now):
		t.sent = append(t.sent, message.ID)
	case now:
		t.cut()
	case s.setup.API == nil: // no gateway tells when it is between two steps
		return "at the end of its turn"
	}
	if now {
		return "now"
	}
	return "after its present step"
}

// unsent are the messages that the turn under way has not been given.
func (s *supervisor) unsent() []agent.Message {
	return slices.DeleteFunc(slices.Clone(s.launch.Messages), func(m agent.Message) bool {
		return slices.Contains(s.turn.sent, m.ID) || slices.Contains(s.turn.inPrompt, m.ID)
	})
}

// delivered records that the agent has had those of the messages that were waiting.
func (s *supervisor) delivered(ids ...string) {
	for _, message := range s.launch.Messages {
		if slices.Contains(ids, message.ID) {
			s.launch.Messages = slices.DeleteFunc(slices.Clone(s.launch.Messages), func(m agent.Message) bool { return m == message })
			s.mustWrite(s.launch.Save(s.dir))
			s.note("delivered", message.Text)
		}
	}
}

// hasNews reports whether a message calls for another turn. A person who has quit
// an interactive agent wants none.
func (s *supervisor) hasNews() bool { return len(s.launch.Messages) > 0 && !s.record.Interactive }

// closeMailbox takes no more messages, and lets none pass for delivered.
func (s *supervisor) closeMailbox(end outcome) outcome {
	s.ending = true
	for _, message := range s.launch.Messages {
		s.noteFailure("undelivered", "it ended before it had this message, which a resume delivers: "+message.Text)
	}
	if len(s.launch.Messages) > 0 && end.state() == store.Done {
		return s.failure(fmt.Errorf("%s ended before it had every message", s.record.Agent))
	}
	return end
}
