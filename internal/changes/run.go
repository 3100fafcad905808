// Package changes keeps a job's writes to its project apart from the host's
// tree, shows them, and brings them over.
//
// A run's layer is a folder with the files that the job left, and a list of the
// paths that it touched. While a job runs, that folder is the upper one of an
// overlay or, without overlays, is filled up to a whole copy of the project.
package changes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/patience"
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
	dirs   store.Dirs
	lock   *os.File
	census *census // while a job runs on an overlay
}

func runsDir(dirs store.Dirs) string { return filepath.Join(dirs.Data, "layers") }

func (r *Run) file(name string) string { return filepath.Join(runsDir(r.dirs), r.Name, name) }

func (r *Run) upper() string { return r.file("upper") }

func (r *Run) save() error {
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

// List returns the runs of the project that holds dir, the latest first. It
// clears away what killed processes left.
func List(dirs store.Dirs, dir string) ([]Info, error) {
	folders, err := os.ReadDir(runsDir(dirs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	runs, checkout := []Info{}, gitdir.Root(dir)
	for _, folder := range folders {
		if lstat(filepath.Join(runsDir(dirs), folder.Name(), "run.json")).Size == 0 {
			sweep(dirs, folder.Name())
		}
		info, err := store.ReadRecord[Info](filepath.Join(runsDir(dirs), folder.Name(), "run.json"))
		if err == nil && overlay.Within(info.Project, dir) && (checkout == "" || overlay.Within(checkout, info.Project)) {
			runs = append(runs, info)
		}
	}
	slices.SortFunc(runs, func(a, b Info) int { return b.StartedAt.Compare(a.StartedAt) })
	return runs, nil
}

// sweep removes a folder that a killed process left without a record. It passes
// over one that is being made.
func sweep(dirs store.Dirs, name string) {
	r := Run{record: record{Info: Info{Name: name}}, dirs: dirs}
	for _, dir := range []string{runsDir(dirs), r.file("")} {
		turn := flock.New(dir, flock.SetFlag(os.O_RDONLY))
		defer turn.Close()
		if free, _ := turn.TryLock(); !free {
			return
		}
	}
	if lstat(r.file("run.json")).Size == 0 {
		_ = r.remove() // the next sweep tries again
	}
}

// Open locks the run called name, and works out its changes if the process that
// ran it could not.
func Open(dirs store.Dirs, name string) (*Run, error) {
	r, err := lock(dirs, name)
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
	r, err := lock(dirs, name)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.remove()
}

// create makes and locks a run.
func create(dirs store.Dirs, name string, mayExist bool, project string) (*Run, error) {
	if err := os.MkdirAll(runsDir(dirs), 0o700); err != nil {
		return nil, err
	}
	noSweep := flock.New(runsDir(dirs), flock.SetFlag(os.O_RDONLY))
	if err := noSweep.RLock(); err != nil {
		return nil, err
	}
	defer noSweep.Close()
	if err := os.Mkdir(filepath.Join(runsDir(dirs), name), 0o700); err != nil && (!mayExist || !errors.Is(err, fs.ErrExist)) {
		return nil, err
	}
	r, err := lock(dirs, name)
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

func (r *Run) load() error {
	stored, err := store.ReadRecord[record](r.file("run.json"))
	if errors.Is(err, fs.ErrNotExist) {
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

func lock(dirs store.Dirs, name string) (*Run, error) {
	notFound := fmt.Errorf("%w is called %q", ErrNotFound, text.Line(name, 80))
	if store.CheckName(name) != nil {
		return nil, notFound
	}
	folder, err := os.Open(filepath.Join(runsDir(dirs), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound
	}
	if err != nil {
		return nil, err
	}
	if err := patience.Lock(folder, lockPatience); err != nil {
		folder.Close()
		return nil, text.Hint(fmt.Errorf("the run %s is in use: %w", name, err), "wait for its job to end; see sylph-sbx ps")
	}
	if info, err := folder.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0 {
		folder.Close()
		return nil, text.Hint(notFound, "another process has just removed it")
	}
	return &Run{record: record{Info: Info{Name: name}}, dirs: dirs, lock: folder}, nil
}

// remove takes the record away first: half a layer must never be applied.
func (r *Run) remove() error {
	if err := os.Remove(r.file("run.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return store.RemoveTree(r.file(""))
}

// Close frees the run for other processes.
func (r *Run) Close() error { return r.lock.Close() }
