package image

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
)

// A layer's folder has what one step or one tar stream changed: the files that
// it wrote, and a list of the paths that it removed, each ended by a NUL.
const (
	layerFiles   = "/files"
	layerRemoved = "/removed"
)

// sharing is how a file gets from one tree to another.
type sharing int

const (
	linked sharing = iota // as another name, which takes no room
	copied                // for a tree that a job will write
	copiedIfAbsent
)

// keep stores what has changed in the tree since forget.
func (t *tree) keep(ctx context.Context, lease *store.Lease, key string, how sharing) (*store.ImageLayer, error) {
	return lease.NewLayer(key, func(dir string) error {
		if err := os.Mkdir(dir+layerFiles, 0o755); err != nil {
			return err
		}
		if len(t.removed) > 0 {
			if err := os.WriteFile(dir+layerRemoved, []byte(strings.Join(t.removed, "\x00")+"\x00"), 0o600); err != nil {
				return err
			}
		}
		return merge(ctx, t.root, dir+layerFiles, how, t.isFresh)
	})
}

// apply repeats a layer's changes, on the files that it was made on.
func (t *tree) apply(ctx context.Context, dir string, how sharing) error {
	removed, err := os.ReadFile(dir + layerRemoved)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	root, err := os.OpenRoot(t.root)
	if err != nil {
		return err
	}
	defer root.Close()
	for name := range strings.FieldsFuncSeq(string(removed), func(r rune) bool { return r == 0 }) {
		// A name that the layer itself had put below a file or a link is not there.
		if file, _ := t.resolve(filepath.Dir(name) + "/"); file == filepath.Join(t.root, filepath.Dir(name)) {
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
	}
	return merge(ctx, dir+layerFiles, t.root, how, nil)
}

// merge puts what is in one folder into another, or only the wanted paths. It
// follows no link in either, and no job may write either meanwhile.
func merge(ctx context.Context, from, to string, how sharing, wanted func(file string) bool) error {
	m := &merger{how: how, wanted: wanted, firstNames: map[uint64]string{}}
	m.group, ctx = errgroup.WithContext(ctx)
	m.group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	m.group.Go(func() error { return m.folder(ctx, from, to, false) })
	err := m.group.Wait()
	for i := 0; err == nil && i < len(m.links); i++ {
		err = os.Link(m.links[i][0], m.links[i][1])
	}
	for i := 0; err == nil && i < len(m.folders); i++ {
		err = os.Chtimes(m.folders[i].path, time.Time{}, m.folders[i].modified) // font and module caches go by it
	}
	return err
}

type merger struct {
	how    sharing
	wanted func(string) bool
	group  *errgroup.Group

	mu         sync.Mutex
	firstNames map[uint64]string // of the copies, by the inode of the original
	links      [][2]string       // to make once all copies are there
	folders    []datedFolder
}

type datedFolder struct {
	path     string
	modified time.Time
}

func (m *merger) folder(ctx context.Context, from, to string, isNew bool) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, dest := from+"/"+entry.Name(), to+"/"+entry.Name()
		if m.wanted != nil && !m.wanted(source) {
			continue
		}
		isThere := false
		if !isNew {
			if old, err := os.Lstat(dest); err == nil && old.IsDir() && entry.IsDir() {
				isThere = true
			} else if err == nil && m.how == copiedIfAbsent && old.Mode().Type() == entry.Type() {
				continue
			} else if err := store.RemoveTree(dest); err != nil {
				return err
			}
		}
		switch err = context.Cause(ctx); {
		case err != nil:
		case entry.IsDir():
			err = m.subfolder(ctx, source, dest, !isThere)
		case m.how != linked || os.Link(source, dest) != nil: // a file can have only so many names
			err = m.copy(source, dest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) subfolder(ctx context.Context, from, to string, isNew bool) error {
	info, err := os.Lstat(from)
	if err == nil && isNew {
		err = os.Mkdir(to, 0o700)
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.folders = append(m.folders, datedFolder{to, info.ModTime()})
	m.mu.Unlock()
	fill := func() error { return errors.Join(os.Chmod(to, info.Mode()), m.folder(ctx, from, to, isNew)) }
	if m.group.TryGo(fill) {
		return nil
	}
	return fill()
}

func (m *merger) copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 && m.how != linked && m.linkLater(stat.Ino, to) {
		return nil
	}
	in, err := openPlain(from, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := openPlain(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if stat.Blocks*512 < stat.Size {
		err = copySparse(out, in, stat.Size)
	} else {
		_, err = io.CopyN(out, in, stat.Size) // a reflink, where the file system has them
	}
	return errors.Join(err, out.Chmod(info.Mode()), out.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// openPlain opens a regular file without the five calls in which os tries to poll it.
func openPlain(file string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(file, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), file), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: file, Err: err}
		}
	}
}

// linkLater reports whether the file has a copy already.
func (m *merger) linkLater(inode uint64, to string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, seen := m.firstNames[inode]
	if seen {
		m.links = append(m.links, [2]string{first, to})
	} else {
		m.firstNames[inode] = to
	}
	return seen
}

// copySparse keeps the holes: useradd with a large id leaves a lastlog of many gigabytes.
func copySparse(out, in *os.File, size int64) error {
	for end := int64(0); ; {
		start, err := in.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return out.Truncate(size)
		}
		if err == nil {
			end, err = in.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.Copy(io.NewOffsetWriter(out, start), io.NewSectionReader(in, start, end-start))
		}
		if err != nil {
			return err
		}
	}
}

// A survey has the inode and the change time of each entry of a tree, by its
// path. No program without a capability can set a change time.
type survey map[string]uint64

func (t *tree) stamp(info fs.FileInfo) uint64 {
	stat := info.Sys().(*syscall.Stat_t)
	return maphash.Comparable(t.seed, [...]int64{int64(stat.Ino), stat.Ctim.Nano(), stat.Size, int64(stat.Mode)})
}

// survey returns once the file system's clock has moved on, so that any later change shows.
func (t *tree) survey() (survey, error) {
	found := survey{}
	err := filepath.Walk(t.root, func(file string, info fs.FileInfo, err error) error {
		if err == nil && file != t.root {
			found[file[len(t.root)+1:]] = t.stamp(info)
		}
		return err
	})
	for first := int64(0); err == nil; time.Sleep(time.Millisecond) {
		var stat unix.Stat_t
		if err = errors.Join(os.Chtimes(t.root, time.Time{}, time.Now()), unix.Stat(t.root, &stat)); first == 0 {
			first = stat.Ctim.Nano()
		} else if stat.Ctim.Nano() != first {
			break
		}
	}
	return found, err
}

// compare notes what a job has changed since a survey, which it uses up, and
// gives that the modes that put would have.
func (t *tree) compare(before survey) error {
	err := filepath.WalkDir(t.root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case file == t.root:
			return os.Chmod(file, 0o755)
		case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			return os.Remove(file)
		}
		name := file[len(t.root)+1:]
		stamp, was := before[name]
		if delete(before, name); was && stamp == t.stamp(info) {
			return nil
		}
		if t.markFresh(file); entry.Type() != fs.ModeSymlink && usable(info.Mode()) != info.Mode() {
			err = os.Chmod(file, usable(info.Mode()))
		}
		return errors.Join(err, t.count(0))
	})
	for name := range before {
		if _, withItsFolder := before[filepath.Dir(name)]; !withItsFolder {
			t.removed = append(t.removed, name)
		}
	}
	return err
}
