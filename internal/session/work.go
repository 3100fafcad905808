package session

import (
	"context"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

// Diff is a session's work as a patch.
type Diff = work.Patch

// Work returns a session's work tree.
func (m Manager) Work(name string) (work.Workspace, error) {
	info, err := m.Get(name)
	return work.Of(m.Dirs, info.Session), err
}

// Diff returns up to 16 MiB of a session's changes, or with stat how much in which files.
func (m Manager) Diff(ctx context.Context, name string, stat bool) (Diff, error) {
	tree, err := m.Work(name)
	if err != nil {
		return Diff{}, err
	}
	patch, _, err := work.ReadPatch(ctx, tree, work.DiffOptions{Stat: stat})
	return patch, err
}

// Handoff brings a session's work into a checkout, as the branch sylph/NAME.
func (m Manager) Handoff(ctx context.Context, name string, to work.Destination) (work.Handover, error) {
	tree, err := m.Work(name)
	if err != nil {
		return work.Handover{}, err
	}
	done, err := tree.Handoff(ctx, to)
	if err == nil {
		m.delivered(name, "handed-off", "to "+text.Path(gitdir.Root(to.Dir)))
	}
	return done, err
}

// delivered takes a session that is done out of the inbox. On a full disk that
// fails, and the work is safe all the same.
func (m Manager) delivered(name, event, detail string) {
	_, _ = m.Dirs.Session(name).Update(func(record *store.Session) {
		if record.State == store.Done && len(record.Clones) == 1 {
			record.AckedAt = now()
		}
	})
	_ = m.Note(name, event, detail)
}
