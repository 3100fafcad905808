package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// A folder is one to copy from. Its links lead where they would if it were the
// root, so none leads a copy out of it.
type folder struct {
	root    *os.Root
	title   string // for messages
	ignored []filter
	hidden  []string // paths of the host that no step may see
	// masked are paths of the host that are copied only by name. Else what stands in for one is, if anything.
	masked   map[string][]byte
	withheld func(name string)
}

// openFolder opens dir, which has no symlinks in its path.
func openFolder(dir, title string) (*folder, error) {
	root, err := os.OpenRoot(dir)
	return &folder{root: root, title: title}, err
}

// real returns the name that a name's links lead to.
func (f *folder) real(name string) (string, error) {
	file, err := resolveIn(f.root.Name(), name)
	if err != nil {
		return "", err
	}
	return filepath.Rel(f.root.Name(), file)
}

func (f *folder) hides(name string) bool {
	file := filepath.Join(f.root.Name(), name)
	return slices.ContainsFunc(f.hidden, func(dir string) bool { return overlay.Within(dir, file) })
}

// leavesOut says why nothing at or below name is copied, if that is so.
func (f *folder) leavesOut(name string, isDir bool) error {
	if f.hides(name) {
		return errors.New("it is a secret, or a path that no job may see")
	}
	for _, list := range f.ignored {
		if list.matches(name) && (!isDir || !list.makesExceptionIn(name)) {
			return fmt.Errorf("%s leaves it out", list.source)
		}
	}
	return nil
}

// A source is a file or a folder that a pattern stands for.
type source struct {
	name, real string
	info       fs.FileInfo
	filters    []filter // for the names below it
	inFolder   bool     // a file that cannot be the destination itself
	byChance   bool     // a pattern that starts with a wildcard matched it
}

// sources returns what a pick's patterns stand for.
func (f *folder) sources(p *pick) (sources []*source, _ error) {
	excluded, err := newFilter("--exclude", p.Exclude)
	if err != nil {
		return nil, err
	}
	for _, pattern := range p.Patterns {
		filters := []filter{excluded}
		if p.Parents {
			top, below, found := strings.Cut(pattern, "/./")
			if !found {
				top, below = ".", pattern
			}
			if !strings.ContainsAny(pattern, "*?[") {
				if _, err := f.find(pattern); err != nil {
					return nil, err
				}
			}
			others, err := newFilter("--parents", []string{"*", "!" + path.Join(".", path.Clean("/"+below))})
			if err != nil {
				return nil, err
			}
			if pattern = top; path.Clean("/"+below) != "/" {
				filters = append(filters, others)
			}
		}
		found, err := f.find(pattern)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if s.filters, s.inFolder = filters, len(found) > 1; s.info.IsDir() || !excluded.matches(path.Base(s.name)) {
				sources = append(sources, s)
			}
		}
	}
	return sources, nil
}

var wildcards = strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "", `\[`, "")

// find passes over what is absent or left out only if the pattern has a wildcard.
func (f *folder) find(pattern string) (found []*source, _ error) {
	isWild := strings.ContainsAny(wildcards.Replace(pattern), "*?[")
	names, err := f.glob(path.Join(".", path.Clean("/"+pattern)))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", pattern, err)
	}
	why := fs.ErrNotExist
	for _, name := range names {
		if s, err := f.source(name, isWild); err == nil {
			s.byChance = strings.ContainsAny(path.Base(pattern)[:1], "*?[")
			found = append(found, s)
		} else if why = err; errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	switch {
	case len(found) > 0 || isWild:
		return found, nil
	case !errors.Is(why, fs.ErrNotExist):
		return nil, fmt.Errorf("%q: %w", pattern, why)
	case strings.HasPrefix(path.Clean(pattern)+"/", "../"):
		return nil, fmt.Errorf("%q is outside %s", pattern, f.title)
	}
	return nil, fmt.Errorf("%q is not in %s", pattern, f.title)
}

func (f *folder) glob(pattern string) ([]string, error) {
	names := []string{"."}
	for part := range strings.SplitSeq(pattern, "/") {
		if _, err := path.Match(part, ""); err != nil {
			return nil, err
		}
		var next []string
		for _, name := range names {
			if !strings.ContainsAny(part, `*?[\`) {
				next = append(next, path.Join(name, part))
				continue
			}
			dir, err := f.real(name + "/")
			if err != nil || f.leavesOut(dir, true) != nil {
				continue
			}
			entries, err := f.list(dir)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if matched, _ := path.Match(part, entry.Name()); matched {
					next = append(next, path.Join(name, entry.Name()))
				}
			}
		}
		if names = next; len(names) > maxEntries {
			return nil, fmt.Errorf("it matches over %d files, which is the limit", maxEntries)
		}
	}
	return names, nil
}

// source follows a link, but keeps one that leads nowhere if a wildcard matched it.
func (f *folder) source(name string, isWild bool) (*source, error) {
	dir, err := f.real(path.Dir(name) + "/")
	if err != nil {
		return nil, err
	}
	s := &source{name: name, real: path.Join(dir, path.Base(name))}
	if s.info, err = f.root.Lstat(s.real); err != nil {
		return nil, errors.Unwrap(err)
	}
	itself := s.real
	if target, err := f.real(name); err == nil {
		s.real = target
	} else if !isWild {
		return nil, fmt.Errorf("it is a link that leads nowhere, or escapes from %s", f.title)
	}
	if s.info, err = f.root.Lstat(s.real); err != nil {
		return nil, errors.Unwrap(err)
	}
	if err := f.leavesOut(itself, s.info.IsDir()); err != nil {
		return nil, err
	}
	return s, f.leavesOut(s.real, s.info.IsDir())
}

func (f *folder) list(dir string) ([]fs.DirEntry, error) {
	opened, err := f.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	entries, err := opened.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// An entry is a source, which has the name ".", or something below one.
type entry struct {
	*tar.Header
	source  *source
	stat    *syscall.Stat_t
	standIn []byte
}

func (f *folder) open(e entry) (*os.File, error) {
	// A running job may have put a pipe in the file's place.
	return f.root.OpenFile(path.Join(e.source.real, e.Name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// walk visits what a pick takes, a folder before its content.
func (f *folder) walk(ctx context.Context, p *pick, visit func(entry) error) error {
	sources, err := f.sources(p)
	for i := 0; err == nil && i < len(sources); i++ {
		w := walker{f, sources[i], visit, map[[2]uint64]string{}}
		err = w.walk(ctx, ".", sources[i].info)
	}
	return err
}

type walker struct {
	*folder
	top        *source
	visit      func(entry) error
	firstNames map[[2]uint64]string // of the files with several, by device and inode
}

func (w walker) walk(ctx context.Context, below string, info fs.FileInfo) error {
	name := path.Join(w.top.real, below)
	if err := context.Cause(ctx); err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || w.hides(name) {
		return err
	}
	taken, entered := true, info.IsDir()
	apply := func(filters []filter, name string) {
		for _, list := range filters {
			if list.matches(name) {
				taken, entered = false, entered && list.makesExceptionIn(name)
			}
		}
	}
	apply(w.ignored, name)
	apply(w.top.filters, below)
	standIn, isMasked := w.masked[filepath.Join(w.root.Name(), name)]
	if !isMasked || below == "." && !w.top.byChance {
		standIn = nil
	} else if standIn == nil {
		if taken {
			w.withheld(name)
		}
		return nil
	}
	if taken || below == "." {
		if err := w.take(name, below, info, standIn); err != nil {
			return err
		}
	}
	if !entered {
		return nil
	}
	entries, err := w.list(name)
	for i := 0; err == nil && i < len(entries); i++ {
		if info, err = entries[i].Info(); err == nil {
			err = w.walk(ctx, path.Join(below, entries[i].Name()), info)
		}
	}
	return err
}

func (w walker) take(name, below string, info fs.FileInfo, standIn []byte) (err error) {
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Name: below, Mode: int64(stat.Mode & 0o7777), ModTime: info.ModTime()}
	inode := [2]uint64{stat.Dev, stat.Ino}
	switch first, seen := w.firstNames[inode]; {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case !info.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = w.root.Readlink(name); err != nil {
			return err
		}
	case standIn != nil:
		header.Typeflag, header.Size = tar.TypeReg, int64(len(standIn))
	case seen:
		header.Typeflag, header.Linkname = tar.TypeLink, first
	default:
		if header.Typeflag, header.Size = tar.TypeReg, info.Size(); stat.Nlink > 1 {
			w.firstNames[inode] = below
		}
	}
	return w.visit(entry{header, w.top, stat, standIn})
}

func (e entry) describe(w io.Writer) {
	fmt.Fprintf(w, "%q %q %c %o %q %d\n", path.Base(e.source.name), e.Name, e.Typeflag, e.Mode, e.Linkname, e.Size)
}

// read passes what a pick takes to take, which may be nil, and returns the sum
// of just that: names, modes and content, but no times.
func (f *folder) read(ctx context.Context, p *pick, take func(entry, io.Reader) error) (string, error) {
	hash, buffer := sha256.New(), make([]byte, 128<<10)
	err := f.walk(ctx, p, func(e entry) error {
		e.describe(hash)
		var content io.Reader = bytes.NewReader(e.standIn)
		if hash.Write(e.standIn); e.Typeflag == tar.TypeReg && e.standIn == nil {
			if e.Size > maxBytes {
				return fmt.Errorf("%s is over %s, which is the limit", path.Join(e.source.name, e.Name), text.Bytes(maxBytes))
			}
			file, err := f.open(e)
			if err != nil {
				return err
			}
			defer file.Close()
			defer context.AfterFunc(ctx, func() { file.Close() })()
			content = io.TeeReader(io.LimitReader(file, e.Size), hash)
		}
		if take != nil {
			if err := take(e, content); err != nil {
				return fmt.Errorf("%q: %w", path.Join(e.source.name, e.Name), err)
			}
		}
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, content, buffer)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// fingerprint changes whenever read's sum does, and opens no file. It is empty
// while a file is so new that another change could get the same time.
func (f *folder) fingerprint(ctx context.Context, p *pick) (string, error) {
	hash, now, settled := sha256.New(), time.Now(), true
	err := f.walk(ctx, p, func(e entry) error {
		if e.describe(hash); e.Typeflag == tar.TypeReg {
			fmt.Fprintln(hash, e.stat.Dev, e.stat.Ino, e.stat.Mtim, e.stat.Ctim)
			tick := 20 * time.Millisecond
			if e.stat.Ctim.Nsec%1e7 == 0 { // the file system keeps coarse times
				tick = 2 * time.Second
			}
			settled = settled && now.Sub(time.Unix(e.stat.Ctim.Unix())) > tick
		}
		return nil
	})
	if !settled {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
