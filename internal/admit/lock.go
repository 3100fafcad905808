package admit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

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
	lock, err := openLock(dirs, name)
	if err != nil {
		return "", err
	}
	return lock.Name(), lock.Close()
}

func openLock(dirs store.Dirs, name string) (*os.File, error) {
	if name == "" || len(name) > maxLockLength || name[0] == '.' || strings.ContainsAny(name, "/\x00") {
		return nil, fmt.Errorf("%.120q cannot name a lock: use up to %d letters, digits and dashes", name, maxLockLength)
	}
	return openOrCreate(dirs.LockPath(name))
}

// openLocks returns the files that it opened, also with an error.
func openLocks(dirs store.Dirs, names []string) ([]*os.File, error) {
	if len(names) > maxLocks {
		return nil, fmt.Errorf("a job can hold %d locks, and this one asks for %d", maxLocks, len(names))
	}
	var locks []*os.File
	for _, name := range names {
		lock, err := openLock(dirs, name)
		if err != nil {
			return locks, err
		}
		locks = append(locks, lock)
	}
	return locks, nil
}

func flock(lock *os.File, how int) error {
	raw, err := lock.SyscallConn()
	if err != nil {
		return err
	}
	// Control keeps the descriptor from being reused while a wait goes on past Close.
	if closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Flock(int(fd), how)
		}
	}); closed != nil {
		return closed
	}
	if err != nil {
		return &os.PathError{Op: "flock", Path: lock.Name(), Err: err}
	}
	return nil
}

func tryLock(lock *os.File) (bool, error) {
	err := flock(lock, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// awaitLock waits in the kernel: polling would lose every time to a job that
// takes a shared lock again and again. A wait that is given up goes on unseen
// until it gets the lock, which the closed file then drops at once.
func awaitLock(ctx context.Context, lock *os.File) error {
	done := make(chan error, 1)
	go func() { done <- flock(lock, unix.LOCK_EX) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		return err
	}
}

func releaseLocks(locks []*os.File) error {
	for _, lock := range locks {
		if err := flock(lock, unix.LOCK_UN); err != nil {
			return err
		}
	}
	return nil
}
