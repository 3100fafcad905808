package supervise

import (
	"context"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/work"
	"sylph-sbx/internal/workspace"
)

// clone makes the clones that an earlier start has not.
func (s *supervisor) clone() (err error) {
	for i, clone := range s.record.Clones {
		if clone.Ready {
			continue
		}
		s.transition(cloning, "cloning "+clone.Source)
		var checkout workspace.Checkout
		settings, dir := s.setup.Settings, session.CloneDir(s.record, clone)
		from := s.launch.From
		s.await(func(ctx context.Context) {
			if checkout, err = workspace.Clone(ctx, s.Dirs, settings, clone.Source, dir); err != nil || from == "" {
				return
			}
			var earlier work.Workspace
			if earlier, err = s.Work(from); err == nil {
				checkout.Base, err = earlier.PassOn(ctx, clone.Source, checkout)
			}
		})
		if err != nil {
			return err
		}
		for _, line := range checkout.Notices {
			s.say(line)
		}
		s.update(func(record *store.Session) { record.Clones[i].Base, record.Clones[i].Ready = checkout.Base, true })
	}
	return nil
}

// observer passes on what a job tells.
type observer struct {
	s     *supervisor
	quiet bool // its notices would repeat those of the agent's sandbox
}

func (o observer) Waiting(why string)  { _ = o.s.ask(queued{why}) }
func (o observer) Refused(host string) { _ = o.s.ask(refused{host}) }

func (o observer) Note(note plan.Note) {
	if note.Level == plan.Warning {
		_ = o.s.ask(mishap{"warning", note.Text})
	} else if !o.quiet {
		o.s.say(note.String())
	}
}

// queued says what a sandbox waits for.
type queued struct{ why string }

func (q queued) apply(s *supervisor) error {
	s.transition(inQueue, q.why)
	s.note(string(store.Queued), q.why)
	return nil
}

// refused is a HOST:PORT that the gateway kept the job from.
type refused struct{ host string }

func (r refused) apply(s *supervisor) error {
	// An agent that tries host after host must not push all else out of the timeline.
	if s.refusals++; s.refusals > maxListed {
		return nil
	}
	s.note(string(session.Blocked), r.host)
	needsNobody := s.record.Interactive && s.setup.Agent.FetchesTips(r.host)
	if !needsNobody && !slices.ContainsFunc(s.record.Refused, func(old store.Refusal) bool { return old.Host == r.host }) {
		s.update(func(record *store.Session) {
			record.Refused = appendBounded(record.Refused, store.Refusal{Host: r.host, Time: now()})
		})
	}
	return nil
}

// openForAgent gives the agent a sandbox, unless it has one.
func (s *supervisor) openForAgent() error {
	if s.job != nil {
		return nil
	}
	err := s.openJob(s.setup.Plan)
	if err == nil {
		s.recordSteps()
	}
	return err
}

// openJob waits for the session's turn and starts a sandbox.
func (s *supervisor) openJob(planned *plan.Plan) (err error) {
	var started *job.Job
	s.refusals = 0
	tree := work.Of(s.Dirs, s.record)
	var stopHiding func()
	s.await(func(ctx context.Context) {
		if started, err = job.Start(ctx, planned, observer{s: s}); err != nil {
			return
		}
		if stopHiding, err = tree.HideLaterEnvFiles(started.Open, func(err error) { _ = s.ask(mishap{"warning", err.Error()}) }); err != nil {
			started.Close()
		}
	})
	if err != nil {
		return err
	}
	s.job, s.stopHiding = started, stopHiding
	for _, host := range s.allowed {
		_ = started.Gateway().Allow(host) // it fails only where there is no list, or the sandbox has died
	}
	return nil
}

// closeJob ends the sandbox, if there is one, once its borrowers are done or the
// session is interrupted.
func (s *supervisor) closeJob() {
	open, stopHiding := s.job, s.stopHiding
	if s.job = nil; open == nil {
		return
	}
	var used job.Result
	s.await(func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { open.Close() })()
		s.borrowers.Wait()
		used = open.Close()
		stopHiding()
	})
	s.stopRecording()
	s.update(func(record *store.Session) {
		record.EnforcedBy = string(used.EnforcedBy)
		record.WallSeconds += used.WallSeconds
		record.CPUSeconds += used.CPUSeconds
		record.PeakMemoryBytes = max(record.PeakMemoryBytes, used.PeakMemoryBytes)
	})
}

// hasSandbox reports whether there is one, and it has not died.
func (s *supervisor) hasSandbox() bool {
	if s.job == nil {
		return false
	}
	select {
	case <-s.job.Done():
		return false
	default:
		return true
	}
}

// run runs a process, called who in messages, until it ends or is interrupted.
func (s *supervisor) run(who string, command job.Command) outcome {
	var end job.End
	var err error
	in := s.job
	s.await(func(ctx context.Context) { end, err = execute(ctx, in, command) })
	return s.judge(who, end, err)
}

// judge turns the end of a process into an outcome.
func (s *supervisor) judge(who string, end job.End, err error) outcome {
	if err != nil || s.interrupted != nil {
		return s.failure(err)
	}
	if end.Kills > 0 && end.Cause == job.Exit {
		killed := "a cap ended a process that " + who + " had started"
		if s.stage == atWork && !s.isScript() {
			s.noteFailure("killed", killed) // an agent sees that, and may find another way
		} else if s.note("killed", killed); end.ExitCode == 0 {
			return outcome{job.Memory, statusKilled, killed} // a script does not, in a pipe
		}
	}
	reason, _ := end.Explain(who, &s.setup.Plan.Spec, 0)
	return outcome{end.Cause, end.ExitCode, reason}
}

func (s *supervisor) isScript() bool { return agent.IsScript(s.record.Agent) }
