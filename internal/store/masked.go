package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"

	"github.com/google/renameio/v2"
)

// maskedFile lists paths, each ended by a NUL. It is one list for all projects,
// since one project may lie inside another.
func (d Dirs) maskedFile() string { return filepath.Join(d.State, "masked") }

// MaskedFiles returns the .env files that have been hidden from jobs.
func (d Dirs) MaskedFiles() ([]string, error) {
	list, err := os.ReadFile(d.maskedFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// UpdateMaskedFiles changes that list, and drops the files that are gone.
func (d Dirs) UpdateMaskedFiles(added, released []string) error {
	turn, err := filelock.Wait(context.Background(), d.maskedFile()+".lock", filelock.Create)
	if err != nil {
		return err
	}
	defer turn.Close()
	files, err := d.MaskedFiles()
	if err != nil {
		return err
	}
	var list []byte
	for _, file := range slices.Compact(slices.Sorted(slices.Values(append(files, added...)))) {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) && !slices.Contains(released, file) {
			list = append(append(list, file...), 0)
		}
	}
	return renameio.WriteFile(d.maskedFile(), list, 0o600, renameio.WithTempDir(d.State))
}

// listingsAge is how long a project's listings are kept after they were written.
const listingsAge = 30 * 24 * time.Hour

// ListingsFile holds what the search for .env files has read of a project's folders.
func (d Dirs) ListingsFile(project string) string {
	return filepath.Join(d.State, "listings", fmt.Sprintf("%x", sha256.Sum256([]byte(project))))
}

// SaveListings replaces that file, and removes the old ones of other projects.
func (d Dirs) SaveListings(project string, listings []byte) error {
	dir := filepath.Dir(d.ListingsFile(project))
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > listingsAge {
			_ = os.Remove(filepath.Join(dir, other.Name()))
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(d.ListingsFile(project), listings, 0o600, renameio.WithTempDir(dir))
}
