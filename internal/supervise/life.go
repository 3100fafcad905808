package supervise

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

const (
	// An iteration that fails sooner than quickFailure doubles the next pause,
	// up to longestBackoff.
	quickFailure   = 2 * time.Minute
	longestBackoff = time.Hour
	// inspectLimit keeps a clone that makes git hang from holding up a session.
	inspectLimit = time.Minute
)

// live takes the session from its clones to its last hook.
func (s *supervisor) live() (end outcome) {
	s.note("spawned", s.record.Agent)
	var ready bool
	if err := cmp.Or(s.clone(), s.rewind()); err != nil {
		end = s.failure(err)
	} else if end, ready = s.setUp(); ready {
		end = s.loop()
	}
	end = s.closeMailbox(end)
	s.runHooks(end)
	s.interrupted = s.halted
	s.closeJob()
	return end
}

// loop runs the one iteration of a plain session, or those of --loop.
func (s *supervisor) loop() outcome {
	for failures, first := 0, true; ; first = false {
		began := time.Now()
		end := s.iterate(first)
		s.limitTime(0)
		s.interrupted = s.halted
		pause := s.setup.Settings.Session.Loop
		if pause == 0 || end.cause == job.NeedsAuth || end.cause == job.Budget {
			return end
		}
		if spent, ok := s.budgetSpent(); ok && s.halted == nil {
			return spent
		}
		if failures++; end.state() == store.Done || time.Since(began) >= quickFailure {
			failures = 0
		}
		if s.halted == nil {
			s.rest(end, backoff(pause, failures, longestBackoff))
		}
		if s.halted != nil {
			return *s.halted
		}
	}
}

func backoff(pause time.Duration, failures int, longest time.Duration) time.Duration {
	for ; failures > 0 && pause < longest; failures-- {
		pause = min(2*pause, longest)
	}
	return pause
}

// iterate starts a sandbox and has the agent work in it. It leaves the sandbox
// open for the hooks.
func (s *supervisor) iterate(first bool) outcome {
	if err := s.load(first); err != nil {
		return s.failure(err)
	}
	err := s.keepProtected()
	if err == nil {
		err = s.openForAgent()
	}
	if err == nil {
		err = s.setup.ReadBrief(s.launch.Project) // the queue may have been long
	}
	if err != nil {
		return s.failure(err)
	}
	if s.stage == resting { // or the new iteration would read as over already
		s.transition(atWork, "")
	}
	s.update(func(record *store.Session) {
		s.setup.Describe(record)
		record.Iteration++
	})
	s.limitTime(s.setup.Plan.Spec.Timeout)
	return s.attempts(first)
}

// load plans the agent's sandbox. The first iteration has the config that the
// spawn was judged by, and each later one reads it anew.
func (s *supervisor) load(first bool) (err error) {
	settings := s.setup.Settings
	if !first {
		if settings, err = s.launch.Settings(); err != nil {
			return err
		}
	}
	setup, err := session.NewSetup(s.Dirs, s.launch, settings, s.record)
	if err != nil {
		return err
	}
	s.setup = setup
	s.meter()
	for _, line := range settings.Notices {
		s.say(line)
	}
	return nil
}

// rest is a loop's pause. It has no sandbox, and so no lock or share of the budget.
func (s *supervisor) rest(last outcome, length time.Duration) {
	s.closeJob()
	before, work := s.record.Round, s.fingerprint()
	round := store.Round{Work: work, WorkAt: before.WorkAt}
	if work != before.Work {
		round.WorkAt = now()
	}
	if last.exitCode != 0 {
		round.Cause, round.Detail, round.FailedAt = string(last.cause), text.Line(last.detail, session.MaxDetail), now()
	}
	s.note("paused", fmt.Sprintf("for %s; %s", text.Duration(length), last.detail))
	s.transition(resting, last.detail, last.describe, func(record *store.Session) { record.NextAt, record.Round = now().Add(length), round })
	if round.Cause != before.Cause && round.Cause != "" {
		s.announce(round.FailedAt)
	}
	if round.Work != before.Work {
		s.announce(round.WorkAt)
	}
	debug.FreeOSMemory() // the runtime would take minutes to give back what long lines took
	s.sleep(s.record.NextAt, nil)
}

// fingerprint tells one state of the work from another, and is empty for no work.
func (s *supervisor) fingerprint() (state string) {
	tree := work.Of(s.Dirs, s.record)
	s.await(func(context.Context) {
		ctx, cancel := context.WithTimeout(context.Background(), inspectLimit) // a stopped session has work too
		defer cancel()
		state = tree.Fingerprint(ctx)
	})
	return state
}

// finish makes the record final. After a failed write it stays unfinished, and
// so shows as lost: its cost or its log has a gap.
func (s *supervisor) finish(end outcome) {
	if s.fault() != nil {
		s.stage = stage{state: store.Lost}
		return
	}
	changed := s.fingerprint() != ""
	// The record last, so that whoever sees it final finds the rest complete.
	final := session.Info{Session: s.record}
	final.State, final.Detail = end.state(), text.Line(end.detail, session.MaxDetail)
	s.mustWrite(s.Note(s.name, string(final.State), final.Detail))
	s.say(final.Headline())
	s.transition(stage{state: final.State}, end.detail, end.describe, func(record *store.Session) {
		record.PID, record.EndedAt, record.Changed = 0, now(), changed
	})
}
