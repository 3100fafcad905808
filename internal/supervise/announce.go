package supervise

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

// announce tells the notifiers of the inbox item that has that time, if there is one.
func (s *supervisor) announce(at time.Time) {
	for _, item := range s.Items(session.Info{Session: s.record}) {
		if item.Time.Equal(at) {
			s.notify(notify.Message{Event: string(item.Kind), Text: fmt.Sprintf("%s: %s: %s", s.name, item.Kind, item.Detail)})
		}
	}
}

// announceIfStuck tells of each time that the session gets stuck, once.
func (s *supervisor) announceIfStuck() {
	told := s.stuck
	s.stuck = false
	for _, item := range s.Items(session.Info{Session: s.record}) {
		if item.Kind == session.Stuck {
			if s.stuck = true; !told {
				s.announce(item.Time)
			}
		}
	}
}

func (s *supervisor) announceEnd() {
	info, err := s.Get(s.name)
	if err != nil || len(s.setup.Targets) == 0 {
		return
	}
	message := notify.Message{Event: "ended", Text: info.Headline(), ExitCode: strconv.Itoa(info.Status())}
	if output, _ := s.Output(s.name); info.State == store.Done && output.Message != "" {
		message.Text += ": " + output.Message
	}
	s.notify(message)
}

// notify does not wait, so that a notifier holds up no agent and may act on the session.
func (s *supervisor) notify(message notify.Message) {
	message.Session, message.TTY, message.Dir = s.name, s.launch.TTY, s.launch.Dir
	if message.TTY == "" && !s.record.Background {
		message.Terminal = s.logOf(session.FromNotifier) // the spawner is following the log
	}
	targets := s.setup.Targets
	s.notifiers.Go(func() {
		for _, err := range notify.Send(context.Background(), targets, message) {
			_ = s.ask(mishap{"notify-failed", err.Error()})
		}
	})
}
