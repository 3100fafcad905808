package admit

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	headerSize  = 224
	detailsSize = 4096
)

// table is two files of numbered slots that are reused and never removed: a
// job makes no file, leaves none, and learns of all others with one read.
//
// Locks on single bytes of the first file, whatever those bytes hold, say who
// lives. Byte 0 is held by whoever judges the queue. The owner of slot n holds
// byte 2n+1, and also 2n+2 once the slot's record is its own.
type table struct{ headers, details *os.File }

// entry is a living job's slot.
type entry struct {
	slot int
	header
}

func openTable(dirs store.Dirs) (*table, error) {
	headers, err := openOrCreate(filepath.Join(dirs.State, "run", "jobs"))
	if err != nil {
		return nil, err
	}
	details, err := openOrCreate(headers.Name() + ".text")
	if err != nil {
		headers.Close()
		return nil, err
	}
	return &table{headers, details}, nil
}

func openOrCreate(path string) (*os.File, error) {
	const flags = unix.O_RDWR | unix.O_CREAT | unix.O_CLOEXEC | unix.O_NOFOLLOW
	// Unlike os.OpenFile, this does not try the poller on a regular file.
	fd, err := unix.Open(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			fd, err = unix.Open(path, flags, 0o600)
		}
	}
	if err != nil {
		return nil, unwritable(&fs.PathError{Op: "open", Path: path, Err: err})
	}
	return os.NewFile(uintptr(fd), path), nil
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return text.Hint(fmt.Errorf("cannot keep the list of jobs: %w", err),
		"make room there, or point XDG_STATE_HOME at a writable folder")
}

func (t *table) close() {
	t.headers.Close()
	t.details.Close()
}

// live returns the jobs of others, in the order of their slots.
func (t *table) live() ([]entry, error) {
	size, err := t.headers.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := t.headers.ReadAt(data, 0); err != nil {
		return nil, err
	}
	var entries []entry
	for slot := 0; len(data) >= headerSize; slot, data = slot+1, data[headerSize:] {
		if state(data[0]) == vacant {
			continue
		}
		lock := byteLock(2*slot+2, unix.F_WRLCK)
		if err := unix.FcntlFlock(t.headers.Fd(), unix.F_OFD_GETLK, lock); err != nil {
			return nil, t.lockError(err)
		}
		if lock.Type == unix.F_UNLCK {
			continue
		}
		found := entry{slot: slot}
		if _, err := binary.Decode(data, binary.LittleEndian, &found.header); err != nil {
			return nil, err
		}
		entries = append(entries, found)
	}
	return entries, nil
}

// claim takes the lowest free slot.
func (t *table) claim(others []entry) (int, error) {
	for slot := 0; ; slot++ {
		if len(others) > 0 && others[0].slot == slot {
			others = others[1:]
			continue
		}
		if taken, err := t.tryLock(2*slot + 1); err != nil {
			return -1, err
		} else if taken {
			return slot, nil
		}
	}
}

// announce lets others believe the slot's record.
func (t *table) announce(slot int) error {
	return t.lockError(unix.FcntlFlock(t.headers.Fd(), unix.F_OFD_SETLK, byteLock(2*slot+2, unix.F_WRLCK)))
}

// alone runs judge while no other job judges the queue.
func (t *table) alone(ctx context.Context, judge func() error) error {
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, pollPause) {
		if taken, err := t.tryLock(0); err != nil {
			return err
		} else if taken {
			break
		}
		if patience.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
	}
	return errors.Join(judge(), t.unlock(0))
}

func (t *table) unlock(offset int) error {
	return t.lockError(unix.FcntlFlock(t.headers.Fd(), unix.F_OFD_SETLK, byteLock(offset, unix.F_UNLCK)))
}

func (t *table) tryLock(offset int) (bool, error) {
	err := unix.FcntlFlock(t.headers.Fd(), unix.F_OFD_SETLK, byteLock(offset, unix.F_WRLCK))
	if errors.Is(err, unix.EAGAIN) {
		return false, nil
	}
	return err == nil, t.lockError(err)
}

func byteLock(offset int, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(offset), Len: 1}
}

func (t *table) lockError(err error) error {
	if err == nil {
		return nil
	}
	return text.Hint(fmt.Errorf("cannot lock %s: %w", text.Path(t.headers.Name()), err),
		"point XDG_STATE_HOME at a local file system")
}

func (t *table) writeHeader(slot int, h header) error {
	data, err := binary.Append(nil, binary.LittleEndian, &h)
	if err == nil {
		_, err = t.headers.WriteAt(data, int64(slot)*headerSize)
	}
	return unwritable(err)
}

func (t *table) writeDetails(slot int, d details) error {
	_, err := t.details.WriteAt(d.encode(), int64(slot)*detailsSize)
	return unwritable(err)
}

func (t *table) readDetails(slot int) (details, error) {
	data := make([]byte, detailsSize)
	if _, err := t.details.ReadAt(data, int64(slot)*detailsSize); err != nil && !errors.Is(err, io.EOF) {
		return details{}, err
	}
	return decodeDetails(data), nil
}
