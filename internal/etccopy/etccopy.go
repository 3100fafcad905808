// Package etccopy keeps an up-to-date copy of some entries of /etc.
//
// A copy is named by a hash of the change times of all that went into it, and is
// never altered. So checking it costs a stat for each file and folder, and a job
// keeps the copy that it started with.
package etccopy

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// File is a file of our own making.
type File struct{ Name, Text string }

// Prepare returns a folder below state with the files, and with what everyone may
// read of the entries. Those are patterns below /etc. An outdated copy is removed
// unless someone holds a flock on it.
func Prepare(state string, entries []string, files []File) (string, error) {
	return prepare("/etc", filepath.Join(state, "etc"), entries, files)
}

func prepare(from, copies string, entries []string, files []File) (string, error) {
	manifest := filepath.Join(copies, "manifest")
	current := func() (string, bool) {
		listed, _ := os.ReadFile(manifest)
		dir := filepath.Join(copies, stamp(strings.Split(string(listed), "\x00"), entries, files))
		return dir, unix.Access(dir, unix.F_OK) == nil
	}
	if dir, ok := current(); ok {
		return dir, nil
	}

	if err := os.MkdirAll(copies, 0o700); err != nil {
		return "", err
	}
	turn, err := filelock.Wait(context.Background(), copies, filelock.Exclusive)
	if err != nil {
		return "", err
	}
	defer turn.Close()
	if dir, ok := current(); ok {
		return dir, nil
	}
	removeUnused(copies)

	found := survey(from, entries)
	// Stamped before copying, so that a change meanwhile outdates this copy.
	dir := filepath.Join(copies, stamp(found.watched, entries, files))
	if unix.Access(dir, unix.F_OK) != nil {
		if err := found.copyTo(dir, files); err != nil {
			return "", err
		}
	}
	return dir, renameio.WriteFile(manifest, []byte(strings.Join(found.watched, "\x00")), 0o600)
}

func stamp(watched, entries []string, files []File) string {
	hash := fnv.New64a()
	fmt.Fprint(hash, entries, files)
	for _, path := range watched {
		var info unix.Stat_t
		_ = unix.Stat(path, &info) // absent counts as zero
		fmt.Fprint(hash, info.Ino, info.Ctim.Nano(), info.Size)
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// removeUnused spares a copy that was made within the hour: its job may not have
// taken its lock yet.
func removeUnused(copies string) {
	old, _ := os.ReadDir(copies)
	for _, entry := range old {
		info, err := entry.Info()
		if err != nil || !entry.IsDir() || time.Since(info.ModTime()) < time.Hour {
			continue
		}
		dir := filepath.Join(copies, entry.Name())
		use, err := filelock.Try(dir, filelock.Exclusive, 0)
		if err == nil && os.Rename(dir, dir+".old") == nil {
			_ = os.RemoveAll(dir + ".old")
		}
		use.Close()
	}
}
