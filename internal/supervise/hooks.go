package supervise

import (
	"fmt"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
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
	asked := s.setup.Settings.Session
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
	s.interrupted = nil
	s.transition(inHooks, "")
	s.limitTime(hookLimit(s.setup.Settings.Session))
	defer s.limitTime(0)

	log := s.logOf(session.FromHook)
	command := session.Script(string(source), fmt.Sprint("SYLPH_EXIT_CODE=", end.exitCode), "SYLPH_CAUSE="+string(end.cause))
	command.Stdout, command.Stderr = log, log
	var result outcome
	if err := s.openForHook(); err != nil {
		result = s.failure(err)
	} else {
		result = s.run("it", command)
	}
	log.Close()
	if result.exitCode != 0 {
		s.noteFailure("hook-failed", flag+" failed: "+result.detail)
		return
	}
	s.note("hook", flag+" succeeded")
}

// openForHook keeps the agent's sandbox, or opens one like it if that is gone.
// The new one skips the queue, which could hold up a stop for hours.
func (s *supervisor) openForHook() error {
	if s.hasSandbox() {
		return nil
	}
	s.closeJob()
	request := session.BesideAgent(s.setup.Settings, s.record)
	request.SkipQueue = true
	planned, err := s.launch.Resolve(s.Dirs, request, s.record)
	if err == nil {
		err = s.openJob(planned)
	}
	s.transition(inHooks, "") // it may have waited for a lock
	return err
}
