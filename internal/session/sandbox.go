package session

import (
	"context"
	"slices"
	"sync/atomic"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// clone makes the clones that an earlier start has not.
func (s *supervisor) clone(ctx context.Context) error {
	record := s.current()
	for i, clone := range record.Clones {
		if clone.Ready {
			continue
		}
		s.update(func(record *store.Session) { record.Phase, record.Detail = store.PhaseClone, "cloning "+clone.Source })
		checkout, err := workspace.Clone(ctx, s.setup.plan.Spec.Dirs, s.setup.settings, clone.Source, cloneDir(record, clone))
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

// observer puts what a job tells in the session's log and record.
type observer struct {
	s       *supervisor
	refused func(string)
}

func (o observer) Note(note plan.Note) {
	if note.Level == plan.Warning {
		o.s.noteFailure("warning", note.Text)
		return
	}
	o.s.say(note.String())
}

func (o observer) Waiting(why string) {
	o.s.update(func(record *store.Session) { record.State, record.Phase, record.Detail = store.Queued, "", why })
	o.s.note(string(store.Queued), why)
}

func (o observer) Refused(host string) { o.refused(host) }

// openJob waits for the session's turn and starts its sandbox.
func (s *supervisor) openJob(ctx context.Context, planned *plan.Plan) (*job.Job, error) {
	started, err := job.Start(ctx, planned, observer{s, s.refusalNoter()})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.job = started
	for _, host := range s.allowed {
		_ = started.Gateway().Allow(host) // it fails only where there is no list, or the sandbox has died
	}
	return started, nil
}

// refusalNoter records a job's first refusals. An agent that tries host after
// host must not push all else out of the timeline.
func (s *supervisor) refusalNoter() func(string) {
	var count atomic.Int64
	agent, interactive := s.setup.agent, s.current().Interactive
	return func(host string) {
		if count.Add(1) > maxListed {
			return
		}
		s.note(string(Blocked), host)
		if interactive && agent != nil && agent.FetchesTips(host) {
			return // it needs no person, so it stays out of the inbox
		}
		s.update(func(record *store.Session) {
			if !slices.ContainsFunc(record.Refused, func(old store.Refusal) bool { return old.Host == host }) {
				record.Refused = appendBounded(record.Refused, store.Refusal{Host: host, Time: now()})
			}
		})
	}
}

// closeJob ends the sandbox, if there is one, once its actions are done or ctx is.
func (s *supervisor) closeJob(ctx context.Context) {
	s.mu.Lock()
	open := s.job
	s.job = nil
	s.mu.Unlock()
	if open == nil {
		return
	}
	defer context.AfterFunc(ctx, func() { open.Close() })()
	s.actions.Wait()
	used := open.Close()
	s.update(func(record *store.Session) {
		record.EnforcedBy = string(used.EnforcedBy)
		record.CPUSeconds += used.CPUSeconds
		record.PeakMemoryBytes = max(record.PeakMemoryBytes, used.PeakMemoryBytes)
	})
}

// liveJob returns the sandbox, or nil if there is none or it has died.
func (s *supervisor) liveJob() *job.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.job == nil {
		return nil
	}
	select {
	case <-s.job.Done():
		return nil
	default:
		return s.job
	}
}

// interruptible returns a context that the gateway's callbacks can cancel.
func (s *supervisor) interruptible(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupt = cancel
	return ctx, cancel
}

func (s *supervisor) interruptWith(why outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupt(why)
}

// run runs a process, called who in messages, until it ends or ctx does.
func (s *supervisor) run(ctx context.Context, in *job.Job, who string, command job.Command) outcome {
	end, err := execute(ctx, in, command)
	if err != nil || ctx.Err() != nil {
		return failure(ctx, err)
	}
	if end.Kills > 0 && end.Cause == job.Exit {
		killed := "a cap ended a process that " + who + " had started"
		if who == s.setup.agent.Name && who != "shell" {
			s.noteFailure("killed", killed) // an agent sees that, and may find another way
		} else if s.note("killed", killed); end.ExitCode == 0 {
			return outcome{job.Memory, 137, killed} // a script does not, in a pipe
		}
	}
	return ended(who, end, &s.setup.plan.Spec)
}

func execute(ctx context.Context, in *job.Job, command job.Command) (job.End, error) {
	if ctx.Err() != nil {
		return job.End{}, context.Cause(ctx)
	}
	process, err := in.Exec(command)
	if err != nil {
		return job.End{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(job.Stopped) })()
	return process.Wait(), nil
}

// script runs source with sh.
func script(source string, env ...string) job.Command {
	argument, variable := text.Script(source)
	return job.Command{Argv: []string{"sh", "-c", argument}, Env: append(env, variable)}
}
