package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The largest images in use, with CUDA and a few frameworks, are under half of these.
const (
	maxBytes   = 64 << 30
	maxEntries = 2_000_000
)

const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// A tree is a root file system that is being written.
//
// Whoever made the entries is the attacker. The kernel resolves each parent
// folder as if the tree were the root, and no call follows an entry's own name,
// so nothing outside is read or written. No job may run on the tree meanwhile.
// A file is replaced and never changed, since other images may share it.
type tree struct {
	root    string // without symlinks
	bytes   int64
	entries int
	buffer  []byte

	seed    maphash.Seed
	fresh   map[uint64]bool // what this layer wrote, by a hash of its path: its whiteouts spare that
	removed []string        // what this layer removed, relative to root
}

func newTree(root string) *tree {
	return &tree{root: root, buffer: make([]byte, 128<<10), seed: maphash.MakeSeed(), fresh: map[uint64]bool{}}
}

// resolve returns the host path of what a job would find at name.
func (t *tree) resolve(name string) (string, error) { return resolveIn(t.root, name) }

func resolveIn(dir, name string) (string, error) {
	root, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(root, name, &how)
	for errors.Is(err, unix.EAGAIN) { // something on this machine was renamed or mounted meanwhile
		fd, err = unix.Openat2(root, name, &how)
	}
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
}

// folder is resolve for a folder, which it makes if need be.
func (t *tree) folder(name string) (string, error) {
	dir, err := t.resolve(name + "/")
	if !errors.Is(err, fs.ErrNotExist) || name == "/" {
		return dir, err
	}
	parent, err := t.folder(path.Dir(name))
	if err != nil {
		return "", err
	}
	if err := t.count(0); err != nil {
		return "", err
	}
	dir = filepath.Join(parent, path.Base(name))
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%q is a link to nothing in the image", name)
	} else if err != nil {
		return "", err
	}
	t.markFresh(dir)
	return dir, os.Chmod(dir, 0o755) // whatever the umask
}

// locate returns the host path for name itself, even if that is a link.
func (t *tree) locate(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", errors.New("its path has .. in it")
	}
	name = path.Clean("/" + name)
	dir, err := t.folder(path.Dir(name))
	return filepath.Join(dir, path.Base(name)), err
}

// addLayer unpacks a tar stream on top of what is there.
func (t *tree) addLayer(stream io.Reader) error {
	t.forget()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if strings.HasPrefix(path.Base(header.Name), whiteoutPrefix) {
			err = t.whiteOut(header)
		} else {
			err = t.put(header, archive)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", text.Line(header.Name, 200), err)
		}
	}
}

func (t *tree) count(size int64) error {
	if size > maxBytes-t.bytes {
		return fmt.Errorf("the image unpacks to over %s, which is the limit", text.Bytes(maxBytes))
	}
	if t.bytes, t.entries = t.bytes+size, t.entries+1; t.entries > maxEntries {
		return fmt.Errorf("the image has over %d files, which is the limit", maxEntries)
	}
	return nil
}

// put writes one entry. Owners and extended attributes are dropped, and devices
// and pipes are left out.
func (t *tree) put(header *tar.Header, content io.Reader) error {
	if err := t.count(header.Size); err != nil || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	file, err := t.locate(header.Name)
	if err != nil || file == t.root {
		return err
	}
	t.markFresh(file)
	mode := usable(header.FileInfo().Mode())
	if old, err := os.Lstat(file); err == nil && old.IsDir() && mode.IsDir() {
		return os.Chmod(file, mode)
	} else if err == nil {
		if err := t.remove(file); err != nil {
			return err
		}
	}
	switch {
	case header.Typeflag == tar.TypeLink:
		return t.link(header.Linkname, file)
	case header.Typeflag == tar.TypeSymlink:
		return os.Symlink(header.Linkname, file)
	case mode.IsDir():
		return errors.Join(os.Mkdir(file, 0o700), os.Chmod(file, mode))
	case mode.IsRegular():
		if err := t.write(file, mode, content); err != nil {
			return err
		}
		return os.Chtimes(file, header.ModTime, header.ModTime) // Python and make go by it
	}
	return nil
}

// usable returns the mode that lets the owner do what root could, with no setuid or setgid.
func usable(mode fs.FileMode) fs.FileMode {
	if mode &^= fs.ModeSetuid | fs.ModeSetgid; mode.IsDir() {
		return mode | 0o700
	}
	return mode | 0o600
}

func (t *tree) link(target, file string) error {
	source, err := t.locate(target)
	if err == nil {
		err = errors.Unwrap(os.Link(source, file))
	}
	if err != nil {
		return fmt.Errorf("a hard link to %q: %w", text.Line(target, 200), err)
	}
	return nil
}

func (t *tree) write(file string, mode fs.FileMode, content io.Reader) error {
	out, err := openPlain(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, content, t.buffer)
	return errors.Join(err, out.Chmod(mode), out.Close())
}

// forget starts a layer.
func (t *tree) forget() { t.fresh, t.removed = map[uint64]bool{}, nil }

func (t *tree) markFresh(file string) {
	for ; file != t.root && !t.isFresh(file); file = filepath.Dir(file) {
		t.fresh[maphash.String(t.seed, file)] = true
	}
}

func (t *tree) remove(file string) error {
	if _, err := os.Lstat(file); err == nil {
		t.removed = append(t.removed, file[len(t.root)+1:])
	}
	return store.RemoveTree(file)
}

func (t *tree) isFresh(file string) bool { return t.fresh[maphash.String(t.seed, file)] }

func (t *tree) whiteOut(header *tar.Header) error {
	if err := t.count(header.Size); err != nil {
		return err
	}
	marker, err := t.locate(header.Name)
	if err != nil {
		return err
	}
	dir, name := filepath.Dir(marker), strings.TrimPrefix(filepath.Base(marker), whiteoutPrefix)
	switch {
	case filepath.Base(marker) == opaqueWhiteout:
		return t.removeOlderIn(dir)
	case name == "" || name == "." || name == "..":
		return errors.New("it is a whiteout that names no file")
	}
	return t.removeOlder(filepath.Join(dir, name))
}

// removeOlder removes what earlier layers put at file.
func (t *tree) removeOlder(file string) error {
	if !t.isFresh(file) {
		return t.remove(file)
	}
	if info, err := os.Lstat(file); err == nil && info.IsDir() {
		return t.removeOlderIn(file)
	}
	return nil
}

func (t *tree) removeOlderIn(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, t.removeOlder(filepath.Join(dir, entry.Name())))
	}
	return err
}
