package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"
)

func (d Dirs) scratch() Area { return Area{Dir: filepath.Join(d.Data, "scratch")} }

// TakeScratch makes an empty folder on disk, which done removes.
func (d Dirs) TakeScratch() (dir string, done func(), err error) {
	d.sweepScratch()
	area, name := d.scratch(), NewName()
	var lock *os.File
	done = func() {
		_ = area.Remove(name) // else the next one does
		lock.Close()
	}
	dir = filepath.Join(area.Path(name), "files")
	if err = area.Make(name); err == nil {
		lock, err = filelock.Try(area.Path(name), filelock.Exclusive, 0)
	}
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		done()
		return "", nil, err
	}
	return dir, done, nil
}

// sweepScratch removes what killed commands left. A new folder may not be locked yet.
func (d Dirs) sweepScratch() {
	area := d.scratch()
	names, _ := area.Names()
	for _, name := range names {
		info, err := os.Stat(area.Path(name))
		if err == nil && (exists(area.Path(name), "files") || time.Since(info.ModTime()) > time.Minute) && !filelock.Held(area.Path(name)) {
			_ = area.Remove(name)
		}
	}
}

// JobsWrite reports whether path lies where our jobs keep their files. The rest of
// data-dir may be the user's own.
func (d Dirs) JobsWrite(path string) bool {
	within := func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }
	return within(d.State) || slices.ContainsFunc(d.areas(), func(area Area) bool { return within(area.Dir) })
}
