package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
)

const defaultHookTimeout = 10 * time.Minute

func hookLimit(asked config.Session) time.Duration {
	if asked.HookTimeout == nil {
		return defaultHookTimeout
	}
	return *asked.HookTimeout
}

func (s *supervisor) runHooks(end outcome) {
	s.inHooks.Store(true)
	asked := s.setup.settings.Session
	if end.state() == store.Done {
		s.runHook("--on-complete", asked.OnComplete, end)
	} else {
		s.runHook("--on-fail", asked.OnFail, end)
	}
	s.runHook("--on-exit", asked.OnExit, end)
}

// runHook runs a hook even if the session was stopped. A further stop ends it.
func (s *supervisor) runHook(flag string, source config.Secret, end outcome) {
	if source == "" {
		return
	}
	ctx, cancel := s.interruptible(context.Background())
	defer cancel(nil)
	s.enter(store.PhaseHooks)
	defer cancelAfter(hookLimit(s.setup.settings.Session), cancel)()

	log := s.logOf(FromHook)
	command := script(string(source), fmt.Sprint("SYLPH_EXIT_CODE=", end.exitCode), "SYLPH_CAUSE="+string(end.cause))
	command.Stdout, command.Stderr = log, log
	var result outcome
	if in, err := s.jobForHook(ctx); err != nil {
		result = failure(ctx, err)
	} else {
		result = s.run(ctx, in, "it", command)
	}
	log.Close()
	if result.exitCode != 0 {
		s.noteFailure("hook-failed", flag+" failed: "+result.detail)
		return
	}
	s.note("hook", flag+" succeeded")
}

// jobForHook returns the agent's sandbox, or a new one like it if that is gone.
// The new one skips the queue, which could hold up a stop for hours.
func (s *supervisor) jobForHook(ctx context.Context) (*job.Job, error) {
	if in := s.liveJob(); in != nil {
		return in, nil
	}
	s.closeJob(ctx)
	request := besideAgent(s.setup.settings, s.current())
	request.SkipQueue = true
	s.mu.Lock()
	planned, err := resolve(s.launch, request, s.record)
	s.setup.plan = cmp.Or(s.setup.plan, planned) // the setup may have failed before it had one
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	in, err := s.openJob(ctx, planned)
	s.enter(store.PhaseHooks)
	return in, err
}
