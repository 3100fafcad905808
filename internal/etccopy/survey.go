package etccopy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// visibleAnyway are the folders into which a link is kept as a link.
var visibleAnyway = []string{"/usr/", "/nix/store/", "/gnu/store/"}

// item is a file to copy from source, or a link to make.
type item struct{ name, source, link string }

type findings struct {
	items   []item
	watched []string // a change to any item changes the stat of one of these
}

func survey(from string, entries []string) findings {
	found := findings{watched: []string{from}}
	for _, entry := range entries {
		for dir := filepath.Dir(entry); dir != "."; dir = filepath.Dir(dir) {
			found.watch(filepath.Join(from, dir))
		}
		names, _ := fs.Glob(os.DirFS(from), entry)
		for _, name := range names {
			found.addEntry(name, filepath.Join(from, name))
		}
	}
	return found
}

func (f *findings) watch(path string) {
	if !slices.Contains(f.watched, path) {
		f.watched = append(f.watched, path)
	}
}

// addEntry follows an entry that is a link, as resolv.conf often is into /run.
func (f *findings) addEntry(name, path string) {
	target, err := filepath.EvalSymlinks(path)
	switch {
	case strings.HasPrefix(target, "/proc/"): // mtab, which must stay relative to its reader
		f.items = append(f.items, item{name: name, link: "/proc/self/" + filepath.Base(target)})
		return
	case target != path:
		f.watch(path)
	}
	if err != nil {
		return
	}
	if slices.ContainsFunc(visibleAnyway, func(dir string) bool { return strings.HasPrefix(target, dir) }) {
		f.items = append(f.items, item{name: name, link: target})
		return
	}
	_ = filepath.WalkDir(target, func(source string, entry fs.DirEntry, _ error) error {
		return f.add(filepath.Join(name, source[len(target):]), source, entry)
	})
}

func (f *findings) add(name, source string, entry fs.DirEntry) error {
	if link, err := os.Readlink(source); err == nil {
		f.items = append(f.items, item{name: name, link: link})
		return nil
	}
	f.watch(source)
	info, err := os.Lstat(source)
	switch public := err == nil && info.Mode()&0o004 != 0; {
	case !public && entry != nil && entry.IsDir():
		return fs.SkipDir
	case public && info.Mode().IsRegular():
		f.items = append(f.items, item{name: name, source: source})
	}
	return nil
}

// copyTo makes dir appear whole or not at all.
func (f *findings) copyTo(dir string, files []File) error {
	draft := filepath.Join(filepath.Dir(dir), "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	for _, it := range f.items {
		if err := it.copyTo(filepath.Join(draft, it.name)); err != nil {
			return err
		}
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(draft, file.Name), []byte(file.Text), 0o644); err != nil {
			return err
		}
	}
	return os.Rename(draft, dir)
}

func (it item) copyTo(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if it.link != "" {
		return os.Symlink(it.link, path)
	}
	data, err := os.ReadFile(it.source)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
