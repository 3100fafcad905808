package supervise

import (
	"errors"
	"strings"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The exit statuses of a session whose agent gave none that tells.
const (
	statusFailed = 1
	statusKilled = 137
)

// outcome is how a process, an iteration or a session ended. As an error, it is
// the cause with which a context is cancelled.
type outcome struct {
	cause    job.Cause
	exitCode int
	detail   string
}

var stopped = outcome{job.Stopped, session.StatusStopped, "it was stopped"}

func (o outcome) Error() string { return o.detail }

func (o outcome) state() store.SessionState {
	switch {
	case o.cause == job.Stopped:
		return store.Stopped
	case o.exitCode == 0:
		return store.Done
	}
	return store.Failed
}

func (o outcome) describe(record *store.Session) {
	record.Cause, record.ExitCode = string(o.cause), &o.exitCode
}

// failure is the outcome of err, or of the interruption that caused it.
func (s *supervisor) failure(err error) outcome {
	if s.interrupted != nil {
		return *s.interrupted
	}
	detail := strings.Join(append([]string{err.Error()}, text.Hints(err)...), "; ")
	if _, ok := errors.AsType[session.CredentialError](err); ok {
		return outcome{job.NeedsAuth, statusFailed, detail}
	}
	return outcome{job.Error, job.ExitRefused, detail}
}
