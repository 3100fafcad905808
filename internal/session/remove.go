package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// ErrUnsaved says that a session holds work that exists nowhere else.
var ErrUnsaved = errors.New("work that was neither pushed nor handed off")

// Removable returns the error with which Remove would refuse, if any.
func (m Manager) Removable(ctx context.Context, name string) error {
	info, err := m.Get(name)
	if err != nil {
		return err
	}
	if !info.State.Ended() {
		return errRunning(name)
	}
	return m.checkSaved(ctx, name)
}

func (m Manager) checkSaved(ctx context.Context, name string) error {
	record, err := m.Dirs.Session(name).Read()
	if err == nil && record.Workspace.Volume != "" {
		return nil // the volume stays
	}
	var work []string
	if err == nil {
		work, err = m.unsaved(ctx, record)
	}
	force := command("rm", "--force", name)
	if err != nil {
		return text.Hint(fmt.Errorf("%s may hold %w: %w", name, ErrUnsaved, err), "remove it anyway with %s", force)
	}
	if len(work) == 0 {
		return nil
	}
	keep := "copy it from " + text.Path(record.Workspace.Path)
	if len(record.Clones) > 0 {
		keep = "keep a clone's work with " + command("handoff", name) + ", " + keep
	}
	return text.Hint(fmt.Errorf("%s holds %w: %s", name, ErrUnsaved, text.Line(strings.Join(work, ", "), MaxDetail)),
		"%s, or drop it with %s", keep, force)
}

// unsaved counts what lies beside the clones too, since no handoff takes that.
func (m Manager) unsaved(ctx context.Context, record store.Session) (work []string, err error) {
	for _, clone := range checkouts(record) {
		more, err := workspace.Unsaved(ctx, m.Dirs, clone)
		if err != nil {
			return nil, err
		}
		work = append(work, more...)
	}
	entries, _ := os.ReadDir(record.Workspace.Path) // without the folder there is nothing to lose
	for _, entry := range entries {
		if !slices.ContainsFunc(record.Clones, func(clone store.Clone) bool { return clone.Dir == entry.Name() }) {
			work = append(work, filepath.Join(record.Workspace.Dest, entry.Name()))
		}
	}
	return work, nil
}

// Remove deletes an ended session with its log and its own folders, but no
// volume. Unless forced it refuses to lose work. The timeline and the history
// of costs keep what they have.
func (m Manager) Remove(ctx context.Context, name string, force bool) error {
	if _, err := m.Get(name); err != nil {
		return err
	}
	lock, err := m.lock(name)
	if err != nil {
		return err
	}
	defer lock.File.Close()
	if !force {
		if err := m.checkSaved(ctx, name); err != nil {
			return err
		}
	}
	record, _ := m.Dirs.Session(name).Read() // a damaged one is removed too
	record.Name = name
	if err := m.erase(record); err != nil {
		return fmt.Errorf("cannot remove %s: %w", name, err)
	}
	m.noteLoss(record)
	return m.Note(name, "removed", "")
}
