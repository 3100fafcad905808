package store

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Lines is an append-only file of lines that many processes share. When it
// passes Limit it replaces its older half, so it never holds much over twice that.
type Lines struct {
	Path  string
	Limit int64
}

// Older is the path of the lines from before the last rotation.
func (l Lines) Older() string { return l.Path + ".1" }

// Append adds whole lines, each with its newline.
func (l Lines) Append(lines []byte) error {
	file, size, err := l.openLocked()
	if err != nil {
		return err
	}
	if size > 0 {
		// A writer that died in mid-line must not take this line with it.
		var last [1]byte
		if _, err := file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// openLocked opens the newer half for one writer at a time, rotating it if full.
func (l Lines) openLocked() (*os.File, int64, error) {
	for {
		file, err := os.OpenFile(l.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, 0, err
		}
		var opened fs.FileInfo
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX); err == nil {
			opened, err = file.Stat()
		}
		if err == nil && opened.Size() < l.Limit {
			return file, opened.Size(), nil
		}
		if err == nil && l.IsNewer(opened) {
			err = os.Rename(l.Path, l.Older())
		}
		file.Close()
		if err != nil {
			return nil, 0, err
		}
	}
}

// IsNewer reports whether an opened file is still the one that is appended to.
func (l Lines) IsNewer(opened fs.FileInfo) bool {
	current, err := os.Stat(l.Path)
	return err == nil && os.SameFile(opened, current)
}

// Backward yields the lines, newest first and without their newlines, reading
// no more of the files than is asked for.
func (l Lines) Backward() iter.Seq2[[]byte, error] { return l.BackwardFrom(math.MaxInt64) }

// BackwardFrom is Backward without the newer half's bytes from offset end on.
func (l Lines) BackwardFrom(end int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		ends := []int64{end, math.MaxInt64}
		for i, path := range []string{l.Path, l.Older()} {
			more, err := readBackward(path, ends[i], func(line []byte) bool { return yield(line, nil) })
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				yield(nil, err)
			}
			if !more {
				return
			}
		}
	}
}

func readBackward(path string, end int64, yield func([]byte) bool) (more bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	var rest []byte // the end of a line whose start is not yet read
	for end = min(end, info.Size()); end > 0; {
		size := min(end, max(64<<10, int64(len(rest))))
		end -= size
		block := make([]byte, size, int(size)+len(rest))
		if _, err := file.ReadAt(block, end); err != nil {
			return false, err
		}
		rest = append(block, rest...)
		for cut := bytes.LastIndexByte(rest, '\n'); cut >= 0; cut = bytes.LastIndexByte(rest, '\n') {
			if line := rest[cut+1:]; len(line) > 0 && !yield(line) {
				return false, nil
			}
			rest = rest[:cut]
		}
	}
	return len(rest) == 0 || yield(rest), nil
}
