// Package patience has the waits that can give up, which the standard library lacks.
package patience

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Sleep waits for d. If ctx ends first, it returns ctx.Err() at once.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Lock takes an exclusive flock on file, or fails with EWOULDBLOCK if another
// holds it for longer than limit. It is for a lock that a child process is to
// inherit: a lock library keeps its file to itself.
func Lock(file *os.File, limit time.Duration) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return err
		}
	}
}
