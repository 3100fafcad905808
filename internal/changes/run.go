// Package changes keeps a job's writes to its project apart from the host's
// tree, shows them, and brings them over.
//
// A run's layer is a folder with the files that the job left, and a list of the
// paths that it touched. While a job runs, that folder is the upper one of an
// overlay or, without overlays, is filled up to a whole copy of the project.
package changes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// ErrNotFound says that no run has a name.
var ErrNotFound = errors.New("no copy-on-write run")

// Info is what every run has on record.
type Info struct {
	Name      string    `json:"name"`
	Project   string    `json:"project"`
	StartedAt time.Time `json:"started_at"` // of the latest job in the layer
}

type record struct {
	Info
	// Unsettled says how the layer was mounted, until Entries has that job's changes.
	Unsettled method `json:"unsettled,omitempty"`
	// MountPoints are where that job had mounts, which leave an empty file or folder.
	MountPoints []name `json:"mount_points,omitempty"`
	// Applying is set from the first write of an apply to its last.
	Applying bool    `json:"applying,omitempty"`
	Entries  []entry `json:"entries"` // by path, so folders precede their contents
}

type method string

const (
	byOverlay method = "overlay"
	byCopy    method = "copy"
)

// Run is a layer that this process has locked.
type Run struct {
	record
	dirs    store.Dirs
	lock    *os.File
	foreign string  // the tree of Files, which has no layer and no record
	census  *census // while a job runs on an overlay
}

func (r *Run) file(name string) string { return filepath.Join(r.dirs.Layers().Path(r.Name), name) }

func (r *Run) upper() string { return cmp.Or(r.foreign, r.file("upper")) }

func (r *Run) save() error {
	if r.foreign != "" {
		return nil
	}
	if len(r.Entries) > 0 {
		return store.WriteRecord(r.file("run.json"), r.record)
	}
	// With nothing to lose yet, the start of a run need not wait for the disk.
	data, err := json.Marshal(r.record)
	if err != nil {
		return err
	}
	return os.WriteFile(r.file("run.json"), data, 0o600)
}

// List returns the runs of the project that holds dir, the latest first, and an
// error for each run of any project whose files are there but whose record or project is not.
func List(dirs store.Dirs, dir string) (runs []Info, damaged []error, err error) {
	names, err := dirs.Layers().Names()
	runs, checkout := []Info{}, gitdir.Root(dir)
	for _, name := range names {
		r := Run{record: record{Info: Info{Name: name}}, dirs: dirs}
		switch stored, err := r.read(); {
		case err != nil && r.hasFiles():
			damaged = append(damaged, r.stranded(err))
		case err == nil && overlay.Within(stored.Project, dir) && (checkout == "" || overlay.Within(checkout, stored.Project)):
			runs = append(runs, stored.Info)
		case err == nil && lstat(stored.Project).Mode == 0:
			damaged = append(damaged, r.stranded(fmt.Errorf("%s, the project of the run %s, is gone", text.Path(stored.Project), name)))
		}
	}
	slices.SortFunc(runs, func(a, b Info) int { return b.StartedAt.Compare(a.StartedAt) })
	return runs, damaged, err
}

func (r *Run) hasFiles() bool {
	entries, err := os.ReadDir(r.upper())
	return len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Sweep removes the runs that were killed before they had a record or a file.
func Sweep(dirs store.Dirs) error {
	names, err := dirs.Layers().Names()
	for _, name := range names {
		if r, busy := lock(dirs, name, 0); busy == nil {
			if lstat(r.file("run.json")).Size == 0 && !r.hasFiles() {
				err = errors.Join(err, r.remove())
			}
			r.Close()
		}
	}
	return err
}

// Open locks the run called name, and works out its changes if the process that
// ran it could not.
func Open(dirs store.Dirs, name string) (*Run, error) {
	r, err := lock(dirs, name, lockPatience)
	if err != nil {
		return nil, err
	}
	if err := r.load(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Discard removes a run, whatever state it is in.
func Discard(dirs store.Dirs, name string) error {
	r, err := lock(dirs, name, lockPatience)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.remove()
}

// create makes and locks a run.
func create(dirs store.Dirs, name string, mayExist bool, project string) (*Run, error) {
	if !mayExist && dirs.Layers().Owns(name) {
		return nil, fmt.Errorf("a run called %s exists; try again", name)
	}
	if err := dirs.Layers().Make(name); err != nil {
		return nil, err
	}
	r, err := lock(dirs, name, lockPatience)
	if err != nil {
		return nil, err
	}
	if err = r.load(); errors.Is(err, ErrNotFound) {
		r.Project, err = project, nil
	}
	if err == nil && r.Project != project {
		err = fmt.Errorf("the run %s belongs to %s; start it there, or choose another name", r.Name, text.Path(r.Project))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Run) read() (record, error) {
	stored, err := store.ReadRecord[record](r.file("run.json"))
	if err == nil && stored.Project == "" {
		err = fmt.Errorf("%s is damaged: it names no project", r.file("run.json"))
	}
	stored.Name = r.Name
	return stored, err
}

func (r *Run) load() error {
	stored, err := r.read()
	if err != nil && lstat(r.file("run.json")).Size == 0 && !r.hasFiles() {
		return fmt.Errorf("%w is called %q", ErrNotFound, r.Name)
	}
	if err != nil {
		return r.stranded(err)
	}
	r.record = stored
	return r.settle()
}

// stranded adds the way out of a run that cannot be applied.
func (r *Run) stranded(err error) error {
	return text.Hint(err, "the job's files are in %s; sylph-sbx discard %s removes them", text.Path(r.upper()), r.Name)
}

// lockPatience covers the time that the kernel may take to unmount the overlay of
// a job that has ended.
const lockPatience = 3 * time.Second

func lock(dirs store.Dirs, name string, patience time.Duration) (*Run, error) {
	notFound := fmt.Errorf("%w is called %q", ErrNotFound, text.Line(name, 80))
	if store.CheckName(name) != nil || !dirs.Layers().Owns(name) {
		return nil, notFound
	}
	folder, err := filelock.Try(dirs.Layers().Path(name), filelock.Exclusive, patience)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, text.Hint(notFound, "another process has just removed it")
	case errors.Is(err, filelock.ErrBusy):
		return nil, text.Hint(fmt.Errorf("the run %s is in use", name), "wait for its job to end; see sylph-sbx ps")
	case err != nil:
		return nil, err
	}
	return &Run{record: record{Info: Info{Name: name}}, dirs: dirs, lock: folder}, nil
}

func (r *Run) remove() error { return r.dirs.Layers().Remove(r.Name) }

// Close frees the run for other processes.
func (r *Run) Close() error { return r.lock.Close() }
