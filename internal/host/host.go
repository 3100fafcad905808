// Package host tells what this machine, its kernel and its bubblewrap can do.
package host

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/overlay"
)

// Facts are all that a plan knows of a host, so a test can make one up.
type Facts struct {
	Machine

	Environ     []string // NAME=VALUE
	UID, GID    int
	User, Group string // empty if the account files lack them
	Memory      int64  // in bytes
	CPUs        int    // that this process may use
	Now         time.Time
	Self        string // this program's file
}

// Machine answers the questions about a host that depend on a path. None changes it.
type Machine interface {
	overlay.Files
	Stat(path string) (fs.FileInfo, error)
	ReadFile(path string) ([]byte, error)
	// Usable reports whether this user may read, write or enter what path leads to.
	Usable(path string) bool
	HasACL(path string) bool
	// Bwrap finds bubblewrap outside the untrusted folders. It trusts an earlier answer for the same file.
	Bwrap(known Bwrap, untrusted ...string) (Bwrap, error)
	// CanLayer reports whether an overlay on lower can keep its writes below data.
	CanLayer(b Bwrap, lower, data string) bool
}

// Read returns the facts of this machine.
func Read() *Facts {
	f := &Facts{
		Machine: local{}, Environ: os.Environ(), UID: os.Getuid(), GID: os.Getgid(), Memory: Memory(), CPUs: runtime.NumCPU(),
		Now: time.Now(),
	}
	f.Self, _ = os.Executable() // without /proc, bubblewrap's failure tells more
	if account, err := user.LookupId(strconv.Itoa(f.UID)); err == nil {
		f.User = account.Username
	}
	if group, err := user.LookupGroupId(strconv.Itoa(f.GID)); err == nil {
		f.Group = group.Name
	}
	return f
}

// LookupEnv returns a variable's value, and whether it is set.
func (f *Facts) LookupEnv(name string) (string, bool) {
	for _, entry := range f.Environ {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// Getenv returns a variable's value, if it has one.
func (f *Facts) Getenv(name string) string {
	value, _ := f.LookupEnv(name)
	return value
}

// Home returns the user's home folder, as $HOME spells it.
func (f *Facts) Home() (string, error) {
	home := f.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return "", fmt.Errorf("HOME is %q, so there is no telling what to hide; set it to your home folder", home)
	}
	return filepath.Clean(home), nil
}

// Resolve is overlay.Resolve on this host.
func (f *Facts) Resolve(path string, untrusted ...string) (string, error) {
	return overlay.Host{Files: f.Machine}.Resolve(path, untrusted...)
}

// Links is overlay.Links on this host.
func (f *Facts) Links(path string) (resolved string, places []string, err error) {
	return overlay.Host{Files: f.Machine}.Links(path)
}

// Exists reports whether path leads to something that this user can reach.
func (f *Facts) Exists(path string) bool {
	_, err := f.Stat(path)
	return err == nil
}

type local struct{ overlay.Local }

func (local) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }
func (local) ReadFile(path string) ([]byte, error)  { return os.ReadFile(path) }

func (local) Usable(path string) bool {
	return slices.ContainsFunc([]uint32{unix.R_OK, unix.W_OK, unix.X_OK}, func(how uint32) bool { return unix.Access(path, how) == nil })
}

func (local) HasACL(path string) bool {
	_, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil
}

func (local) Bwrap(known Bwrap, untrusted ...string) (Bwrap, error) {
	return findBwrap(known, untrusted)
}

func (local) CanLayer(b Bwrap, lower, data string) bool {
	return b.CanLayer(data) && !Mounts().HasBelow(lower) && isOfOurGroup(lower)
}

// isOfOurGroup samples a folder. An overlay cannot copy up a file of a group that
// the namespace does not map, as are all of the user's after newgrp.
func isOfOurGroup(dir string) bool {
	const sample = 8
	folder, err := os.OpenFile(dir, unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(sample)
	return !slices.ContainsFunc(append(names, "."), func(name string) bool {
		var file unix.Stat_t
		return unix.Lstat(dir+"/"+name, &file) == nil && int(file.Uid) == os.Getuid() && int(file.Gid) != os.Getgid()
	})
}

// Memory returns the machine's RAM in bytes.
func Memory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

// Exists reports whether path leads to something that this user can reach.
func Exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
