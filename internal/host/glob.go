package host

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// Glob returns the paths below dir that a pattern matches, and the folders that
// it could not list. The name of dir is taken as it stands.
func (f *Facts) Glob(dir, pattern string) (matches, closed []string, err error) {
	below := &tree{Machine: f.Machine, dir: dir}
	matches, err = fs.Glob(below, pattern)
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches, below.closed, err
}

// tree is as much of an fs.FS as fs.Glob uses.
type tree struct {
	Machine
	dir    string
	closed []string
}

func (*tree) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	return t.Machine.Stat(filepath.Join(t.dir, name))
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := t.Machine.ReadDir(filepath.Join(t.dir, name))
	if errors.Is(err, fs.ErrPermission) {
		t.closed = append(t.closed, filepath.Join(t.dir, name))
	}
	return entries, err
}
