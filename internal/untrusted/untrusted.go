// Package untrusted reads and replaces files that a job could have written. In a
// file's place there may be a named pipe, a device or a folder, and a file may
// have any size.
package untrusted

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
)

// An Opener decides where symlinks may lead: anywhere with os.OpenFile, nowhere
// with NoLinks or NoFollow, and within a folder with the OpenFile of an os.Root.
type Opener func(path string, flag int, perm fs.FileMode) (*os.File, error)

// NoFollow is the Opener that refuses a symlink as the last part of the path.
func NoFollow(path string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag|syscall.O_NOFOLLOW, perm)
}

// NoLinks is the Opener that refuses a symlink in any part of the path. It is for
// a path that was resolved and judged, and that a job may have changed since.
func NoLinks(path string, flag int, perm fs.FileMode) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC), Mode: uint64(perm), Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Open opens a regular file for reading. It refuses anything else without waiting.
func Open(open Opener, path string) (*os.File, error) {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file", text.Path(path))
	}
	return file, nil
}

// Head returns the first limit bytes of a regular file.
func Head(open Opener, path string, limit int64) ([]byte, error) {
	file, err := Open(open, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// ReadFile is text.ReadFile for a regular file.
func ReadFile(open Opener, path string, limit int64) ([]byte, error) {
	file, err := Open(open, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return text.Read(file, limit)
}
