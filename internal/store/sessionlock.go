package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrSessionBusy says that another process holds a session's lock.
var ErrSessionBusy = errors.New("the session is in use")

// The two bytes of the lock file. These are locks of the open file, because
// such a lock passes to a child and can be probed without being taken.
const (
	byteOwned    = 0 // exclusive, until the record is final
	byteAttended = 1 // shared, until the notifiers have run as well
)

// SessionLock is the right to run, restart or remove a session. It lasts until
// every copy of File is closed.
type SessionLock struct{ File *os.File }

// Lock takes the session's lock, or fails with ErrSessionBusy.
func (d SessionDir) Lock() (SessionLock, error) {
	file, err := os.OpenFile(d.File("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return SessionLock{}, err
	}
	lock := SessionLock{file}
	if err = lock.set(byteOwned, unix.F_WRLCK); err == nil {
		err = lock.set(byteAttended, unix.F_RDLCK)
	}
	if err != nil {
		file.Close()
	}
	if errors.Is(err, unix.EAGAIN) {
		err = ErrSessionBusy
	}
	return lock, err
}

// Disown lets others take the lock while its holder still attends the session.
func (l SessionLock) Disown() error { return l.set(byteOwned, unix.F_UNLCK) }

func (l SessionLock) set(offset int64, kind int16) error {
	return unix.FcntlFlock(l.File.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
}

// Owned reports whether a process holds the lock.
func (d SessionDir) Owned() bool { return d.locked(byteOwned) }

// Attended reports whether a supervisor is still there, if only to notify.
func (d SessionDir) Attended() bool { return d.locked(byteAttended) }

func (d SessionDir) locked(offset int64) bool {
	file, err := os.Open(d.File("lock"))
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}
