package work

import (
	"crypto/sha256"
	"fmt"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/changes"
)

// project is the folder by which the session's caches are known.
func (w Workspace) project() string {
	if len(w.record.Clones) == 1 {
		return w.checkout(0).Path
	}
	return w.record.Workspace.Path
}

// seed names the caches that a --setup left. Another branch, such as one that an
// agent wrote, has its own.
func (w Workspace) seed(setup string) string {
	sum := sha256.New()
	for _, clone := range w.record.Clones {
		fmt.Fprintf(sum, "%q %q %t\n", clone.Source, clone.Branch, clone.Here)
	}
	fmt.Fprint(sum, setup)
	return fmt.Sprintf("setup-%x", sum.Sum(nil)[:8])
}

// WarmCaches gives a new session a copy of what the same --setup left before, or
// else of the checkout's own caches. Nothing that an agent wrote is ever a source.
func (w Workspace) WarmCaches(setup string) {
	if len(w.record.Clones) > 0 && !cache.Copy(w.dirs, w.seed(setup), w.project(), copyAll) {
		cache.Copy(w.dirs, w.record.Clones[0].Source, w.project(), copyAll)
	}
}

// ShareCaches keeps what --setup has left in the caches for later sessions. No agent
// may have run yet, and none ever has unless a folder is a volume.
func (w Workspace) ShareCaches(setup string) {
	if len(w.record.Clones) > 0 && len(ownFolders(w.record)) == 2 {
		cache.ForgetStale(w.dirs, w.seed(setup))
		cache.Copy(w.dirs, w.project(), w.seed(setup), copyAll)
	}
}

func copyAll(from, to string) error {
	_, err := changes.CopyTree(from, to, func(string) bool { return true })
	return err
}
