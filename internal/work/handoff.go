package work

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// Destination says where a handoff goes.
type Destination struct {
	Dir  string // in a checkout of the user's own
	Repo string // of several clones, which; if empty, the one named like the checkout
	Step *int   // nil: the work as it is now
	Base string // the branch that a pull request is for; empty: --branch, else the default
}

// Handover is what a handoff did.
type Handover struct {
	Branches []string `json:"branches"` // none if the checkout had it all
	Left     []string `json:"left"`     // what is still only in the clone
}

// Branch is where a handoff puts the work of the session called name.
func Branch(name string) string { return "sylph/" + name }

// Handoff brings a clone's work into a checkout, as a branch.
func (w Workspace) Handoff(ctx context.Context, to Destination) (done Handover, err error) {
	index, err := w.pickClone(to)
	if err != nil {
		return done, err
	}
	if w, err = w.At(to.Step); err != nil {
		return done, err
	}
	clone := w.checkout(index)
	done.Branches, err = clone.Handoff(ctx, workspace.Delivery{
		Dir: to.Dir, Branch: Branch(w.record.Name), Subject: "Add the uncommitted work of " + w.record.Name, Time: w.record.StartedAt,
		Save: func(c workspace.Checkout) error { return w.save(index, c.Clone) },
	})
	if err != nil {
		return done, err
	}
	clone.At = nil
	survey, err := w.survey(ctx, clone)
	if done.Left = survey.Unsaved; len(survey.Ignored) > 0 {
		done.Left = append(done.Left, "the ignored "+Some(survey.Ignored))
	}
	return done, err
}

// PassOn gives a new clone of source the work in this session's, and returns the
// base from which the two then count.
func (w Workspace) PassOn(ctx context.Context, source string, heir workspace.Checkout) (base string, err error) {
	for _, clone := range w.checkouts() {
		if clone.Source == source {
			return clone.Base, clone.PassOn(ctx, heir)
		}
	}
	return "", fmt.Errorf("%s has no clone of %s to start from", w.record.Name, text.Path(source))
}

func (w Workspace) save(index int, clone store.Clone) error {
	_, err := w.dirs.Session(w.record.Name).Update(func(record *store.Session) {
		if index < len(record.Clones) {
			record.Clones[index] = clone
		}
	})
	return err
}

func (w Workspace) pickClone(to Destination) (int, error) {
	record := w.record
	if record.Workspace.Path == "" {
		return 0, w.damaged()
	}
	if len(w.checkouts()) == 0 {
		return 0, text.Hint(fmt.Errorf("%s has no clone", record.Name), "its files are in %s", text.Path(record.Workspace.Path))
	}
	if len(record.Clones) == 1 && to.Repo == "" {
		return 0, nil
	}
	root := gitdir.Root(to.Dir)
	var names []string
	for i, clone := range record.Clones {
		if clone.Ready && (clone.Dir == to.Repo || to.Repo == "" && (clone.Source == root || clone.Dir == filepath.Base(root))) {
			return i, nil
		}
		names = append(names, clone.Dir)
	}
	return 0, text.Hint(fmt.Errorf("cannot tell which clone of %s belongs in %s", record.Name, text.Path(to.Dir)),
		"pass --repo with one of: %s", strings.Join(names, ", "))
}

// Some names the first paths of a list, and counts the rest.
func Some(paths []string) string {
	return text.Some(paths, 20, func(path string) string { return text.Line(path, 120) }, ", ")
}
