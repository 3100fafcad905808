package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// maxListed is the size of a folder itself, with some thousand entries. A larger one is not listed.
const maxListed = 128 << 10

func (d *detector) exists(path string) bool { return path != "" && d.Host.Exists(path) }

func (d *detector) resolve(path string) (string, error) { return d.Host.Resolve(path, d.Untrusted...) }

func (d *detector) isFile(path string) bool {
	info, err := d.Host.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (d *detector) isProgram(path string) bool {
	info, err := d.Host.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (d *detector) isCompiled(path string) bool {
	const magic = "\x7fELF"
	start, _ := untrusted.Head(untrusted.NoFollow, path, int64(len(magic)))
	return string(start) == magic
}

// isMine keeps out what another user left in a shared folder such as /tmp.
func (d *detector) isMine(path string) bool {
	info, err := d.Host.Stat(path)
	if err != nil {
		return false
	}
	stat, isReal := info.Sys().(*syscall.Stat_t)
	return !isReal || int(stat.Uid) == d.Host.UID || stat.Uid == 0 && info.Mode()&0o004 != 0
}

// list returns a folder's entries, unless there are too many to list at each start.
func (d *detector) list(dir string) (entries []os.DirEntry, whole bool) {
	if info, err := d.Host.Stat(dir); err != nil || !info.IsDir() || info.Size() > maxListed {
		return nil, err != nil
	}
	entries, _ = d.Host.ReadDir(dir)
	return entries, true
}

func (d *detector) names(dir string) (names []string) {
	entries, _ := d.list(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// read is for a file that no job can write.
func (d *detector) read(path string) ([]byte, error) {
	if info, err := d.Host.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsFile {
		return nil, errors.Join(err, os.ErrInvalid)
	}
	content, err := d.Host.ReadFile(path)
	return text.Normalize(content), err
}

// head returns the start of a file that a job may have written, or nothing.
func (d *detector) head(path string) string {
	const enough = 64 << 10
	content, _ := untrusted.Head(untrusted.NoFollow, path, enough)
	return string(content)
}

// trusted reports whether path is absolute, leaves the home hidden, and is out
// of every job's reach.
func (d *detector) trusted(path string) bool {
	resolved, err := d.resolve(path)
	if err != nil || !filepath.IsAbs(path) || overlay.Within(filepath.Clean(path), d.Home) {
		return false
	}
	if d.realHome == "" {
		d.realHome, _ = d.Host.Resolve(d.Home)
	}
	return !overlay.Within(resolved, d.realHome) &&
		!slices.ContainsFunc(d.Untrusted, func(dir string) bool { return overlay.Within(dir, resolved) })
}

// inRoot returns the folder that Root has at path, if it has one and no link,
// which the host would read in its own way, leads there.
func (d *detector) inRoot(path string) string {
	path = filepath.Join(d.Root, path)
	if resolved, _ := d.Host.Resolve(path); resolved != path || !d.exists(path) || !strings.HasPrefix(path, d.Root) {
		return ""
	}
	return path
}
