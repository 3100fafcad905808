package session

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	// An iteration that fails sooner than quickFailure doubles the next pause,
	// up to longestBackoff.
	quickFailure   = 2 * time.Minute
	longestBackoff = time.Hour
)

// loop runs the one iteration of a plain session, or those of --loop.
func (s *supervisor) loop(ctx context.Context) outcome {
	for failures, first := 0, true; ; first = false {
		began := time.Now()
		end := s.iterate(ctx, first)
		pause := s.setup.settings.Session.Loop
		if pause == 0 || ctx.Err() != nil || end.cause == causeAuth || end.cause == job.Budget {
			return end
		}
		if spent, ok := s.budgetSpent(); ok {
			return spent
		}
		if failures++; end.state() == store.Done || time.Since(began) >= quickFailure {
			failures = 0
		}
		if err := s.pause(ctx, end, backoff(pause, failures)); err != nil {
			return failure(ctx, err)
		}
	}
}

func backoff(pause time.Duration, failures int) time.Duration {
	for ; failures > 0 && pause < longestBackoff; failures-- {
		pause = min(2*pause, longestBackoff)
	}
	return pause
}

// pause waits with no sandbox, and so with no lock or share of the budget.
func (s *supervisor) pause(ctx context.Context, last outcome, length time.Duration) error {
	s.closeJob(ctx)
	s.note("paused", fmt.Sprintf("for %s; %s", text.Duration(length), last.detail))
	s.update(func(record *store.Session) {
		record.State, record.Phase, record.NextAt = store.Running, store.PhasePause, now().Add(length)
		record.Cause, record.ExitCode, record.Detail = string(last.cause), &last.exitCode, text.Line(last.detail, maxDetail)
	})
	defer s.update(func(record *store.Session) { record.NextAt, record.Cause, record.ExitCode = time.Time{}, "", nil })
	debug.FreeOSMemory() // the runtime would take minutes to give back what long lines took
	return patience.Sleep(ctx, length)
}

// iterate starts a sandbox from the config as it is now, and has the agent work
// in it. It leaves the sandbox open for the hooks.
func (s *supervisor) iterate(ctx context.Context, first bool) outcome {
	ctx, cancel := s.interruptible(ctx)
	defer cancel(nil)
	setup, err := s.load()
	if err != nil {
		return failure(ctx, err)
	}
	for _, line := range setup.settings.Notices {
		s.say(line)
	}
	s.meter(setup)
	in, err := s.openJob(ctx, setup.plan)
	if err == nil {
		err = setup.readBrief(s.launch.Project) // the queue may have been long
	}
	if err != nil {
		return failure(ctx, err)
	}
	s.update(func(record *store.Session) {
		setup.describe(record)
		record.Iteration++
	})
	defer cancelAfter(setup.plan.Spec.Timeout, cancel)()
	return s.attempts(ctx, in, first)
}
