// Package public tells what any user of the machine may read of a tree.
//
// A bind alone would show more: it honours the user's other groups, gives root's
// job root's files, and connects to sockets. So a small tree is shown through a
// Copy, and a large one through a bind with a mask on each of its Closed paths.
package public

import (
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"sylph-sbx/overlay"
)

// Secrets are the paths that stay closed whatever their modes.
type Secrets []string

// opens reports whether anyone may read the file, if they may enter its folder.
func (s Secrets) opens(path string, info fs.FileInfo) bool {
	if slices.Contains(s, path) {
		return false
	}
	switch mode := info.Mode(); mode.Type() {
	case fs.ModeSymlink:
		return true
	case fs.ModeDir:
		return mode&0o005 == 0o005
	case 0:
		return mode&0o004 != 0
	}
	return false
}

// reaches reports whether anyone may read a path that has no symlinks on its way.
func (s Secrets) reaches(files overlay.Files, path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := files.Lstat(path); err != nil || !s.opens(path, info) {
			return false
		}
	}
	return true
}

// stamp changes whenever a file's content, entries, owner or mode do.
func stamp(file *syscall.Stat_t) uint64 {
	return ((file.Ino*prime^uint64(file.Ctim.Nano()))*prime ^ uint64(file.Size)) * prime
}

// prime is that of the FNV hash.
const prime = 1099511628211
