package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

const (
	// maxCheckpoints bounds the files that all of a session's checkpoints store, before compression.
	maxCheckpoints = 1 << 30
	pathsInStep    = 20
)

// Steps returns the session's steps, oldest first.
func (w Workspace) Steps() ([]store.Step, error) {
	steps := []store.Step{}
	for step, err := range w.dirs.Session(w.record.Name).Steps().Backward("") {
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps, nil
}

// Step returns a step that has its checkpoint.
func (w Workspace) Step(number int) (store.Step, error) {
	steps, err := w.Steps()
	at := slices.IndexFunc(steps, func(step store.Step) bool { return step.Number == number })
	switch {
	case err != nil:
		return store.Step{}, err
	case len(steps) == 0:
		return store.Step{}, fmt.Errorf("%s has no steps: one is a change to a clone, followed by a request to the model", w.record.Name)
	case at < 0:
		err = fmt.Errorf("%s has no step %d; it has %d to %d", w.record.Name, number, steps[0].Number, steps[len(steps)-1].Number)
	case steps[at].Missing != "":
		err = fmt.Errorf("step %d of %s is missing: %s", number, w.record.Name, steps[at].Missing)
	default:
		return steps[at], nil
	}
	return store.Step{}, text.Hint(err, "sylph-sbx agent steps %s lists them", w.record.Name)
}

// At returns the workspace as of a step, for Diff and Handoff. With nil it is as it is now.
func (w Workspace) At(number *int) (Workspace, error) {
	if number == nil {
		return w, nil
	}
	step, err := w.Step(*number)
	w.at = step.Clones
	return w, err
}

// Recorder takes a session's checkpoints. Its methods may be called side by side.
type Recorder struct {
	Workspace
	mu      sync.Mutex
	clones  []*workspace.Recorder // nil until it is open
	last    []store.Checkpoint
	number  int
	stored  int64
	missing string // why the last one was not taken
	read    func() // lets the agent go on; may be nil
}

// Record starts taking checkpoints. What the clones hold now is no step of a
// session that has none. A Recorder that cannot start tries again with each.
func (w Workspace) Record(ctx context.Context) (*Recorder, error) {
	r := &Recorder{Workspace: w, last: make([]store.Checkpoint, len(w.checkouts()))}
	steps, err := w.Steps()
	for _, step := range steps {
		if r.number, r.stored = step.Number, r.stored+step.Bytes; len(step.Clones) == len(r.last) {
			r.last = step.Clones
		}
	}
	if err == nil {
		err = r.open(ctx)
	}
	if err == nil && len(steps) == 0 {
		err = r.take(ctx, new(store.Step))
	}
	return r, err
}

func (r *Recorder) open(ctx context.Context) error {
	if r.clones != nil {
		return nil
	}
	if err := r.dirs.Work().Make(r.record.Name); err != nil {
		return err
	}
	for i, clone := range r.checkouts() {
		recorder, err := clone.Record(ctx, r.last[i])
		if err != nil {
			r.close()
			return err
		}
		r.clones = append(r.clones, recorder)
	}
	return nil
}

// Close ends the Recorder's sandboxes. Checkpoint starts them again.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
}

func (r *Recorder) close() {
	for _, clone := range r.clones {
		clone.Close()
	}
	r.clones = nil
}

func (r *Recorder) take(ctx context.Context, step *store.Step) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	step.Paths = []string{}
	for i, clone := range r.clones {
		now, paths, size, err := clone.Take(ctx, r.last[i], maxCheckpoints-r.stored, func() {
			if i == len(r.clones)-1 && r.read != nil {
				r.read()
			}
		})
		if err != nil {
			return err
		}
		r.stored += size
		step.Clones, step.Files, step.Bytes = append(step.Clones, now), step.Files+len(paths), step.Bytes+size
		for _, path := range paths[:min(len(paths), pathsInStep-len(step.Paths))] {
			step.Paths = append(step.Paths, r.shown(clone.Clone, path))
		}
	}
	r.last = step.Clones
	return nil
}

// Checkpoint completes step and records it, if a file has changed since the last.
// One that fails is recorded as missing, once for each cause in a row. It returns
// as soon as the clones have been read, and Close waits for the rest.
func (r *Recorder) Checkpoint(ctx context.Context, step store.Step) {
	read := make(chan struct{})
	r.mu.Lock()
	r.read = sync.OnceFunc(func() { close(read) })
	go func() {
		defer r.mu.Unlock()
		defer r.read()
		_ = r.checkpoint(ctx, step, false) // it shows among the steps
	}()
	<-read
}

func (r *Recorder) checkpoint(ctx context.Context, step store.Step, commitsCount bool) error {
	before := r.last
	err := r.take(ctx, &step)
	if err != nil {
		r.close() // its sandbox may have died
		step.Clones, step.Missing = nil, text.Line(err.Error(), 200)
	}
	isNew := step.Files > 0 || step.Missing != r.missing && err != nil || commitsCount && !slices.Equal(before, r.last)
	if r.missing = step.Missing; !isNew {
		return err
	}
	r.number++
	step.Number = r.number
	return errors.Join(err, r.dirs.Session(r.record.Name).Steps().Append(step))
}

// Rewind puts the clones back to a step. What they hold is first kept as the step
// now, so nothing is lost; ignored files stay as they are.
func (w Workspace) Rewind(ctx context.Context, to, now store.Step) error {
	r, err := w.Record(ctx)
	if err == nil {
		err = r.checkpoint(ctx, now, true)
	}
	defer r.close()
	if err != nil {
		return fmt.Errorf("cannot keep the present work of %s as a step, so it stays: %w", w.record.Name, err)
	}
	w.at = to.Clones
	for _, clone := range w.checkouts() {
		if err := clone.Restore(ctx); err != nil {
			return fmt.Errorf("cannot put %s back to step %d: %w", w.record.Name, to.Number, err)
		}
	}
	// Else the next step would pass the way back off as the agent's.
	now.Did = fmt.Sprint("back to step ", to.Number)
	return r.checkpoint(ctx, now, false)
}
