// Package store owns the state folder and the records in it.
package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// formatVersion covers every record below Dirs.
const formatVersion = "1"

// Dirs are the folders in which sylph-sbx keeps things. No job sees them.
type Dirs struct {
	State string // small records, locks and sockets
	Data  string // volumes, caches, layers and images: State, unless data-dir is set

	foreseen bool // for a dry run: they are not to be made
}

// Locate returns the folders of a user with no data-dir, and makes nothing.
func Locate() (Dirs, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return Dirs{}, fmt.Errorf("cannot place the state folder: %w; set HOME or XDG_STATE_HOME", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	state := filepath.Join(base, "sylph-sbx")
	return Dirs{State: state, Data: state}, nil
}

// Open makes the folders on first use and checks their format.
func Open(dataDir string) (Dirs, error) { return Dirs{}.open(dataDir) }

// Foresee returns what Open would, and makes nothing.
func Foresee(dataDir string) (Dirs, error) { return Dirs{foreseen: true}.open(dataDir) }

func (d Dirs) open(dataDir string) (Dirs, error) {
	located, err := Locate()
	if err != nil {
		return Dirs{}, err
	}
	if d.State, err = d.privateDir(located.State); err != nil {
		return Dirs{}, fmt.Errorf("cannot make the state folder: %w; point XDG_STATE_HOME at a writable folder", err)
	}
	if err := d.checkFormat(); err != nil {
		return d, err
	}
	return d.WithData(dataDir)
}

// WithData returns the folders as another config places them, such as a session's.
func (d Dirs) WithData(dataDir string) (_ Dirs, err error) {
	if d.Data = d.State; dataDir != "" {
		if d.Data, err = d.privateDir(dataDir); err != nil {
			return d, fmt.Errorf("cannot make data-dir: %w", err)
		}
	}
	return d, nil
}

// privateDir makes a folder and returns its path without symlinks.
func (d Dirs) privateDir(path string) (string, error) {
	if d.foreseen {
		return overlay.Resolve(path)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (d Dirs) checkFormat() error {
	file := filepath.Join(d.State, "format")
	content, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch found := strings.Trim(string(text.Normalize(content)), " \t\r\n\x00"); {
	case found == formatVersion, found == "" && d.foreseen:
		return nil
	case found == "": // new, or emptied by a crash; no other format has been written
		return renameio.WriteFile(file, []byte(formatVersion+"\n"), 0o600)
	case strings.Trim(found, "0123456789") == "":
		return fmt.Errorf("%s: the state has format %s and this sylph-sbx reads format %s; upgrade sylph-sbx", file, found, formatVersion)
	}
	return fmt.Errorf("%s is damaged; remove that file, and it is written anew", file)
}

// ProjectKey names a project's own folders below Dirs.
func ProjectKey(project string) string {
	sum := sha256.Sum256([]byte(project))
	return fmt.Sprintf("%.40s-%x", filepath.Base(project), sum[:6])
}

// LockPath returns the file of a --lock.
func (d Dirs) LockPath(name string) string { return filepath.Join(d.State, "run", "locks", name) }

// JobFolders holds a folder for each running job.
func (d Dirs) JobFolders() string { return filepath.Join(d.State, "run", "folders") }
