package changes

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
)

// Layer is a run that a plan names, and that job.Start opens. Finish must follow.
type Layer struct {
	Name string

	dirs  store.Dirs
	asked bool // the user chose the name, so the run may exist
	run   *Run
}

// NewLayer returns the layer of the run called name, or of a new one. It makes nothing.
func NewLayer(dirs store.Dirs, name string) *Layer {
	return &Layer{Name: cmp.Or(name, store.NewName("cow")), dirs: dirs, asked: name != ""}
}

// Folders returns where the job's writes go, and an overlay's scratch folder.
func (l *Layer) Folders() (upper, scratch string) {
	dir := l.dirs.Layers().Path(l.Name)
	return dir + "/upper", dir + "/work"
}

// Open makes or locks the run, and readies it for a job.
func (l *Layer) Open(asked plan.OpenLayer) (*os.File, error) {
	r, err := create(l.dirs, l.Name, l.asked, asked.Project)
	if err != nil {
		return nil, err
	}
	r.MountPoints = mountPoints(asked.MountPoints)
	how := byCopy
	if asked.Overlay {
		how = byOverlay
	}
	if err := r.prepare(how); err != nil {
		if len(r.Entries) == 0 {
			_ = r.remove() // the first error is the one to tell
		}
		r.Close()
		return nil, fmt.Errorf("cannot set up the run %s: %w", r.Name, err)
	}
	if how == byOverlay {
		r.startCensus()
	}
	l.run = r
	return r.lock, nil
}

// Opened reports whether a job got as far as to open the layer.
func (l *Layer) Opened() bool { return l != nil && l.run != nil }

// Finish works out what the job changed, and closes the run. A run that holds no
// change is removed.
func (l *Layer) Finish() (Summary, error) {
	r := l.run
	defer r.Close()
	if err := r.settle(); err != nil {
		return Summary{}, err
	}
	if len(r.Entries) == 0 {
		return Summary{}, r.remove()
	}
	return summarize(r.Entries), nil
}

// mountPoints returns the destinations, and the folders above them.
func mountPoints(dests []string) (paths []name) {
	for _, path := range dests {
		paths = slices.AppendSeq(append(paths, name(path)), name(path).ancestors())
	}
	return paths
}

// prepare turns the settled layer into one that a job can run on.
func (r *Run) prepare(how method) error {
	if r.Applying {
		return fmt.Errorf("it is half applied; finish that with sylph-sbx apply %s", r.Name)
	}
	if len(r.Entries) > 0 { // a full disk may have kept them off the record, and tidy trusts that
		if err := r.save(); err != nil {
			return err
		}
	}
	r.StartedAt = time.Now()
	host := newHostTree(r.Project)
	r.Entries = slices.DeleteFunc(r.Entries, func(e entry) bool { return e.Touched && r.hostChanged(e, host.lstat(e.Path), false) })
	if err := cmp.Or(os.MkdirAll(r.upper(), 0o700), r.tidy()); err != nil {
		return err
	}
	ready := r.fill
	if how == byOverlay {
		ready = r.markDeletions
	}
	if err := ready(); err != nil {
		return err
	}
	for _, e := range slices.Backward(r.Entries) {
		if e.Mode != 0 && !e.Mode.isLink() {
			if err := syscall.Chmod(e.Path.in(r.upper()), e.Mode.perm()); err != nil {
				return err
			}
		}
	}
	r.Unsettled = how
	return cmp.Or(syscall.Chmod(r.upper(), lstat(r.Project).Mode.perm()|0o700), r.save())
}

// markDeletions hides from an overlay what earlier jobs deleted.
func (r *Run) markDeletions() error {
	entries := r.byPath()
	for _, e := range r.Entries {
		if dir := e.Path.parent(); e.Mode == 0 && (dir == "." || entries[dir].Mode.isDir()) {
			if err := syscall.Mknod(e.Path.in(r.upper()), syscall.S_IFCHR, 0); err != nil {
				return &os.PathError{Op: "mknod", Path: e.Path.in(r.upper()), Err: err}
			}
		}
	}
	return os.Mkdir(r.file("work"), 0o700)
}
