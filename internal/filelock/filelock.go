// Package filelock is the one way to lock a whole file or folder. A lock is an
// open file: it passes to a child, and lasts until every copy of it is closed.
package filelock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// How says what lock to take. The values combine with |.
type How int

// A lock is exclusive, and its path must exist, unless these say otherwise.
const (
	Exclusive How = 0
	Shared    How = 1 << iota
	Create        // make the file if there is none, and open it for writing
)

// ErrBusy says that another process holds the lock.
var ErrBusy = errors.New("another process holds its lock")

// Wait takes the lock, however long that takes, unless ctx ends first. It waits
// in the kernel, since polling would lose to a lock that is taken again and again.
func Wait(ctx context.Context, path string, how How) (*os.File, error) {
	return take(path, how, func(file *os.File, operation int) error {
		if err := flock(file, operation|unix.LOCK_NB); !errors.Is(err, ErrBusy) {
			return err
		}
		done := make(chan error, 1)
		go func() { done <- flock(file, operation) }() // once given up, the closed file drops what it gets
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-done:
			return err
		}
	})
}

// Try takes the lock, or fails with ErrBusy if another holds it for longer than patience.
func Try(path string, how How, patience time.Duration) (*os.File, error) {
	deadline := time.Now().Add(patience)
	return take(path, how, func(file *os.File, operation int) error {
		for ; ; time.Sleep(time.Millisecond) {
			if err := flock(file, operation|unix.LOCK_NB); !errors.Is(err, ErrBusy) || !time.Now().Before(deadline) {
				return err
			}
		}
	})
}

// Held reports whether a process has an exclusive lock. To find out it takes a
// shared one for a moment.
func Held(path string) bool {
	file, err := Try(path, Shared, 0)
	file.Close()
	return errors.Is(err, ErrBusy)
}

// take starts again if the holder before it has removed or replaced the path.
func take(path string, how How, lock func(file *os.File, operation int) error) (*os.File, error) {
	flags, operation := os.O_RDONLY, unix.LOCK_EX
	if how&Create != 0 {
		flags = os.O_RDWR | os.O_CREATE
	}
	if how&Shared != 0 {
		operation = unix.LOCK_SH
	}
	for {
		file, err := os.OpenFile(path, flags, 0o600)
		if err != nil {
			return nil, err
		}
		if err := lock(file, operation); err != nil {
			file.Close()
			return nil, err
		}
		held, _ := file.Stat()
		if named, _ := os.Stat(path); os.SameFile(held, named) {
			return file, nil
		}
		file.Close()
	}
}

func flock(file *os.File, operation int) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	// Control keeps the descriptor from being reused while a wait goes on past Close.
	if closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Flock(int(fd), operation)
		}
	}); closed != nil {
		return closed
	}
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return ErrBusy
	case err != nil:
		return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}
