package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// A view is limited, because bubblewrap's start-up time grows with the square of
// its mounts. The masks that nobody asked for, and the pins above them, have an
// allowance of their own: each takes one of bubblewrap's 1,024 descriptors.
const maxMounts, maxByDefault = 400, 900

// View is a set of mounts in order, with its guards in place.
type View struct {
	host      Host
	mounts    []step
	guards    []Mount
	untrusted []string
}

// step is a mount as bubblewrap makes it.
type step struct {
	Mount
	rebinds   bool // it binds a part of an earlier bind again, so it must precede what lies below
	frozen    bool // a tmpfs that becomes read-only once it holds its mount points
	onHost    bool // its mount point is a file of the host
	byDefault bool // it counts against maxByDefault
	isDir     bool // for Hide: whether it stands on a folder
}

// Compose checks mounts against the host and orders them. It changes nothing on
// the host. The untrusted folders are those that other jobs can write; the
// sources of Writable mounts always count among them.
func (h Host) Compose(mounts []Mount, untrusted ...string) (*View, error) {
	v := &View{host: h, untrusted: slices.Clone(untrusted)}
	shown, guards, err := v.resolveSources(mounts)
	if err != nil {
		return nil, err
	}
	if shown, err = guardWhole(shown, guards); err != nil {
		return nil, err
	}
	v.mounts = make([]step, 0, len(shown)+len(guards))
	if err := v.arrange(shown); err != nil {
		return nil, err
	}
	for _, guard := range guards {
		if err := v.place(guard); err != nil {
			return nil, err
		}
	}
	return v, v.makeMountPoints()
}

// Mounts returns what is mounted, in order. A guard appears once for each place
// where it takes effect, and a mount that a later one covers does not appear.
func (v *View) Mounts() []Mount {
	mounts := make([]Mount, len(v.mounts))
	for i, s := range v.mounts {
		mounts[i] = s.Mount
	}
	return mounts
}

// Guards returns each guard that took effect, with Dest set to its place and
// in the phase that it was given.
func (v *View) Guards() []Mount {
	return slices.DeleteFunc(slices.Clone(v.guards), func(guard Mount) bool {
		top := v.At(guard.Dest)
		return top.Dest != guard.Dest || !top.isGuard()
	})
}

// At returns the mount that decides what the sandbox has at dest. Where there
// is none, that is the empty, read-only root: a Folder at "/".
func (v *View) At(dest string) Mount {
	for i := len(v.mounts) - 1; i >= 0; i-- {
		if m := &v.mounts[i].Mount; m.covers() && Within(m.Dest, dest) {
			return *m
		}
	}
	return Mount{Kind: Folder, Dest: "/"}
}

// Places returns where in the sandbox the host's path is, or would be but for a
// guard. The path has no symlinks.
func (v *View) Places(path string) []string {
	var places []string
	for _, s := range v.mounts {
		if !Within(s.shows(), path) {
			continue
		}
		dest := rebase(path, s.shows(), s.Dest)
		top := v.At(dest)
		same := top.isGuard() || top.shows() != "" && rebase(dest, top.Dest, top.shows()) == path
		if same && !slices.Contains(places, dest) {
			places = append(places, dest)
		}
	}
	return places
}

// Has reports whether a bind shows a file of the host at dest.
func (v *View) Has(dest string) bool {
	file, bound := v.backing(dest)
	return bound && v.host.exists(file)
}

// Shows reports whether the sandbox, at path, finds the file that the host has
// there, or a copy of it.
func (v *View) Shows(path string) bool {
	dest, _, err := follow(path, func(path string) string {
		if file, bound := v.backing(path); bound {
			return v.host.link(file)
		}
		return v.ownLink(path)
	})
	top := v.At(dest)
	if err != nil || top.shows() == "" || top.Kind == Hide || top.Kind != File && !v.Has(dest) {
		return false
	}
	found, _ := v.host.Resolve(rebase(dest, top.Dest, top.shows()))
	meant, _ := v.host.Resolve(path)
	return found == meant
}

// Follow resolves the symlinks that the view itself makes on the way to dest, and none
// that a bind shows.
func (v *View) Follow(dest string) string {
	resolved, _, _ := follow(dest, v.ownLink)
	return cmp.Or(resolved, dest)
}

// backing returns the host file that a bind shows at dest, if one does.
func (v *View) backing(dest string) (string, bool) {
	top := v.At(dest)
	if !top.isBind() {
		return "", false
	}
	if top.Kind == Layered {
		for _, layer := range slices.Backward(append(slices.Clip(top.Between), top.Upper)) {
			if file := rebase(dest, top.Dest, layer); v.host.exists(file) {
				return file, true
			}
		}
	}
	return rebase(dest, top.Dest, top.Source), true
}

func inOrder(a, b Mount) int {
	return cmp.Or(cmp.Compare(a.Phase, b.Phase), cmp.Compare(depth(a.Dest), depth(b.Dest)),
		cmp.Compare(a.Dest, b.Dest), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Source, b.Source),
		cmp.Compare(a.Size, b.Size), slices.Compare(a.Data, b.Data), cmp.Compare(a.Rule, b.Rule))
}

// arrange orders the mounts. A destination that led through a symlink moves,
// which may change its rank, so the order is then found again.
func (v *View) arrange(mounts []Mount) error {
	for range maxLinks {
		slices.SortFunc(mounts, inOrder)
		v.mounts = v.mounts[:0]
		moved := false
		for i := range mounts {
			dest, err := v.resolveDest(&mounts[i])
			if err != nil {
				return err
			}
			moved = moved || dest != mounts[i].Dest
			mounts[i].Dest = dest
			if mounts[i].Kind == Symlink && v.hasBelow(dest) {
				// An earlier mount made a folder in the link's place, and must go through it.
				if first := v.At(dest).Phase; first < mounts[i].Phase {
					mounts[i].Phase, moved = first, true
				}
			}
			if v.needs(&mounts[i]) {
				if err := v.insert(step{Mount: mounts[i]}); err != nil {
					return err
				}
			}
		}
		if !moved {
			return nil
		}
	}
	return errors.New("the destinations of the mounts lead through a loop of symlinks")
}

// needs reports whether m adds anything: where the host's files show, so do
// its links and folders.
func (v *View) needs(m *Mount) bool {
	if m.covers() {
		return true
	}
	if file, ok := v.backing(m.Dest); ok {
		return m.Kind == Folder && !v.host.exists(file)
	}
	return !v.hasBelow(m.Dest)
}

func (v *View) hasBelow(dest string) bool {
	for i := range v.mounts {
		if Within(dest, v.mounts[i].Dest) {
			return true
		}
	}
	return false
}

// insert puts s in its place, and drops what it covers.
func (v *View) insert(s step) error {
	if s.rebinds {
		for _, other := range v.mounts {
			if Within(s.Dest, other.Dest) {
				s.Phase = min(s.Phase, other.Phase)
			}
		}
	}
	if s.covers() {
		v.mounts = slices.DeleteFunc(v.mounts, func(other step) bool {
			return Within(s.Dest, other.Dest) && (other.Phase < s.Phase || other.Dest == s.Dest)
		})
	}
	limit := maxMounts
	if s.byDefault {
		limit = maxByDefault
	}
	if s.Kind != Folder && len(v.mounts) >= limit && v.count(s.byDefault) >= limit {
		return fmt.Errorf("%s: more than %d mounts; bind or mask a folder in place of the files in it", s.Rule, limit)
	}
	at, _ := slices.BinarySearchFunc(v.mounts, s, func(a, b step) int { return inOrder(a.Mount, b.Mount) })
	v.mounts = slices.Insert(v.mounts, at, s)
	return nil
}

// count leaves out the folders, which take no mount.
func (v *View) count(byDefault bool) (n int) {
	for i := range v.mounts {
		if s := &v.mounts[i]; s.Kind != Folder && s.byDefault == byDefault {
			n++
		}
	}
	return n
}

// ancestors returns the folders above path, from the top down, without the root.
func ancestors(path string) []string {
	var dirs []string
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}
