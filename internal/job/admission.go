package job

import (
	"context"
	"slices"

	"sylph-sbx/internal/admit"
	"sylph-sbx/overlay"
)

// lockDir shows a job the locks that it shares.
const lockDir = "/run/sylph-sbx/locks/"

// admission is a job's hold on its locks and its share of the budget.
type admission struct{ *admit.Ticket }

// admit waits for the job's turn.
func (j *Job) admit(ctx context.Context) error {
	spec := &j.spec
	for _, name := range spec.ShareLocks {
		if err := j.shareLock(name); err != nil {
			return err
		}
	}
	ticket, err := admit.Enter(ctx, spec.Dirs, admit.Request{
		Argv: spec.Argv, Project: spec.Project, Session: spec.Session,
		Limits: spec.Limits, Budget: spec.Budget.Memory, Queue: spec.Queue, Locks: spec.Locks,
		Waiting: func(why string) { j.options.Waiting("waiting for " + why) },
	})
	if err != nil {
		return err
	}
	j.admission = admission{ticket}
	j.closeAtEnd(ticket)
	return nil
}

func (j *Job) shareLock(name string) error {
	file, err := admit.LockFile(j.spec.Dirs, name)
	if err != nil {
		return err
	}
	mount := overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: lockDir + name, Rule: "--share-lock"}
	// A job that holds the lock throughout gets a file of its own, or it would wait for itself.
	if !slices.Contains(j.spec.Locks, name) {
		mount.Kind, mount.Source, mount.Exempt = overlay.ReadOnly, file, true
	}
	j.mounts = append(j.mounts, mount)
	return nil
}
