package changes

import (
	"os"
	"sync/atomic"
)

// maxFolders bounds the census. A folder past it is judged by its times alone.
const maxFolders = 100_000

// A census notes the inodes of the project's folders while a job runs on an overlay.
// The files of a folder that the host renames into another's place keep their
// times, so only the folder's inode tells that the job did not start from them.
type census struct {
	inodes map[name]uint64
	halt   atomic.Bool
	done   chan struct{}
}

// startCensus works beside the job, so that a start does not cost by the tree.
func (r *Run) startCensus() {
	c := &census{inodes: map[name]uint64{}, done: make(chan struct{})}
	r.census = c
	go func() {
		defer close(c.done)
		for queue := []name{"."}; len(queue) > 0 && len(c.inodes) < maxFolders && !c.halt.Load(); queue = queue[1:] {
			dir := queue[0]
			if found := lstat(dir.in(r.Project)); !r.mayHaveMoved(dir, found) {
				c.inodes[dir] = found.Inode
			}
			children, _ := os.ReadDir(dir.in(r.Project))
			for _, child := range children {
				if child.IsDir() {
					queue = append(queue, dir.child(child.Name()))
				}
			}
		}
	}()
}

// result ends the census. There is none after a kill.
func (c *census) result() map[name]uint64 {
	if c == nil {
		return nil
	}
	c.halt.Store(true)
	<-c.done
	return c.inodes
}

// mayHaveMoved goes by the traces of a rename: it changes the folder and its new parent.
func (r *Run) mayHaveMoved(dir name, found state) bool {
	started := r.StartedAt.UnixNano()
	return found.Ctime >= started && lstat(dir.child("..").in(r.Project)).Mtime >= started
}

// inSwappedFolder reports whether a folder above path is, or may be, another than
// when the job started.
func (s *settlement) inSwappedFolder(path name) bool {
	dir := path.parent()
	swapped, judged := s.swapped[dir]
	if !judged {
		now := s.host.lstat(dir)
		if inode, counted := s.folders[dir]; counted {
			swapped = inode != now.Inode
		} else {
			swapped = s.mayHaveMoved(dir, now)
		}
		swapped = swapped || dir != "." && s.inSwappedFolder(dir)
		s.swapped[dir] = swapped
	}
	return swapped
}
