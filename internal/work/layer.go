package work

import (
	"context"
	"fmt"
	"io"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Layer is the Tree of a copy-on-write run. Each method has the run to itself.
type Layer struct {
	dirs store.Dirs
	name string
}

// FindLayer returns the run called name, if there is one.
func FindLayer(dirs store.Dirs, name string) (Layer, bool) {
	return Layer{dirs, name}, store.CheckName(name) == nil && dirs.Layers().Owns(name)
}

// LatestLayer returns the latest run of the project that holds dir.
func LatestLayer(dirs store.Dirs, dir string) (Layer, error) {
	list, damaged, err := changes.List(dirs, dir)
	switch {
	case err != nil:
		return Layer{}, err
	case len(list) > 0:
		return Layer{dirs, list[0].Name}, nil
	case len(damaged) > 0:
		return Layer{}, damaged[0]
	}
	return Layer{}, text.Hint(fmt.Errorf("%w has changes for %s", changes.ErrNotFound, text.Path(dir)),
		"start one with: sylph-sbx --cow COMMAND")
}

// Name is the run's.
func (l Layer) Name() string { return l.name }

func (l Layer) with(use func(*changes.Run) error) error {
	run, err := changes.Open(l.dirs, l.name)
	if err != nil {
		return err
	}
	defer run.Close()
	return use(run)
}

// Diff leads from the project as it is now to the run's files.
func (l Layer) Diff(ctx context.Context, options DiffOptions, w io.Writer) (notes []string, err error) {
	if options.Step != nil {
		return nil, fmt.Errorf("%s is a copy-on-write run, and only a session has steps", l.name)
	}
	err = l.with(func(run *changes.Run) (err error) {
		notes, err = run.Diff(ctx, changes.DiffOptions{Stat: options.Stat, Ignored: options.Ignored}, w)
		return err
	})
	return notes, err
}

// Apply brings ignored files and commits too.
func (l Layer) Apply(_ context.Context, paths []string, notice func(string)) (applied changes.Applied, err error) {
	err = l.with(func(run *changes.Run) (err error) {
		applied, err = run.Apply(paths, notice)
		return err
	})
	return applied, err
}

// Unsaved is all that a run holds, since it goes once it is applied.
func (l Layer) Unsaved(context.Context) (unsaved Unsaved, err error) {
	err = l.with(func(run *changes.Run) error {
		unsaved.Work = []string{run.Summary().String()}
		return nil
	})
	return unsaved, err
}

// Remove discards the run.
func (l Layer) Remove() error { return changes.Discard(l.dirs, l.name) }
