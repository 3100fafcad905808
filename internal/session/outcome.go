package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The causes that a session adds to those of a job.
const (
	causeAuth   job.Cause = "needs-auth"
	causeVerify job.Cause = "verify"
	causeError  job.Cause = "error" // sylph-sbx could not go on
)

// The exit statuses of a session whose agent gave none that tells.
const (
	statusFailed  = 1
	StatusStopped = 143 // as after SIGTERM
)

// outcome is how a process, an iteration or a session ended. As an error, it is
// the cause with which a context is cancelled.
type outcome struct {
	cause    job.Cause
	exitCode int
	detail   string
}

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

func stopped() outcome { return outcome{job.Stopped, StatusStopped, "it was stopped"} }

// cancelAfter ends a context at its time limit, unless that is 0.
func cancelAfter(limit time.Duration, cancel context.CancelCauseFunc) (stop func()) {
	if limit == 0 {
		return func() {}
	}
	late := outcome{job.Timeout, job.ExitTimeout, "it reached its time limit of " + text.Duration(limit)}
	timer := time.AfterFunc(limit, func() { cancel(late) })
	return func() { timer.Stop() }
}

// failure is the outcome of err, or of whatever cancelled ctx and so caused it.
func failure(ctx context.Context, err error) outcome {
	err = cmp.Or(context.Cause(ctx), err)
	if o, ok := errors.AsType[outcome](err); ok {
		return o
	}
	detail := strings.Join(append([]string{err.Error()}, text.Hints(err)...), "; ")
	if _, ok := errors.AsType[credentialError](err); ok {
		return outcome{causeAuth, statusFailed, detail}
	}
	return outcome{causeError, job.ExitRefused, detail}
}

// ended puts the end of the process called who into words.
func ended(who string, end job.End, spec *plan.Spec) outcome {
	var how string
	switch end.Cause {
	case job.Exit:
		how = fmt.Sprintf("exited with status %d", end.ExitCode)
	case job.Memory:
		how = "was killed: the session reached its memory cap of " + text.Bytes(spec.Limits.Memory)
	case job.SharedMemory:
		how = "was killed: all jobs together reached their budget of " + text.Bytes(spec.Budget.Memory)
	case job.Tasks:
		how = fmt.Sprintf("failed: the session reached its cap of %d tasks", spec.Limits.Tasks)
	default:
		how = "was killed: " + cmp.Or(end.Detail, fmt.Sprintf("it got signal %d, which sylph-sbx did not send", end.Signal))
	}
	return outcome{end.Cause, end.ExitCode, who + " " + how}
}
