package job

import (
	"context"

	"sylph-sbx/internal/admit"
)

// admission is a job's hold on its locks and its share of the budget.
type admission struct{ *admit.Ticket }

// admit waits for the job's turn.
func (j *Job) admit(ctx context.Context) error {
	spec := &j.spec
	ticket, err := admit.Enter(ctx, spec.Dirs, admit.Request{
		Argv: spec.Argv, Project: spec.Project, Session: spec.Session,
		Limits: spec.Limits, Budget: spec.Budget.Memory, Queue: spec.Queue, Locks: spec.Locks, CapsOnly: spec.CapsOnly,
		Waiting: func(why string) { j.observer.Waiting("waiting for " + why) },
	})
	if err != nil {
		return err
	}
	j.admission = admission{ticket}
	j.closeAtEnd(ticket)
	return nil
}
