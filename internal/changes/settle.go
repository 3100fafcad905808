package changes

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
)

const (
	// opaqueAttribute marks a folder in an overlay that replaces the one below it.
	opaqueAttribute = "user.overlay.opaque"
	// originAttribute marks what an overlay has copied from below.
	originAttribute = "user.overlay.origin"
	// clockTick is how far the time of a file may lag behind the clock.
	clockTick = 10 * time.Millisecond
)

// settlement works out what the latest job did to the layer.
type settlement struct {
	*Run
	host    hostTree
	earlier map[name]entry // from the jobs before it
	copied  map[name]copied
	found   map[name]entry
	folders map[name]uint64 // from the census
	swapped map[name]bool
	survey  func() *gitdir.Project
}

// settle lists the changes of a job that has ended, and leaves only their files
// in the layer. It costs by the changes with an overlay, by the tree with a copy.
func (r *Run) settle() error {
	if r.Unsettled == "" {
		return nil
	}
	s := settlement{Run: r, host: newHostTree(r.Project), earlier: r.byPath(), found: map[name]entry{}}
	s.folders, s.swapped = r.census.result(), map[name]bool{}
	s.survey = sync.OnceValue(func() *gitdir.Project { return gitdir.Survey(r.Project) })
	read := s.readOverlay
	if r.Unsettled == byCopy {
		read = s.readCopy
	}
	if err := cmp.Or(os.Chmod(r.upper(), 0o700), read()); err != nil {
		return r.stranded(fmt.Errorf("cannot read the changes of the run %s: %w", r.Name, err))
	}
	r.Entries = s.changes()
	r.Unsettled, r.MountPoints = "", nil
	if len(r.Entries) == 0 {
		return nil
	}
	return r.keep()
}

// keep saves the entries and tidies the layer. On a full disk it leaves both as
// they are: the next process works the same out from them again.
func (r *Run) keep() error {
	err := r.save()
	if store.IsFull(err) {
		return nil
	} else if err != nil {
		return err
	}
	return r.tidy()
}

func (r *Run) byPath() map[name]entry {
	entries := make(map[name]entry, len(r.Entries))
	for _, e := range r.Entries {
		entries[e.Path] = e
	}
	return entries
}

// add lists a path with the host's file as the first job to change it saw that.
func (s *settlement) add(path name, left mode) {
	e, known := s.earlier[path]
	if !known {
		e.Host = s.host.lstat(path)
		e.Raced = e.Host.Mode != 0 && !e.Host.Mode.isDir() && (e.Host.Ctime >= s.StartedAt.UnixNano() || s.inSwappedFolder(path))
		if dir, ok := s.earlier[path.parent()]; ok && !dir.Mode.isDir() || s.found[path.parent()].Raced {
			e.Raced = e.Host.Mode != 0 // made in a folder that an earlier job had removed
		}
		if original, ok := s.copied[path]; ok {
			e.Host, e.Raced = original.Host, false
		}
	}
	e.Path, e.Mode, e.Touched = path, left.carried(), false
	s.found[path] = e
}

// open makes a file of the layer readable, whatever mode the job gave it.
func (s *settlement) open(path name, m mode) error {
	needed := uint32(0o600)
	if m.isDir() {
		needed = 0o700
	}
	if m.isLink() || m.carried() == 0 || m.perm()&needed == needed {
		return nil
	}
	return syscall.Chmod(path.in(s.upper()), m.perm()|needed)
}

func (s *settlement) readOverlay() error {
	replaced := map[name]bool{}
	err := walk(s.upper(), ".", func(path name, file state) (bool, error) {
		s.add(path, file.Mode) // a deletion is a device, which counts as no file
		err := s.open(path, file.Mode)
		if s.host.hasDir(path) && (!file.Mode.isDir() || replaced[path.parent()] || isOpaque(path.in(s.upper()))) {
			replaced[path] = true
		}
		return true, err
	})
	for dir := range replaced {
		if !canList(dir.in(s.Project)) {
			continue
		}
		err = cmp.Or(err, walk(s.Project, dir, func(path name, _ state) (bool, error) {
			_, listed := s.found[path]
			if !listed {
				s.add(path, 0)
			}
			return !listed && canList(path.in(s.Project)), nil
		}))
	}
	s.markHostDeletions()
	return err
}

// markHostDeletions tells a file that the job edited and the host deleted
// meanwhile from one that the job made. With no list of what was there, the signs
// are that the host has changed the folder, and that the overlay copied the file
// or git tracks it.
func (s *settlement) markHostDeletions() {
	started := s.StartedAt.UnixNano()
	var unsure []string
	for path, e := range s.found {
		if _, known := s.earlier[path]; known || !e.Mode.isFile() || e.Host.Mode != 0 || path.inGit() {
			continue
		}
		dir := path.parent()
		for !s.host.hasDir(dir) {
			dir = dir.parent()
		}
		// A file that was only moved counts as copied too, but keeps its time.
		if s.host.lstat(dir).Ctime < started || lstat(path.in(s.upper())).Mtime < started-int64(clockTick) {
			continue
		}
		if _, err := unix.Lgetxattr(path.in(s.upper()), originAttribute, nil); err == nil {
			s.markRaced(path)
		} else {
			unsure = append(unsure, path.in(s.Project))
		}
	}
	if len(unsure) > 0 {
		for _, path := range s.survey().Tracked(unsure) {
			s.markRaced(name(strings.TrimPrefix(path, s.Project+"/")))
		}
	}
}

func (s *settlement) markRaced(path name) {
	e := s.found[path]
	e.Raced = true
	s.found[path] = e
}

func isOpaque(dir string) bool {
	var value [1]byte
	_, err := unix.Lgetxattr(dir, opaqueAttribute, value[:])
	return err == nil && value[0] == 'y'
}

func (s *settlement) readCopy() error {
	copies, err := store.ReadRecord[[]copied](s.file(copiedFile))
	if err != nil {
		return err
	}
	s.copied = make(map[name]copied, len(copies))
	for _, c := range copies {
		s.copied[c.Path] = c
	}
	present := map[name]bool{}
	err = walk(s.upper(), ".", func(path name, file state) (bool, error) {
		present[path] = true
		if file.Mode.isDir() || file != s.copied[path].Copy {
			s.add(path, file.Mode)
			return true, s.open(path, file.Mode)
		}
		return false, nil
	})
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(s.copied)), maps.Keys(s.earlier)) {
		if !present[path] {
			s.add(path, 0)
		}
	}
	return err
}

// changes returns the entries that differ from the host.
func (s *settlement) changes() []entry {
	kept := map[name]entry{}
	for path, e := range s.found {
		ours := path.in(s.upper())
		e.Touched = s.host.has(e, s.upper())
		if path.isIndex() && s.hostHasSameIndex(&e) {
			continue
		}
		switch {
		case e.isPassage(), e.isUndone():
		case e.Host.Mode == 0 && s.earlier[path].Mode == 0 && slices.Contains(s.MountPoints, path):
		case e.Touched && (!e.Mode.isFile() || path.inGit() || lstat(ours).Mtime == e.Host.Mtime):
		default:
			kept[path] = e
		}
	}
	if entries := withAncestors(kept, s.found); slices.ContainsFunc(entries, entry.isChange) {
		return entries
	}
	return nil
}

// hostHasSameIndex compares what two indexes stage. It notes the host's in e, if
// that is still the one that the job started from.
func (s *settlement) hostHasSameIndex(e *entry) bool {
	host := s.survey().IndexDigest(e.Path.in(s.Project))
	if !e.Raced && s.host.lstat(e.Path) == e.Host {
		e.Staged = host
	}
	return host != "" && host == s.survey().IndexDigest(e.Path.in(s.upper()))
}

func withAncestors(kept, all map[name]entry) []entry {
	for _, path := range slices.Collect(maps.Keys(kept)) {
		for dir := range path.ancestors() {
			kept[dir] = all[dir]
		}
	}
	return slices.SortedFunc(maps.Values(kept), func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
}

// tidy removes from the layer what the entries do not list, and with it all that
// has a meaning only to an overlay.
func (r *Run) tidy() error {
	entries := r.byPath()
	err := walk(r.upper(), ".", func(path name, file state) (bool, error) {
		full := path.in(r.upper())
		if entries[path].Mode == 0 {
			return false, store.RemoveTree(full)
		}
		if file.Mode.isDir() && isOpaque(full) {
			return true, unix.Removexattr(full, opaqueAttribute)
		}
		return true, nil
	})
	return cmp.Or(err, store.RemoveTree(r.file(copiedFile)), store.RemoveTree(r.file("work")))
}
