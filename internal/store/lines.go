package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"sylph-sbx/internal/filelock"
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
func (l Lines) Append(lines []byte) error { return l.AppendFrom(bytes.NewReader(lines)) }

// AppendFrom is Append for lines that are too long to hold in memory.
func (l Lines) AppendFrom(lines io.Reader) error {
	file, size, err := l.openLocked()
	if err != nil {
		return err
	}
	if size > 0 {
		// A writer that died in mid-line must not take this line with it.
		var last [1]byte
		if _, err := file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			lines = io.MultiReader(strings.NewReader("\n"), lines)
		}
	}
	_, err = io.Copy(file, lines)
	return errors.Join(err, file.Close())
}

// openLocked opens the newer half for one writer at a time, rotating it if full.
func (l Lines) openLocked() (*os.File, int64, error) {
	for {
		file, err := filelock.Wait(context.Background(), l.Path, filelock.Create)
		if err != nil {
			return nil, 0, err
		}
		size, err := file.Seek(0, io.SeekEnd)
		if err == nil && size < l.Limit {
			return file, size, nil
		}
		if err == nil {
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

// Search picks lines. The zero value picks all.
type Search struct {
	Holding []byte // only lines with these bytes in them
	Before  int64  // if not 0, only the newer half's bytes before this offset
}

// Backward yields lines, newest first and without their newlines, reading no
// more of the files than is asked for. A line is valid until the next.
func (l Lines) Backward(search Search) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, path := range []string{l.Path, l.Older()} {
			more, err := search.read(path, func(line []byte) bool { return yield(line, nil) })
			search.Before = 0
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

func (s Search) read(path string, yield func([]byte) bool) (more bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if s.Before > 0 {
		end = min(end, s.Before)
	}
	for buffer := make([]byte, 64<<10); err == nil && end > 0; {
		start := max(0, end-int64(len(buffer)))
		block := buffer[:end-start]
		if _, err = file.ReadAt(block, start); err != nil {
			break
		}
		// The block's first line may be cut, so it is left to the next block.
		if first := bytes.IndexByte(block, '\n'); start > 0 && first < 0 {
			buffer = make([]byte, 2*len(buffer))
			continue
		} else if start > 0 {
			block, start = block[first+1:], start+int64(first)
		}
		if end = start; !s.yieldBackward(block, yield) {
			return false, nil
		}
	}
	return err == nil, err
}

func (s Search) yieldBackward(block []byte, yield func([]byte) bool) bool {
	if !bytes.Contains(block, s.Holding) {
		return true
	}
	for _, line := range slices.Backward(bytes.Split(block, []byte("\n"))) {
		if len(line) > 0 && bytes.Contains(line, s.Holding) && !yield(line) {
			return false
		}
	}
	return true
}
