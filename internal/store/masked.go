package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"sylph-sbx/internal/filelock"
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
