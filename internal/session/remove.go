package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

// Care says how much a removal may lose.
type Care int

// From the least care to the most.
const (
	DropAll  Care = iota // rm --force
	KeepWork             // rm: a report and ignored files go
	KeepAll              // clean: only what is saved elsewhere, and read, goes
)

// KeptError says why a session was not removed.
type KeptError struct{ error }

func (e KeptError) Unwrap() error { return e.error }

// Removable returns the error with which Remove would refuse, or else the ignored
// files that it would drop.
func (m Manager) Removable(ctx context.Context, name string, care Care) (ignored []string, err error) {
	info, err := m.Get(name)
	if err != nil {
		return nil, err
	}
	if !info.State.Ended() {
		return nil, errRunning(name)
	}
	return m.checkSaved(ctx, info, care)
}

func (m Manager) checkSaved(ctx context.Context, info Info, care Care) (ignored []string, err error) {
	if care == DropAll {
		return nil, nil
	}
	const lost = "work that was neither pushed nor handed off"
	name, force := info.Name, command("rm", "--force", info.Name)
	unsaved, err := work.Of(m.Dirs, info.Session).Unsaved(ctx)
	items := m.Items(info)
	unread := slices.IndexFunc(items, func(item Item) bool { return !item.Acked })
	switch {
	case err != nil:
		err = text.Hint(fmt.Errorf("%s may hold %s: %w", name, lost, err), "remove it anyway with %s", force)
	case len(unsaved.Work) > 0:
		keep := "copy it from " + text.Path(info.Workspace.Path)
		if len(info.Clones) > 0 {
			keep = "keep a clone's work with " + command("handoff", name) + ", " + keep
		}
		err = text.Hint(fmt.Errorf("%s holds %s: %s", name, lost, text.Line(strings.Join(unsaved.Work, ", "), MaxDetail)),
			"%s, or drop it with %s", keep, force)
	case care == KeepWork:
		return unsaved.Ignored, nil
	case len(unsaved.Ignored) > 0:
		err = fmt.Errorf("%s holds ignored files, which %s drops: %s", name, command("rm", name), work.Some(unsaved.Ignored))
	case unread >= 0:
		err = fmt.Errorf("%s is still in the inbox: see %s, then %s", name, items[unread].Next, command("inbox", "ack", name))
	default:
		return nil, nil
	}
	return nil, KeptError{err}
}

// Remove deletes an ended session with its log, its own folders and its caches,
// but no volume, and returns the ignored files that went. The timeline and the
// history of costs keep what they have. The record goes last, so that a removal
// that was cut short can be repeated.
func (m Manager) Remove(ctx context.Context, name string, care Care) (ignored []string, err error) {
	if _, err := m.Get(name); err != nil {
		return nil, err
	}
	lock, err := m.lock(name)
	if err != nil {
		return nil, err
	}
	defer lock.File.Close()
	info, err := m.Get(name)
	if err != nil {
		return nil, err
	}
	if record := info.Session; !record.State.Ended() { // the lock that makes it look alive is ours
		defer m.noteLoss(record)
		info.State = store.Lost
	}
	if ignored, err = m.checkSaved(ctx, info, care); err != nil {
		return nil, err
	}
	if err = work.Of(m.Dirs, info.Session).Remove(); err == nil {
		err = m.Dirs.Sessions().Remove(name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot remove %s: %w", name, err)
	}
	if err = m.Note(name, "removed", ""); store.IsFull(err) {
		err = nil
	}
	return ignored, err
}

// Strays returns the folders of sessions whose record is gone, and that hold files.
func (m Manager) Strays() (folders []string, err error) {
	names, err := m.Dirs.Work().Names()
	for _, name := range names {
		if _, gone := m.Get(name); gone != nil && !m.Dirs.Session(name).Owned() && store.HoldsFiles(m.Dirs.Work().Path(name)) {
			folders = append(folders, m.Dirs.Work().Path(name))
		}
	}
	return folders, err
}
