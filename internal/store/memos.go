package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A memo is a file of a project's whose loss costs only time, or a line that is told again.
const listingsFolder, toldFolder = "listings", "told"

// ListingsFile holds what the search for .env files has read of a project's folders.
func (d Dirs) ListingsFile(project string) string {
	return filepath.Join(d.State, listingsFolder, ProjectKey(project))
}

// ToldFile holds digests of what a project's runs have said once.
func (d Dirs) ToldFile(project string) string {
	return filepath.Join(d.State, toldFolder, ProjectKey(project))
}

// CleanMemos removes those of both kinds that were written longer ago than age.
func (d Dirs) CleanMemos(age time.Duration) (err error) {
	for _, folder := range []string{listingsFolder, toldFolder} {
		memos, _ := os.ReadDir(filepath.Join(d.State, folder))
		for _, memo := range memos {
			if path := filepath.Join(d.State, folder, memo.Name()); ageOf(path) >= age {
				err = errors.Join(err, os.RemoveAll(path))
			}
		}
	}
	return err
}
