package admit

import (
	"fmt"
	"os"
	"strings"

	"sylph-sbx/internal/store"
)

const (
	maxLocks      = 16
	maxLockLength = 100
)

// LockFile makes the file behind a named lock and returns its path. Whoever has
// it under flock(2) holds the lock, so a job that sees the file can take it.
// The file is empty and stays, since a new one would be a different lock.
func LockFile(dirs store.Dirs, name string) (string, error) {
	if name == "" || len(name) > maxLockLength || name[0] == '.' || strings.ContainsAny(name, "/\x00") {
		return "", fmt.Errorf("%.120q cannot name a lock: use up to %d letters, digits and dashes", name, maxLockLength)
	}
	lock, err := openOrCreate(dirs.LockPath(name))
	if err != nil {
		return "", err
	}
	return lock.Name(), lock.Close()
}

// A lock is a named one that a job asks for.
type lock struct {
	name, path string
	held       *os.File // nil unless the job has it
}

func newLocks(dirs store.Dirs, names []string) ([]lock, error) {
	if len(names) > maxLocks {
		return nil, fmt.Errorf("a job can hold %d locks, and this one asks for %d", maxLocks, len(names))
	}
	var locks []lock
	for _, name := range names {
		path, err := LockFile(dirs, name)
		if err != nil {
			return nil, err
		}
		locks = append(locks, lock{name: name, path: path})
	}
	return locks, nil
}

func (t *Ticket) releaseLocks() {
	for i := range t.locks {
		t.locks[i].held.Close()
		t.locks[i].held = nil
	}
}
