package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"sylph-sbx/internal/text"
)

const (
	// markFile is in each folder that an Area made.
	markFile = ".sylph-sbx"
	// leavingPrefix starts the name of a folder that is being removed.
	leavingPrefix = ".sylph-sbx-removed-"
)

// Area is a folder with one folder for each thing of a kind. Since data-dir may
// be a disk that holds other things, this is the rule for what may be removed
// there: a folder is ours if we marked it when we made it, if a record names
// it, or if it holds nothing but our locks.
type Area struct {
	Dir      string
	beside   string                // the ending of a mark that lies beside the folder, where a job sees all that is in it
	recorded func(dir string) bool // may be nil
	locks    []string
}

var slotName = regexp.MustCompile(`-[0-9a-f]{12}\.[0-9]+$`)

// Caches has the slots of each project's toolchain caches.
func (d Dirs) Caches() Area {
	return Area{Dir: filepath.Join(d.Data, "caches"), locks: []string{"project", "mounted"},
		recorded: func(dir string) bool { return slotName.MatchString(dir) && exists(dir, "project") }}
}

// Layers has the copy-on-write runs.
func (d Dirs) Layers() Area {
	return Area{Dir: filepath.Join(d.Data, "layers"),
		recorded: func(dir string) bool { return exists(dir, "run.json") && exists(dir, "upper") }}
}

// Pipelines has the runs of pipelines.
func (d Dirs) Pipelines() Area {
	return Area{Dir: filepath.Join(d.Data, "pipelines"), locks: []string{"lock"},
		recorded: func(dir string) bool { return exists(dir, "fleet") && (exists(dir, "run.json") || exists(dir, "lock")) }}
}

// Sessions has the records of sessions.
func (d Dirs) Sessions() Area {
	return Area{Dir: filepath.Join(d.State, "sessions"), locks: []string{"lock", "control-1.sock", "supervisor.err"},
		recorded: func(dir string) bool { return exists(dir, "session.json") || exists(dir, "launch.json") }}
}

// Work has the folders that sessions write.
func (d Dirs) Work() Area {
	return Area{Dir: filepath.Join(d.Data, "work"), recorded: func(dir string) bool {
		record, _ := d.Session(filepath.Base(dir)).Read()
		return filepath.Dir(record.Workspace.Path) == dir || filepath.Dir(record.AgentState.Path) == dir
	}}
}

func (d Dirs) areas() []Area {
	return []Area{d.Caches(), d.Layers(), d.Pipelines(), d.Sessions(), d.Work(), d.scratch(), d.volumes(), d.roots()}
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// Path returns the folder called name, whether or not it exists.
func (a Area) Path(name string) string { return filepath.Join(a.Dir, name) }

func (a Area) mark(name string) string {
	if a.beside != "" {
		return a.Path("." + name + a.beside)
	}
	return filepath.Join(a.Dir, name, markFile)
}

// Owns reports whether there is a folder called name that is ours.
func (a Area) Owns(name string) bool {
	dir := a.Path(name)
	if exists(a.mark(name)) || a.recorded != nil && a.recorded(dir) {
		return exists(dir)
	}
	entries, _ := os.ReadDir(dir)
	if len(entries) == 0 {
		_, is := unfinished(dir)
		return is
	}
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err != nil || info.Size() > 0 || !slices.Contains(a.locks, entry.Name())
	})
}

// unfinished knows a folder that Make has yet to mark, by a sticky bit that serves no
// purpose where others cannot write. It also returns the mode without that.
func unfinished(dir string) (mode fs.FileMode, is bool) {
	info, err := os.Lstat(dir)
	if err != nil {
		return 0, false
	}
	return info.Mode() &^ fs.ModeSticky, info.IsDir() && info.Mode()&(fs.ModeSticky|0o022) == fs.ModeSticky
}

// Make makes and marks the folder called name, unless it is there. It refuses
// one that holds someone else's files.
func (a Area) Make(name string) error {
	mode := fs.FileMode(0o700)
	if a.beside != "" {
		mode = 0o755 // as the job expects it
	}
	dir := a.Path(name)
	if err := cmp.Or(os.MkdirAll(a.Dir, 0o700), os.MkdirAll(dir, mode|fs.ModeSticky)); err != nil || exists(a.mark(name)) {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 && !a.Owns(name) {
		return a.foreign(name)
	}
	if err := os.WriteFile(a.mark(name), nil, 0o600); err != nil {
		return err
	}
	if mode, is := unfinished(dir); is {
		return os.Chmod(dir, mode)
	}
	return nil
}

func (a Area) foreign(name string) error {
	return text.Hint(fmt.Errorf("%s holds files that sylph-sbx has no record of making", text.Path(a.Path(name))),
		"move them, use another name, or give data-dir a folder of its own")
}

// Names lists the folders that are ours, sorted.
func (a Area) Names() (names []string, err error) {
	entries, err := os.ReadDir(a.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), leavingPrefix) && !entry.Type().IsRegular() && a.Owns(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Remove removes the folder called name, if there is one, and refuses if it is
// not ours. A kill leaves it whole, or under a name that Sweep knows.
func (a Area) Remove(name string) error {
	dir := a.Path(name)
	if !a.Owns(name) {
		if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return a.foreign(name)
		}
		return nil
	}
	leaving := a.Path(leavingPrefix + rand.Text())
	if err := os.Rename(dir, leaving); IsFull(err) {
		leaving = dir // removing is how a full disk is mended
	} else if err != nil {
		return err
	}
	if err := RemoveTree(leaving); err != nil {
		return err
	}
	if a.beside == "" {
		return nil
	}
	return os.RemoveAll(a.mark(name))
}

// Sweep finishes the removals that were cut short.
func (a Area) Sweep() (err error) {
	entries, _ := os.ReadDir(a.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), leavingPrefix) {
			err = errors.Join(err, RemoveTree(a.Path(entry.Name())))
		}
	}
	return err
}

// Sweep finishes the removals that were cut short, in every area.
func (d Dirs) Sweep() (err error) {
	d.sweepScratch()
	for _, area := range d.areas() {
		err = errors.Join(err, area.Sweep())
	}
	return err
}

// IsFull reports whether err comes from a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
