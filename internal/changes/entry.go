package changes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// name is a path below the project. It is stored quoted, since it need not be UTF-8.
type name string

func (n name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (n *name) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = name(plain)
	return err
}

func (n name) in(dir string) string { return filepath.Join(dir, string(n)) }

func (n name) child(base string) name { return name(filepath.Join(string(n), base)) }

func (n name) base() name { return name(filepath.Base(string(n))) }

func (n name) parent() name { return name(filepath.Dir(string(n))) }

// ancestors yields the folders above n, upwards, without the project itself.
func (n name) ancestors() iter.Seq[name] {
	return func(yield func(name) bool) {
		for dir := n.parent(); dir != "." && yield(dir); dir = dir.parent() {
			continue
		}
	}
}

func (n name) inGit() bool { return strings.Contains("/"+string(n)+"/", "/.git/") }

func (n name) isIndex() bool { return n.inGit() && n.base() == "index" }

// mode is a file's type and permissions as stat gives them, or 0 for no file.
type mode uint32

func (m mode) kind() mode   { return m & syscall.S_IFMT }
func (m mode) perm() uint32 { return uint32(m &^ syscall.S_IFMT) }
func (m mode) isDir() bool  { return m.kind() == syscall.S_IFDIR }
func (m mode) isLink() bool { return m.kind() == syscall.S_IFLNK }
func (m mode) isFile() bool { return m.kind() == syscall.S_IFREG }

// carried is m as far as a layer carries it: no pipes, sockets or devices, and no
// set-id programs.
func (m mode) carried() mode {
	switch {
	case m.isFile():
		return m &^ (syscall.S_ISUID | syscall.S_ISGID)
	case m.isDir() || m.isLink():
		return m
	}
	return 0
}

// state tells one version of a file from another without its content.
type state struct {
	Mode  mode   `json:"mode"`
	Inode uint64 `json:"inode"`
	Size  int64  `json:"size"`
	Mtime int64  `json:"mtime"`
	Ctime int64  `json:"ctime"`
}

func lstat(path string) state {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return state{}
	}
	return state{mode(stat.Mode), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// entry is a path that a job changed, or a folder above one.
type entry struct {
	Path name  `json:"path"`
	Mode mode  `json:"mode"`          // as the job left it; 0 if it deleted the file
	Host state `json:"host,omitzero"` // the host's file that the job started from
	// Raced says that the host changed its file while the job ran.
	Raced bool `json:"raced,omitempty"`
	// Staged is the digest of the host's file, if that is a git index. `git status`
	// rewrites one, and that alone is no change.
	Staged string `json:"staged,omitempty"`
	// Touched says that only the file's time differs, which matters only to a build.
	Touched bool `json:"touched,omitempty"`
}

// isPassage reports whether the entry is a folder that is listed only for its contents.
func (e entry) isPassage() bool { return e.Mode.isDir() && e.Mode == e.Host.Mode }

func (e entry) isChange() bool { return !e.Touched && !e.isPassage() }

// isUndone reports whether a job made the file and a later one removed it.
func (e entry) isUndone() bool { return e.Mode == 0 && e.Host.Mode == 0 }

// hostTree reads the project without following any symlink in it.
type hostTree struct {
	root  string
	isDir map[name]bool
}

func newHostTree(root string) hostTree { return hostTree{root, map[name]bool{".": true}} }

func (h hostTree) lstat(path name) state {
	if !h.hasDir(path.parent()) {
		return state{}
	}
	return lstat(path.in(h.root))
}

func (h hostTree) hasDir(path name) bool {
	is, known := h.isDir[path]
	if !known {
		is = h.lstat(path).Mode.isDir()
		h.isDir[path] = is
	}
	return is
}

// has reports whether the host's path already is what the layer in upper holds.
func (h hostTree) has(e entry, upper string) bool {
	if !h.hasDir(e.Path.parent()) {
		return e.Mode == 0
	}
	return e.isAt(e.Path.in(h.root), upper)
}

// isAt reports whether the file at path is what the layer in upper holds.
func (e entry) isAt(path, upper string) bool {
	now, ours := lstat(path), e.Path.in(upper)
	switch {
	case e.Mode == 0 || now.Mode.carried() != e.Mode:
		return now.Mode == e.Mode
	case e.Mode.isLink():
		a, _ := os.Readlink(ours)
		b, _ := os.Readlink(path)
		return a == b
	case e.Mode.isFile():
		return now.Size == lstat(ours).Size && sameContent(ours, path)
	}
	return true
}

func openFile(path string) (*os.File, error) { return untrusted.Open(untrusted.NoFollow, path) }

func sameContent(a, b string) bool {
	first, err := openFile(a)
	if err != nil {
		return false
	}
	defer first.Close()
	second, err := openFile(b)
	if err != nil {
		return false
	}
	defer second.Close()
	var x, y [32 << 10]byte
	for {
		n, ended := io.ReadFull(first, x[:])
		m, _ := io.ReadFull(second, y[:])
		if !bytes.Equal(x[:n], y[:m]) {
			return false
		}
		if ended != nil {
			return errors.Is(ended, io.EOF) || errors.Is(ended, io.ErrUnexpectedEOF)
		}
	}
}

// walk calls visit for all that is below dir in root, folders before their
// contents. visit says whether to enter a folder.
func walk(root string, dir name, visit func(name, state) (enter bool, err error)) error {
	entries, err := os.ReadDir(dir.in(root))
	if err != nil {
		return err
	}
	for _, child := range entries {
		path := dir.child(child.Name())
		if len(path.in(root)) >= syscall.PathMax { // it would pass for absent
			return fmt.Errorf("a path below %s is over the limit of %d bytes", text.Line(text.Path(string(dir)), 40), syscall.PathMax)
		}
		found := lstat(path.in(root))
		enter, err := visit(path, found)
		if err == nil && enter && found.Mode.isDir() {
			err = walk(root, path, visit)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func canList(dir string) bool { return syscall.Access(dir, 0o5) == nil }
