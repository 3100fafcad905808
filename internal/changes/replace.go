package changes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/untrusted"
)

// errHostChanged says that the host has changed a file, which therefore stays.
var errHostChanged = errors.New("the host has changed it")

// A place is where one entry goes in the project. No file of the host is
// replaced or deleted there: it is moved aside in one step, and judged only then,
// when no later save can reach it.
type place struct {
	entry
	run    *Run
	folder *os.File

	// These paths lead through the folder's descriptor. The last two are the same
	// for each apply of a run, which so finds what one that was killed has left.
	target  string
	partial string // the job's file while it is copied
	aside   string // the job's whole file, then the host's
}

func (r *Run) openPlace(project string, e entry) (*place, error) {
	folder, err := untrusted.NoLinks(e.Path.parent().in(project), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	dir := fmt.Sprint("/proc/self/fd/", folder.Fd())
	return &place{
		entry: e, run: r, folder: folder, target: e.Path.base().in(dir),
		partial: r.spareName("").in(dir), aside: r.spareName(e.Path).in(dir),
	}, nil
}

func (r *Run) spareName(path name) name {
	sum := sha256.Sum256([]byte(r.upper() + "\x00" + string(path)))
	return name(fmt.Sprintf(".sylph-sbx-%x", sum[:6]))
}

// replace puts the file at partial in the target's place.
func (p *place) replace(expected state) error {
	if expected.Mode == 0 {
		return renameToNew(p.partial, p.target)
	}
	if lstat(p.target) != expected {
		return errHostChanged
	}
	if expected.Mode.isFile() && p.Mode.isFile() {
		p.inherit()
	}
	if err := os.Rename(p.partial, p.aside); err != nil {
		return err
	}
	if err := p.exchange(); err != nil {
		return cmp.Or(p.judgeAside(expected), conflictIfGone(err))
	}
	return p.judgeAside(expected)
}

// inherit gives the job's file what an edit in place would have kept of the host's: its
// group, its ACL and its other attributes, as far as this user may set them.
func (p *place) inherit() {
	var host unix.Stat_t
	if unix.Lstat(p.target, &host) == nil {
		_ = os.Lchown(p.partial, -1, int(host.Gid))
	}
	size, _ := unix.Llistxattr(p.target, nil)
	if size <= 0 {
		return
	}
	const largest = 64 << 10 // of a list or a value
	list, value := make([]byte, largest), make([]byte, largest)
	size, _ = unix.Llistxattr(p.target, list)
	for attribute := range strings.SplitSeq(string(list[:max(size, 0)]), "\x00") {
		// A program's capabilities do not outlast a write either.
		if size, err := unix.Lgetxattr(p.target, attribute, value); err == nil && attribute != "security.capability" {
			_ = unix.Lsetxattr(p.partial, attribute, value[:size], 0)
		}
	}
	_ = unix.Chmod(p.partial, p.Mode.perm()) // an ACL brings its own mode
}

// delete takes away the host's file, or its folder if that is empty.
func (p *place) delete(expected state) error {
	switch now := lstat(p.target); {
	case now.Mode == 0:
		return nil
	case expected.Mode.isDir():
		err := unix.Rmdir(p.target)
		if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.ENOTDIR) {
			return errHostChanged
		}
		return err
	case now != expected:
		return errHostChanged
	}
	if err := os.Rename(p.target, p.aside); err != nil {
		return conflictIfGone(err)
	}
	return p.judgeAside(expected)
}

// judgeAside removes what lies aside if nothing is lost with it, and else puts it back.
func (p *place) judgeAside(expected state) error {
	// A program that has it open would go on writing to a file with no name.
	inUse := isOpenForWriting(p.aside)
	found := lstat(p.aside)
	found.Ctime = expected.Ctime // the move has changed it
	switch {
	case found.Mode == 0:
		return nil
	case !inUse && (found == expected || p.isJobs(p.aside)):
		return os.Remove(p.aside)
	case renameToNew(p.aside, p.target) == nil:
	case p.isJobs(p.target) && p.exchange() == nil && !isOpenForWriting(p.aside) && p.isJobs(p.aside):
		return cmp.Or(os.Remove(p.aside), errHostChanged)
	default: // the host has written to both
		return cmp.Or(renameToNew(p.aside, freeName(p.target+".conflict")), errHostChanged)
	}
	return errHostChanged
}

func (p *place) isJobs(path string) bool { return p.Mode != 0 && p.isAt(path, p.run.upper()) }

// exchange swaps the target and what lies aside.
func (p *place) exchange() error {
	err := unix.Renameat2(unix.AT_FDCWD, p.aside, unix.AT_FDCWD, p.target, unix.RENAME_EXCHANGE)
	if !errors.Is(err, unix.EINVAL) {
		return err
	}
	// NFS cannot.
	for _, move := range [][2]string{{p.aside, p.partial}, {p.target, p.aside}, {p.partial, p.target}} {
		if err := os.Rename(move[0], move[1]); err != nil {
			return err
		}
	}
	return nil
}

// renameToNew replaces nothing.
func renameToNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS cannot
		if err = unix.Link(from, to); err == nil {
			err = unix.Unlink(from)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return errHostChanged
	}
	return err
}

func freeName(path string) string {
	for lstat(path).Mode != 0 {
		path += "~"
	}
	return path
}

func conflictIfGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return errHostChanged
	}
	return err
}

// isOpenForWriting asks for a lease, which the kernel refuses for such a file. It
// cannot tell for the files of other users.
func isOpenForWriting(path string) bool {
	if !lstat(path).Mode.isFile() {
		return false
	}
	file, err := openFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN) && !isNetworked(file)
}

// isNetworked names the file systems that refuse a lease whenever their server has given none.
func isNetworked(file *os.File) bool {
	var system unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &system)
	kind := uint32(system.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}
