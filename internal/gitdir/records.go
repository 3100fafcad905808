package gitdir

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sylph-sbx/internal/untrusted"
)

// Records remembers the state of each worktree's record.
type Records map[string]string

// Changed returns, by record, the .git files of the worktrees in a folder of
// records that are new or have moved; and the records that git may still be writing.
func (known Records) Changed(folder string) (dotGits map[string]string, unfinished []string) {
	dotGits = map[string]string{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries[:min(len(entries), maxRepos)] {
		record := filepath.Join(folder, entry.Name())
		now := stamp(record + "/gitdir")
		if was, seen := known[record]; seen && was == now {
			continue
		}
		if dotGit := worktreeOf(record); dotGit != "" {
			dotGits[record] = dotGit
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()).Abs() < settled {
			unfinished = append(unfinished, record)
			continue
		}
		known[record] = now
	}
	return dotGits, unfinished
}

// WorktreeLocks keeps records from being pruned, as `git worktree lock` does.
type WorktreeLocks struct {
	mu       sync.Mutex
	records  []string
	reason   string // tells our locks from all others
	released bool
}

// Add names a record for Hold.
func (l *WorktreeLocks) Add(record string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records = append(l.records, record); l.reason == "" {
		l.reason = "a running sylph-sbx job cannot see it, and could prune it (" + rand.Text()[:8] + ")\n"
	}
}

// Hold locks each record that nobody else has locked, and returns them all.
func (l *WorktreeLocks) Hold() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return nil
	}
	for _, record := range l.records {
		if lock, err := untrusted.NoLinks(record+"/locked", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			_, _ = lock.WriteString(l.reason) // an empty one locks too
			lock.Close()
		}
	}
	return l.records
}

// Release removes our own locks, for good.
func (l *WorktreeLocks) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released = true
	for _, record := range l.records {
		if reason, _ := untrusted.Head(untrusted.NoLinks, record+"/locked", maxFileSize); string(reason) == l.reason {
			_ = os.Remove(record + "/locked")
		}
	}
}
