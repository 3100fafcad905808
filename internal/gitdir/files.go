package gitdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// maxFileSize bounds config and pointer files.
const maxFileSize = 4 << 20

// exists is also true where it cannot tell, so that the next read fails.
func exists(dir, name string) bool {
	return !absent(syscall.Access(filepath.Join(dir, name), syscall.F_OK))
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// from makes path absolute. It does not clean it, since a ".." after a symlink
// is for the kernel to resolve.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

var noLinks = unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}

// resolve returns path without symlinks, unless they form a loop.
func resolve(path string) string {
	// Most paths have none, which one call can tell.
	if file, err := unix.Openat2(unix.AT_FDCWD, path, &noLinks); err == nil && unix.Close(file) == nil && filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if resolved, err := overlay.Resolve(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

func readFile(path string) (string, error) {
	data, err := untrusted.Head(os.OpenFile, path, maxFileSize+1)
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is over the limit of %s", text.Path(path), text.Bytes(maxFileSize))
	}
	return string(data), err
}

// readPointer returns the resolved path that a one-line file names after prefix.
func readPointer(file, prefix string) (string, error) {
	line, err := readFile(file)
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), prefix)
	if !ok || path == "" || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("%s does not name a git folder", text.Path(file))
	}
	return resolve(from(filepath.Dir(file), path)), nil
}

// stamp changes whenever the file at path does. It is empty for an absent file.
func stamp(path string) string {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); absent(err) {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
}
