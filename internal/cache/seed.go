package cache

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/untrusted"
)

// maxLockfile is how much of a lock file is read; the largest in use are a tenth of it.
const maxLockfile = 64 << 20

// seed copies into dir what the host has of the packages that the lock files
// name, so that they work offline without an overlay.
//
// Jobs write both the lock files and dir. So a name can pick any file of the
// host's cache, all of which an overlay would show, but none outside it, and no
// write leaves dir.
func (c Cache) seed(dir, partial string) error {
	if len(c.Lockfiles) == 0 {
		return nil
	}
	from, err := os.OpenRoot(c.Host)
	if err != nil {
		return nil // the host has nothing to give
	}
	defer from.Close()
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, lockfile := range c.Lockfiles {
		content, _ := untrusted.Head(untrusted.NoFollow, lockfile, maxLockfile)
		for _, name := range lockedFiles(c.Name, string(content), from.FS()) {
			if !filepath.IsLocal(name) || host.Exists(dir+"/"+name) || !host.Exists(c.Host+"/"+name) {
				continue
			}
			// Whatever else fails to copy, the tool will download.
			if err := copyEntry(from, to, name, partial); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
				return err
			}
		}
	}
	return nil
}

// copyEntry copies a file or a folder, which appears whole or not at all.
func copyEntry(from, to *os.Root, name, partial string) error {
	if err := errors.Join(to.RemoveAll(partial), to.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
		return err
	}
	err := fs.WalkDir(from.FS(), name, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return to.Mkdir(partial+path[len(name):], 0o755)
		case entry.Type().IsRegular():
			return copyFile(from, path, to, partial+path[len(name):])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return to.Rename(partial, name)
}

func copyFile(from *os.Root, source string, to *os.Root, dest string) error {
	in, err := from.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := to.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in) // a reflink, where the file system has them
	return errors.Join(err, out.Close())
}
