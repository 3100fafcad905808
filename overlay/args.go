package overlay

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
)

// Args are bubblewrap's options for a view, and the files that they refer to.
type Args struct {
	Options []string
	// Files are to be bubblewrap's descriptors, from the first one on.
	Files []*os.File

	firstFD int
}

// Args returns the options that make the view. With bindFD, which bubblewrap
// has from 0.10, a source that a running job could swap for a symlink is opened
// here and bound by descriptor.
func (v *View) Args(firstFD int, bindFD bool) (*Args, error) {
	a := &Args{firstFD: firstFD}
	var frozen []string
	if root := v.At("/"); !root.isBind() {
		frozen = append(frozen, "/")
	}
	// Each bind reads the whole mount table, which /sys lengthens by a dozen lines.
	var first, last []*step
	for i := range v.mounts {
		if s := &v.mounts[i]; Within("/sys", s.Dest) {
			last = append(last, s)
		} else {
			first = append(first, s)
		}
	}
	for _, s := range append(first, last...) {
		if err := a.mount(*s, bindFD && below(v.untrusted, s.Source)); err != nil {
			a.Close()
			return nil, fmt.Errorf("%s: %s: %w", s.Rule, text.Path(s.Dest), err)
		}
		// The tmpfs of /dev takes no size, so it must take no files.
		if s.Dest != "/" && (s.frozen || s.Kind == Dev || s.Kind == Hide && s.isDir) {
			frozen = append(frozen, s.Dest)
		}
	}
	for _, dest := range frozen {
		a.add("--remount-ro", dest)
	}
	return a, nil
}

func (a *Args) mount(s step, byFD bool) error {
	switch s.Kind {
	case Folder:
		a.add("--dir", s.Dest)
	case Symlink:
		a.add("--symlink", s.Source, s.Dest)
	case Device:
		a.add("--dev-bind", s.Source, s.Dest)
	case Writable:
		return a.bind("--bind", s, byFD)
	case ReadOnly, Protect:
		return a.bind("--ro-bind", s, byFD)
	case Layered:
		for _, lower := range append([]string{s.Source}, s.Between...) {
			a.add("--overlay-src", lower)
		}
		a.add("--overlay", s.Upper, s.Scratch, s.Dest)
	case File:
		if s.onHost { // --file would write through to the host
			return a.data("--bind-data", s.Data, s.Dest)
		}
		return a.data("--file", s.Data, s.Dest)
	case Tmpfs:
		if s.Upper != "" {
			a.add("--bind", s.Upper, s.Dest)
			break
		}
		a.tmpfs(s.Size, s.Dest)
	case Dev:
		a.add("--dev", s.Dest)
	case Proc:
		a.add("--proc", s.Dest)
	case Hide:
		if s.Private && !s.isDir {
			return a.data("--bind-data", s.Data, s.Dest)
		}
		if !s.isDir {
			return a.data("--ro-bind-data", s.Data, s.Dest)
		}
		a.tmpfs(frozenSize, s.Dest)
	}
	return nil
}

func (a *Args) add(words ...string) { a.Options = append(a.Options, words...) }

func (a *Args) tmpfs(size int64, dest string) {
	switch dest {
	case "/": // bubblewrap's own root is one
		return
	case "/tmp", "/var/tmp", "/dev/shm":
		a.add("--perms", "1777")
	}
	a.add("--size", strconv.FormatInt(size, 10), "--tmpfs", dest)
}

func (a *Args) bind(option string, s step, byFD bool) error {
	if !byFD {
		a.add(option, s.Source, s.Dest)
		return nil
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, s.Source,
		&unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	a.add(option+"-fd", a.pass(os.NewFile(uintptr(fd), s.Source)), s.Dest)
	return nil
}

func (a *Args) data(option string, data []byte, dest string) error {
	fd, err := unix.MemfdCreate("data", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), dest)
	perms := "0600"
	if bytes.HasPrefix(data, []byte("#!")) {
		perms = "0700"
	}
	a.add("--perms", perms, option, a.pass(file), dest)
	_, err = file.WriteAt(data, 0)
	return err
}

func (a *Args) pass(file *os.File) string {
	a.Files = append(a.Files, file)
	return strconv.Itoa(a.firstFD + len(a.Files) - 1)
}

// Close closes the files, which bubblewrap has its own copies of once started.
func (a *Args) Close() {
	for _, file := range a.Files {
		file.Close()
	}
}
