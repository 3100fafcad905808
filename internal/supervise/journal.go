package supervise

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// maxListed bounds each list in a record.
const maxListed = 50

// journal writes a session's log and timeline, for any goroutine.
type journal struct {
	session.Manager
	name string
	dir  store.SessionDir

	sound     context.Context // ends at the first write that fails
	breakDown context.CancelCauseFunc
}

func newJournal(m session.Manager, name string) *journal {
	j := &journal{Manager: m, name: name, dir: m.Dirs.Session(name)}
	j.sound, j.breakDown = context.WithCancelCause(context.Background())
	return j
}

// mustWrite halts the session if err is not nil: an agent whose spending and
// output cannot be recorded does not go on.
func (j *journal) mustWrite(err error) {
	if err != nil {
		j.breakDown(fmt.Errorf("cannot write to the state folder: %w", err))
	}
}

func (j *journal) fault() error { return context.Cause(j.sound) }

func (j *journal) logOf(source session.Source) io.WriteCloser {
	return j.LogWriter(j.name, source, j.mustWrite)
}

// say writes a line to the session's log.
func (j *journal) say(line string) { fmt.Fprintln(j.logOf(session.FromSupervisor), text.Line(line, 0)) }

// note writes an event to the timeline and to the session's log.
func (j *journal) note(kind, detail string) {
	j.mustWrite(j.Note(j.name, kind, detail))
	j.say(strings.TrimSuffix(kind+": "+detail, ": "))
}

// mishap is an event that also goes to the inbox, and leaves the state alone.
type mishap struct{ kind, detail string }

func (m mishap) apply(s *supervisor) error {
	// Each sandbox of a session repeats the warnings of its plan.
	if !slices.ContainsFunc(s.record.Failures, func(old store.Failure) bool { return old.Detail == m.detail && old.Time.After(s.record.AckedAt) }) {
		s.noteFailure(m.kind, m.detail)
	}
	return nil
}

func (s *supervisor) noteFailure(kind, detail string) {
	if _, err := s.dir.Read(); err != nil {
		return // a notifier has removed the session
	}
	s.note(kind, detail)
	s.update(func(record *store.Session) {
		record.Failures = appendBounded(record.Failures, store.Failure{Detail: text.Line(detail, session.MaxDetail), Time: now()})
	})
}

func appendBounded[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-maxListed):], item)
}
