// Package host tells what this machine, its kernel and its bubblewrap can do.
package host

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Memory returns the machine's RAM in bytes.
func Memory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

// Home returns the user's home folder, as $HOME spells it.
func Home() (string, error) {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return "", fmt.Errorf("HOME is %q, so there is no telling what to hide; set it to your home folder", home)
	}
	return filepath.Clean(home), nil
}

// Exists reports whether path leads to something that this user can reach.
func Exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
