package public

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/overlay"
)

// listingLife is how long a listing is trusted. A folder's stamp tells of a new
// entry, but not of a chmod of an old one.
const listingLife = time.Hour

// Search looks for what not everyone may read in some trees.
type Search struct {
	Roots   []string
	Secrets Secrets
	Skip    []string // folders that the job is meant to have, or to lack, whole
	Folders int      // how many to look at: those nearest to the roots
	Now     time.Time
}

// A listing is what matters of one folder's entries.
type listing struct{ stamp, folders, closed string } // names, each ended by a slash

// listings are in the order of a search: a folder's path and its three fields, each ended by a NUL.
type listings string

// take finds a folder, and forgets those before it.
func (l *listings) take(dir string) (found listing) {
	for rest := string(*l); rest != ""; {
		var path string
		for _, field := range [...]*string{&path, &found.stamp, &found.folders, &found.closed} {
			*field, rest, _ = strings.Cut(rest, "\x00")
		}
		if path == dir {
			*l = listings(rest)
			return found
		}
	}
	return listing{}
}

// Closed returns the sockets and the paths that not everyone may read. It reads
// only the folders that have changed since the search that returned memory, and
// returns its own.
func (s Search) Closed(files overlay.Files, memory []byte) (closed []string, _ []byte) {
	known := listings(memory)
	memory = make([]byte, 0, len(memory))
	queue, age := slices.Clone(s.Roots), uint64(s.Now.Truncate(listingLife).Unix())
	for i := 0; i < min(len(queue), s.Folders); i++ {
		dir := queue[i]
		info, err := files.Lstat(dir)
		if err != nil || !info.IsDir() {
			continue
		}
		found, now := known.take(dir), strconv.FormatUint(stamp(info.Sys().(*syscall.Stat_t))+age, 36)
		if found.stamp != now {
			found = s.list(files, dir, info)
		}
		for _, field := range []string{dir, now, found.folders, found.closed} {
			memory = append(append(memory, field...), 0)
		}
		queue, closed = s.appendPaths(queue, dir, found.folders), s.appendPaths(closed, dir, found.closed)
	}
	return closed, memory
}

func (s Search) appendPaths(paths []string, dir, names string) []string {
	for name := range strings.SplitSeq(names, "/") {
		if name == "" {
			continue
		}
		if path := filepath.Join(dir, name); !slices.Contains(s.Skip, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s Search) list(files overlay.Files, dir string, info fs.FileInfo) listing {
	if !s.Secrets.opens(dir, info) {
		return listing{closed: "./"}
	}
	var folders, closed []byte
	entries, _ := files.ReadDir(dir) // it has just gone
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(append(folders, entry.Name()...), '/')
			continue
		}
		// An empty file, such as a lock, is not worth a mount.
		info, err := entry.Info()
		if err == nil && !s.Secrets.opens(dir+"/"+entry.Name(), info) && (info.Size() > 0 || !info.Mode().IsRegular()) {
			closed = append(append(closed, entry.Name()...), '/')
		}
	}
	return listing{folders: string(folders), closed: string(closed)}
}

// Listening returns the sockets below the roots, at any depth, that a table such
// as /proc/net/unix names.
func (s Search) Listening(table []byte) (sockets []string) {
	for line := range strings.Lines(string(table)) {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		holds := func(dir string) bool { return overlay.Within(dir, "/"+name) }
		if slices.ContainsFunc(s.Roots, holds) && !slices.ContainsFunc(s.Skip, holds) && !slices.Contains(sockets, "/"+name) {
			sockets = append(sockets, "/"+name)
		}
	}
	return sockets
}
