package overlay

import (
	"path/filepath"
	"strings"
)

// Phase is a mount's place in the order. A later phase covers an earlier one;
// within a phase, parents come before their children.
type Phase int

// The phases, in order.
const (
	Base    Phase = iota // the system, and the private /tmp, /dev, /proc and home
	Work                 // toolchains, caches and the project
	Masks                // what is hidden or protected by default
	Runtime              // /run, and what is let into it
	User                 // what the user asked for
	Sealed               // guards that nothing overrides
)

func (p Phase) String() string {
	return [...]string{"base", "work", "masks", "runtime", "user", "sealed"}[p]
}

// Kind is what a mount puts at its destination. Of two mounts with the same
// phase and destination, the kind that is listed later wins.
type Kind int

// The kinds of mount.
const (
	Folder   Kind = iota // an empty folder, unless one is there
	Symlink              // a link to Source
	Device               // Source, with its device nodes usable
	Writable             // Source
	Layered              // Source, with all writes going to Upper
	ReadOnly             // Source
	File                 // a private, writable file that holds Data; executable if that starts with #!
	Tmpfs                // a private folder: memory of at most Size bytes, or the host's empty folder Upper
	Dev                  // the harmless devices, and private terminals
	Proc                 // the sandbox's own processes
	Protect              // a guard: the host's Source is read-only
	Hide                 // a guard: the host's Source is read-only, and empty but for Data
)

func (k Kind) String() string {
	return [...]string{
		"folder", "symlink", "device", "writable", "layered", "read-only",
		"file", "tmpfs", "dev", "proc", "protected", "hidden",
	}[k]
}

// Mount is one rule of a view. All its paths but a Symlink's Source are absolute.
type Mount struct {
	Phase  Phase
	Kind   Kind
	Source string // a path of the host
	// Dest is a path of the sandbox. If it is empty, the mount goes where Source
	// is on the host, and the symlinks that lead there are made again. That
	// holds for a Folder or a Tmpfs too.
	Dest string

	Size    int64    // of a Tmpfs
	Data    []byte   // of a File, or of a file under Hide
	Upper   string   // of a Layered mount: the folder that takes the writes
	Between []string // of a Layered mount: more read-only layers on Source, lowest first
	Scratch string   // of a Layered mount: an empty folder on Upper's file system

	// CopyOf is the host path that Source or Data was copied from. Guards treat
	// the mount as if it showed that path.
	CopyOf string
	// Exempt lets a bind show a folder that lies inside a guarded one.
	Exempt bool
	// Private makes the file under a Hide writable. The writes stay in the sandbox.
	Private bool
	// Optional skips the mount if Source is absent, as is always so for a guard.
	Optional bool
	// Rule says who asked for the mount, for listings and errors.
	Rule string
	// Fix is the option that lifts a guard, where there is one.
	Fix string
}

func (m *Mount) isGuard() bool { return m.Kind == Protect || m.Kind == Hide }

func (m *Mount) isDefaultMask() bool { return m.Kind == Hide && m.Phase == Masks }

// isBind reports whether the mount shows files of the host.
func (m *Mount) isBind() bool {
	return m.Kind >= Device && m.Kind <= ReadOnly || m.Kind == Protect
}

// covers reports whether the mount makes earlier ones at or below Dest invisible.
func (m *Mount) covers() bool { return m.Kind > Symlink }

// shows returns the host path that guards judge the mount by.
func (m *Mount) shows() string {
	if m.CopyOf != "" || !m.isBind() {
		return m.CopyOf
	}
	return m.Source
}

// part returns a bind of the part of m that is at dest.
func (m *Mount) part(dest string) Mount {
	part := *m
	part.Source, part.Dest = rebase(dest, m.Dest, m.Source), dest
	if m.CopyOf != "" {
		part.CopyOf = rebase(dest, m.Dest, m.CopyOf)
	}
	return part
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// rebase moves a path from below one folder to below another.
func rebase(path, from, to string) string { return filepath.Join(to, path[len(from):]) }

func depth(path string) int { return strings.Count(strings.TrimSuffix(path, "/"), "/") }
