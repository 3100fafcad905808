package cache

import (
	"os"
	"path/filepath"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/store"
)

const (
	// maxCopied bounds what Copy takes. A cache that no longer fits starts cold.
	maxCopied = 2 << 30
	// staleAfter is how long a copy that others start from is left as it is.
	staleAfter = 24 * time.Hour
)

// Copy gives a project that has no caches a copy of another's, and reports whether
// it has any then. Each cache comes whole or not at all, and none that a job has.
func Copy(dirs store.Dirs, fromProject, toProject string, copyTree func(from, to string) error) bool {
	from, to := slotPath(dirs, fromProject, 0), slotPath(dirs, toProject, 0)
	if dirs.Caches().Owns(filepath.Base(to)) {
		return true
	}
	for _, name := range []string{claimFile, mountedFile} {
		lock, err := filelock.Try(filepath.Join(from, name), filelock.Shared, time.Second)
		if err != nil {
			return false
		}
		defer lock.Close()
	}
	lease, slot, err := takeSlot(dirs, toProject)
	if err != nil {
		return false
	}
	defer lease.Close()
	caches, _ := os.ReadDir(from)
	room, partial := int64(maxCopied), filepath.Join(slot, ".partial")
	for _, cache := range caches {
		source := filepath.Join(from, cache.Name())
		if size := store.TreeSize(source); cache.IsDir() && size <= room && os.Mkdir(partial, 0o755) == nil {
			if room -= size; copyTree(source, partial) != nil || os.Rename(partial, filepath.Join(slot, cache.Name())) != nil {
				_ = store.RemoveTree(partial) // the tools fetch it again
			}
		}
	}
	return true
}

// ForgetStale removes a project's caches if no job has taken them for a day.
func ForgetStale(dirs store.Dirs, project string) {
	if info, err := os.Stat(filepath.Join(slotPath(dirs, project, 0), claimFile)); err == nil && time.Since(info.ModTime()) > staleAfter {
		Forget(dirs, project)
	}
}
