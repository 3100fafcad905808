package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sylph-sbx/internal/text"
)

// copying is a COPY instruction.
type copying struct {
	Sources  []string // patterns in the context
	Dest     string
	IsFolder bool  // by the spelling of Dest
	Mode     int64 // 0 keeps the sources'
}

func (r *recipe) copy(i instruction) error {
	words, err := r.expandAll(slices.Concat(i.words, i.Flags))
	if err != nil {
		return err
	}
	dest := words[len(i.words)-1]
	c := &copying{Sources: words[:len(i.words)-1], Dest: r.absolute(dest)}
	c.IsFolder = strings.HasSuffix(dest, "/") || path.Base(dest) == "."
	for _, flag := range words[len(i.words):] {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case "--chmod":
			if c.Mode, err = strconv.ParseInt(value, 8, 13); err != nil || c.Mode < 0 {
				return fmt.Errorf("%q is not supported; give the mode in octal, as in --chmod=755", flag)
			}
		case "--chown":
			r.notes = append(r.notes, i.place+": --chown has no effect: every file of an image is yours")
		}
	}
	r.steps = append(r.steps, step{Dir: r.dir, Copy: c, from: i})
	return nil
}

// A visitor takes an entry, and the content of a regular file.
type visitor func(header *tar.Header, content io.Reader) error

// A folder is one to copy from. No link in it leads a copy out of it.
type folder struct {
	root    *os.Root
	ignored []filter
	hidden  func(file string) bool
}

// openFolder opens dir, leaving out what the filters match and the files that are hidden.
func openFolder(dir string, ignored []filter, hidden func(file string) bool) (*folder, error) {
	root, err := os.OpenRoot(dir)
	return &folder{root, ignored, hidden}, err
}

func (f *folder) leavesOut(name string) bool {
	return slices.ContainsFunc(f.ignored, func(list filter) bool { return list.matches(name) })
}

func (f *folder) leavesAllOut(name string) bool {
	return slices.ContainsFunc(f.ignored, func(list filter) bool { return list.matches(name) && !list.makesExceptionIn(name) })
}

// sources returns the names that a COPY's patterns stand for.
func (f *folder) sources(c *copying) (names []string, _ error) {
	for _, pattern := range c.Sources {
		if clean := path.Clean(pattern); clean == ".." || strings.HasPrefix(clean, "../") {
			return nil, fmt.Errorf("%q is outside the build's folder", pattern)
		}
		matches, err := fs.Glob(f.root.FS(), path.Join(".", pattern))
		if err != nil {
			return nil, fmt.Errorf("%q: %w", pattern, err)
		}
		matches = slices.DeleteFunc(matches, f.leavesAllOut)
		if len(matches) == 0 && !strings.ContainsAny(pattern, "*?[") {
			if _, err := f.root.Stat(path.Join(".", pattern)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("%q: %w", pattern, errors.Unwrap(err))
			}
			return nil, fmt.Errorf("%q is not in %s, or .dockerignore leaves it out", pattern, text.Path(f.root.Name()))
		}
		names = append(names, matches...)
	}
	return names, nil
}

// copy visits what a COPY writes, each entry under its name in the image.
func (f *folder) copy(ctx context.Context, c *copying, destIsFolder bool, visit visitor) error {
	names, err := f.sources(c)
	if err != nil {
		return err
	}
	for _, name := range names {
		info, err := f.root.Stat(name)
		if err != nil {
			return err
		}
		dest := c.Dest
		if !info.IsDir() && (c.IsFolder || destIsFolder || len(names) > 1) {
			dest = path.Join(dest, path.Base(name))
		}
		if info.IsDir() { // even an empty one makes dest
			if err := visit(&tar.Header{Name: dest, Typeflag: tar.TypeDir, Mode: 0o755}, strings.NewReader("")); err != nil {
				return err
			}
		}
		err = f.walk(ctx, name, dest, func(header *tar.Header, content io.Reader) error {
			if c.Mode != 0 {
				header.Mode = c.Mode
			}
			return visit(header, content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// walk visits the file at source as dest, or what is in the folder at source as
// being in dest.
func (f *folder) walk(ctx context.Context, source, dest string, visit visitor) error {
	firstNames := map[uint64]string{} // of the files with several, by inode
	return fs.WalkDir(f.root.FS(), source, func(name string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, context.Cause(ctx)); err != nil || name == source && entry.IsDir() {
			return err
		}
		if hidden := f.hidden(filepath.Join(f.root.Name(), name)); hidden || f.leavesOut(name) {
			if entry.IsDir() && (hidden || f.leavesAllOut(name)) {
				return fs.SkipDir
			}
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		target, _ := f.root.Readlink(name)
		header, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(source, name)
		if header.Name = path.Join(dest, below); !info.Mode().IsRegular() {
			return visit(header, strings.NewReader(""))
		}
		if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 {
			if first, seen := firstNames[stat.Ino]; seen {
				header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
			} else {
				firstNames[stat.Ino] = header.Name
			}
		}
		content, err := f.root.Open(name)
		if err != nil {
			return err
		}
		defer content.Close()
		return visit(header, content)
	})
}
