package gitdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxFolders bounds the search of a project. The nearest ones come first.
	MaxFolders = 200_000
	// settled is how long ago a folder must have changed for its change time to
	// tell of the next change, on the file system with the coarsest clock.
	settled = 2 * time.Second
	// Listing a folder takes as long as reading folderCost of its entries. Listings
	// are worth storing when they would have saved storeCost, half a millisecond.
	folderCost, storeCost = 20, 1500
	// sharedLevel is the number of folders from which several CPUs are quicker than one.
	sharedLevel = 256
)

// installedCode names the folders that package managers fill and replace. A mask
// in one would hide nothing of the user's, and break the next install.
var installedCode = []string{"node_modules", "site-packages", "__pycache__"}

// A listing is what the search needs of one folder. Its lists are names that
// each end in a slash, the one thing that no name holds.
type listing struct {
	stamp   string // empty if the folder has only just changed
	folders string // to search next
	found   string // .git, and the files that may hold secrets

	cost int // of reading it; 0 if it was remembered
	err  error
}

// A tree searches a project. A folder whose change time, which no job can set,
// is as remembered takes one stat whatever its size.
type tree struct {
	top        *os.File
	began      time.Time
	remembered map[string]listing
}

// search returns the project's paths that are named .git or may hold secrets, whether
// it reached every folder, and new listings if they should replace the remembered ones.
func (p *Project) search(remembered []byte) (paths []string, whole bool, listings []byte) {
	top, err := os.OpenFile(p.dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if p.failed(p.dir, err) {
		return nil, true, nil
	}
	defer top.Close()
	t := tree{top, time.Now(), decodeListings(string(remembered))}
	dirs, wasted := []string{"."}, 0
	var seen []listing
	for len(seen) < len(dirs) && len(dirs) <= MaxFolders {
		for _, l := range t.listAll(dirs[len(seen):]) {
			dir := dirs[len(seen)]
			seen = append(seen, l)
			// What cannot be entered is a test's fixture more often than not, and takes no new file.
			if l.err != nil && unix.Faccessat(int(top.Fd()), dir, unix.X_OK, 0) == nil {
				p.failed(filepath.Join(p.dir, dir), l.err)
			}
			if l.stamp != "" {
				wasted += l.cost
			}
			for name := range names(l.folders) {
				dirs = append(dirs, dir+"/"+name)
			}
			for name := range names(l.found) {
				paths = append(paths, filepath.Join(p.dir, dir, name))
			}
		}
	}
	if wasted > storeCost {
		listings = encodeListings(dirs, seen)
	}
	return paths, len(seen) == len(dirs), listings
}

func names(list string) func(func(string) bool) {
	return strings.FieldsFuncSeq(list, func(r rune) bool { return r == '/' })
}

func (t *tree) listAll(dirs []string) []listing {
	listings := make([]listing, len(dirs))
	parts := min(runtime.GOMAXPROCS(0), 1+len(dirs)/sharedLevel)
	listPart := func(part int) {
		for i := part * len(dirs) / parts; i < (part+1)*len(dirs)/parts; i++ {
			listings[i] = t.list(dirs[i])
		}
	}
	var others sync.WaitGroup
	for part := 1; part < parts; part++ {
		others.Go(func() { listPart(part) })
	}
	listPart(0)
	others.Wait()
	return listings
}

func (t *tree) list(dir string) (l listing) {
	var stat unix.Stat_t
	if unix.Fstatat(int(t.top.Fd()), dir, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		t.began.Sub(time.Unix(stat.Ctim.Unix())) > settled {
		l.stamp = namesVersion + strconv.FormatUint(stat.Ino, 36) + " " + strconv.FormatInt(stat.Ctim.Nano(), 36)
		if old := t.remembered[dir]; old.stamp == l.stamp {
			return old
		}
	}
	path := filepath.Join(t.top.Name(), dir)
	fd, err := unix.Openat(int(t.top.Fd()), dir, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return listing{err: &fs.PathError{Op: "open", Path: path, Err: err}}
	}
	folder := os.NewFile(uintptr(fd), path)
	defer folder.Close()
	var folders, found strings.Builder
	isCache := false
	for l.cost = folderCost; err == nil; {
		var entries []fs.DirEntry
		entries, err = folder.ReadDir(1024)
		l.cost += len(entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			// A folder named .env is a Python environment.
			case name == ".git" || !entry.IsDir() && (IsEnvName(name) || isRegistrySettings(path, name)):
				found.WriteString(name + "/")
			case entry.IsDir() && !slices.Contains(installedCode, name) && len(path)+len(name) < syscall.PathMax/2:
				folders.WriteString(name + "/")
			case name == "CACHEDIR.TAG":
				isCache = dir != "."
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return listing{err: err}
	}
	if l.found = found.String(); !isCache {
		l.folders = folders.String()
	}
	return l
}

// encodeListings writes four fields for each folder, each ended by a NUL.
func encodeListings(dirs []string, listings []listing) (data []byte) {
	for i, l := range listings {
		if l.stamp == "" {
			continue
		}
		for _, field := range []string{dirs[i], l.stamp, l.folders, l.found} {
			data = append(append(data, field...), 0)
		}
	}
	return data
}

func decodeListings(data string) map[string]listing {
	fields := strings.Split(data, "\x00")
	listings := make(map[string]listing, len(fields)/4)
	for ; len(fields) > 4; fields = fields[4:] {
		listings[fields[0]] = listing{stamp: fields[1], folders: fields[2], found: fields[3]}
	}
	return listings
}
