package changes

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/overlay"
)

// Begin changes spec so that the job's writes to its project go to the run
// called name, which is made if there is none. The job must hold Lock, and
// Finish must follow.
func Begin(spec *job.Spec, name string) (*Run, error) {
	project, err := isolate(spec)
	if err != nil {
		return nil, err
	}
	r, err := create(spec.Dirs, name, spec.Project)
	if err != nil {
		return nil, err
	}
	r.MountPoints = mountPoints(spec.Mounts, project.Dest)
	how := byCopy
	if spec.Bwrap.CanLayer(spec.Dirs.Data) && !host.Mounts().HasBelow(spec.Project) {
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
		project.Kind, project.Upper, project.Scratch = overlay.Layered, r.upper(), r.file("work")
	} else {
		project.Source, project.CopyOf = r.upper(), spec.Project
	}
	return r, nil
}

// Preview changes spec as Begin would, for showing it and not for running it.
func Preview(spec *job.Spec) error {
	project, err := isolate(spec)
	if err == nil {
		project.Kind, project.Upper, project.Scratch = overlay.Layered, runsDir(spec.Dirs)+"/.upper", runsDir(spec.Dirs)+"/.work"
	}
	return err
}

// Lock returns the file that keeps other processes from the layer.
func (r *Run) Lock() *os.File { return r.lock }

// Finish works out what the job changed, and closes the run. A run that holds no
// change is removed.
func (r *Run) Finish() (Summary, error) {
	defer r.Close()
	if err := r.settle(); err != nil {
		return Summary{}, err
	}
	if len(r.Entries) == 0 {
		return Summary{}, r.remove()
	}
	return summarize(r.Entries), nil
}

// mountPoints returns the destinations below dir, and the folders above them.
func mountPoints(mounts []overlay.Mount, dir string) (paths []name) {
	for _, m := range mounts {
		if path, below := strings.CutPrefix(m.Dest, dir+"/"); below {
			paths = slices.AppendSeq(append(paths, name(path)), name(path).ancestors())
		}
	}
	return paths
}

// prepare turns the settled layer into one that a job can run on.
func (r *Run) prepare(how method) error {
	if r.Applying {
		return fmt.Errorf("it is half applied; finish that with sylph-sbx apply %s", r.Name)
	}
	r.StartedAt = time.Now()
	host := newHostTree(r.Project)
	r.Entries = slices.DeleteFunc(r.Entries, func(e entry) bool { return e.Touched && r.hostChanged(e, host.lstat(e.Path)) })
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
