package session

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"sylph-sbx/internal/store"
)

const (
	// maxHeld bounds the disk that a slow reader keeps in use, at 1 GiB.
	maxHeld = 32
	// lookEvery is less than the time that two rotations take.
	lookEvery = 100 * time.Millisecond
)

// heldFiles opens each file of a log as it appears, also while the reader is
// blocked, so that rotation takes nothing from it.
type heldFiles struct {
	log  store.Lines
	done chan struct{}

	mu     sync.Mutex
	files  []*heldFile // oldest first
	newest fs.FileInfo
}

type heldFile struct {
	*os.File
	afterGap bool
}

func holdFiles(log store.Lines) *heldFiles {
	h := &heldFiles{log: log, done: make(chan struct{})}
	go func() {
		for {
			select {
			case <-h.done:
				return
			case <-time.After(lookEvery):
				_, _, _ = h.oldest() // the reader meets the same error
			}
		}
	}()
	return h
}

// oldest returns the file to read, which is nil while there is none, and whether it is complete.
func (h *heldFiles) oldest() (file *heldFile, rotated bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.files) < maxHeld && (h.newest == nil || !h.log.IsNewer(h.newest)) {
		err = h.takeNew()
	}
	if len(h.files) == 0 {
		return nil, false, err
	}
	return h.files[0], len(h.files) > 1, err
}

func (h *heldFiles) takeNew() error {
	// In this order, a rotation in between yields one file twice and skips none.
	newer, newerErr := os.Open(h.log.Path)
	older, olderErr := os.Open(h.log.Older())
	for _, file := range []*os.File{older, newer} {
		info, err := file.Stat()
		if err != nil || os.SameFile(info, h.newest) {
			file.Close()
			continue
		}
		// What is already the older half may have had a predecessor that we never saw.
		h.files, h.newest = append(h.files, &heldFile{file, file == older && h.newest != nil}), info
	}
	for _, err := range []error{newerErr, olderErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// drop lets go of the oldest file.
func (h *heldFiles) drop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files[0].Close()
	h.files = h.files[1:]
}

// skipAll passes over what is there, and returns the size of the newer half.
func (h *heldFiles) skipAll() (int64, error) {
	for {
		file, rotated, err := h.oldest()
		if file == nil || err != nil {
			return 0, err
		}
		if !rotated {
			return file.Seek(0, io.SeekEnd)
		}
		h.drop()
	}
}

func (h *heldFiles) close() {
	h.done <- struct{}{}
	for len(h.files) > 0 {
		h.drop()
	}
}
