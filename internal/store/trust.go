package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A trustRecord says that the user has read a file with this content, at this
// path. The same text elsewhere would open other folders.
type trustRecord struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

func newTrustRecord(path string, content []byte) trustRecord {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	return trustRecord{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
}

func (d Dirs) trustFile(record trustRecord) string {
	return filepath.Join(d.State, "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(record.Path))))
}

// Trust records that the file at path may count while it has this content.
func (d Dirs) Trust(path string, content []byte) error {
	record := newTrustRecord(path, content)
	return WriteRecord(d.trustFile(record), record)
}

var errNotTrusted = errors.New("it is not trusted")

// CheckTrust returns nil if the file is trusted with this content, else why not.
func (d Dirs) CheckTrust(path string, content []byte) error {
	want := newTrustRecord(path, content)
	record, err := ReadRecord[trustRecord](d.trustFile(want))
	if errors.Is(err, fs.ErrNotExist) {
		return errNotTrusted
	}
	if err != nil {
		return err
	}
	if record.SHA256 != want.SHA256 {
		return errors.New("it has changed since it was trusted")
	}
	return nil
}

// WasTrusted reports whether the file at path is trusted with any content.
func (d Dirs) WasTrusted(path string) bool {
	_, err := os.Lstat(d.trustFile(newTrustRecord(path, nil)))
	return err == nil
}

// Distrust undoes Trust.
func (d Dirs) Distrust(path string) error {
	err := os.Remove(d.trustFile(newTrustRecord(path, nil)))
	if errors.Is(err, fs.ErrNotExist) {
		return errNotTrusted
	}
	return err
}
