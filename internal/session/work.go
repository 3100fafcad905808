package session

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// maxDiff bounds a patch that is held in memory.
const maxDiff = 16 << 20

// Diff is a session's work as a patch. It may hold escape sequences.
type Diff struct {
	Name      string `json:"name"`
	Patch     string `json:"patch"`
	Truncated bool   `json:"truncated"`
}

func checkout(record store.Session, clone store.Clone) workspace.Checkout {
	return workspace.Checkout{Dir: CloneDir(record, clone), Base: clone.Base, HandedOff: clone.HandedOff}
}

func checkouts(record store.Session) (ready []workspace.Checkout) {
	for _, clone := range record.Clones {
		if clone.Ready {
			ready = append(ready, checkout(record, clone))
		}
	}
	return ready
}

// WriteDiff writes all that a session has changed in its clones, or with stat
// how much in which files.
func (m Manager) WriteDiff(ctx context.Context, name string, stat bool, w io.Writer) error {
	info, err := m.Get(name)
	if err != nil {
		return err
	}
	return workspace.Diff(ctx, m.Dirs, checkouts(info.Session), stat, w)
}

// Diff returns what WriteDiff writes, up to 16 MiB.
func (m Manager) Diff(ctx context.Context, name string, stat bool) (Diff, error) {
	patch := text.Head{Limit: maxDiff}
	err := m.WriteDiff(ctx, name, stat, &patch)
	return Diff{name, patch.String(), patch.Cut}, err
}

// Handover is what Handoff did.
type Handover struct {
	Branches []string // none if the checkout had it all
	Left     []string // work that is still only in the clone
}

// Handoff brings a session's work into the checkout that holds dir, as the
// branch sylph/NAME. Of several clones it takes the one named like the checkout,
// or like repo if that is not empty.
func (m Manager) Handoff(ctx context.Context, name, dir, repo string) (Handover, error) {
	info, err := m.Get(name)
	if err != nil {
		return Handover{}, err
	}
	index, err := pickClone(info.Session, dir, repo)
	if err != nil {
		return Handover{}, err
	}
	clone := checkout(info.Session, info.Clones[index])
	var done Handover
	if done.Branches, err = workspace.Handoff(ctx, m.Dirs, &clone, dir, "sylph/"+name); err != nil {
		return done, err
	}
	// On a full disk these fail, and the work is safe all the same: rm will only be cautious.
	_, _ = m.Dirs.Session(name).Update(func(record *store.Session) {
		record.Clones[index].HandedOff = clone.HandedOff
		if record.State == store.Done && len(record.Clones) == 1 {
			record.AckedAt = now()
		}
	})
	_ = m.Note(name, "handed-off", "to "+text.Path(gitdir.Root(dir)))
	done.Left, err = workspace.Unsaved(ctx, m.Dirs, clone)
	return done, err
}

func pickClone(record store.Session, dir, repo string) (int, error) {
	if len(checkouts(record)) == 0 {
		return 0, text.Hint(fmt.Errorf("%s has no clone to hand off", record.Name),
			"its files are in %s", text.Path(record.Workspace.Path))
	}
	if len(record.Clones) == 1 && repo == "" {
		return 0, nil
	}
	root := gitdir.Root(dir)
	var names []string
	for i, clone := range record.Clones {
		if clone.Ready && (clone.Dir == repo || repo == "" && (clone.Source == root || clone.Dir == filepath.Base(root))) {
			return i, nil
		}
		names = append(names, clone.Dir)
	}
	return 0, text.Hint(fmt.Errorf("cannot tell which clone of %s belongs in %s", record.Name, text.Path(dir)),
		"pass --repo with one of: %s", strings.Join(names, ", "))
}
