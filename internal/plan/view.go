package plan

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/overlay"
)

// View returns what the job will see once the effects are performed. It performs none.
func (p *Plan) View() (*overlay.View, error) {
	host := foreseen{Files: p.Spec.Host.Machine, made: []folder{{path: p.Spec.Dirs.State}, {path: p.Spec.Dirs.Data}}}
	for _, effect := range p.Effects {
		host.made = append(host.made, effect.makes()...)
	}
	return overlay.Host{Files: host}.Compose(p.Spec.Mounts, p.Spec.Untrusted()...)
}

// A folder is one that an effect makes.
type folder struct {
	path string
	like string // the folder that it is a copy of, if any
	// original, if not nil, says what the copy has for a path below like.
	original func(overlay.Files, string) (string, bool)
}

// foreseen is a host as the effects will leave it.
type foreseen struct {
	overlay.Files
	made []folder
}

// original returns the file that path will be a copy of, or else path.
func (f foreseen) original(path string) string {
	for _, made := range f.made {
		if made.like == "" || !overlay.Within(made.path, path) {
			continue
		}
		file, copied := made.like+path[len(made.path):], true
		if made.original != nil {
			file, copied = made.original(f.Files, file)
		}
		if copied {
			return file
		}
	}
	return path
}

func (f foreseen) Lstat(path string) (fs.FileInfo, error) {
	info, err := f.Files.Lstat(f.original(path))
	if errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(f.made, func(made folder) bool { return overlay.Within(path, made.path) }) {
		return f.Files.Lstat("/") // any folder will do
	}
	return info, err
}

func (f foreseen) Readlink(path string) (string, error) { return f.Files.Readlink(f.original(path)) }

func (f foreseen) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := f.Files.ReadDir(f.original(path))
	if _, absent := f.Lstat(path); absent == nil && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, made := range f.made {
		rest, below := strings.CutPrefix(made.path, strings.TrimSuffix(path, "/")+"/")
		name, _, _ := strings.Cut(rest, "/")
		if below && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name }) {
			entries = append(entries, madeEntry(name))
		}
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		_, absent := f.Lstat(filepath.Join(path, entry.Name()))
		return errors.Is(absent, fs.ErrNotExist)
	}), err
}

// madeEntry is a folder that is yet to be made.
type madeEntry string

func (e madeEntry) Name() string             { return string(e) }
func (madeEntry) IsDir() bool                { return true }
func (madeEntry) Type() fs.FileMode          { return fs.ModeDir }
func (madeEntry) Info() (fs.FileInfo, error) { return nil, fs.ErrNotExist }
