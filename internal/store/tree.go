package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// TreeSize returns the disk space of what can be read below path. It follows
// no link, and counts a file with several names once.
func TreeSize(path string) int64 {
	var size int64
	seen := map[uint64]bool{}
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, _ error) error {
		if info == nil {
			return nil
		}
		stat := info.Sys().(*syscall.Stat_t)
		if !seen[stat.Ino] {
			size += stat.Blocks * 512
		}
		if !info.IsDir() && stat.Nlink > 1 {
			seen[stat.Ino] = true
		}
		return nil
	})
	return size
}

// RemoveTree is os.RemoveAll for a tree that a job wrote, which may hold
// folders that even their owner cannot change, as Go's module cache does.
func RemoveTree(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, openErr := os.OpenRoot(filepath.Dir(path))
	if openErr != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(path))
	return os.RemoveAll(path)
}

// unlock opens a folder and those below it to their owner, as far as it can.
func unlock(parent *os.Root, name string) {
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}

// HoldsFiles reports whether path is, or has below it, anything but folders and
// our mark. A folder that cannot be read counts.
func HoldsFiles(path string) (found bool) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if found = err != nil && !errors.Is(err, fs.ErrNotExist) || err == nil && !entry.IsDir() && entry.Name() != markFile; found {
			return filepath.SkipAll
		}
		return nil
	})
	return found
}
