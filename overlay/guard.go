package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"sylph-sbx/internal/text"
)

// guardWhole applies each guard to the mounts that show nothing but guarded files.
func guardWhole(mounts, guards []Mount) ([]Mount, error) {
	kept := mounts[:0]
	for _, m := range mounts {
		hidden := false
		for _, guard := range guards {
			switch {
			case !Within(guard.Source, m.shows()) || opens(&m, &guard):
			case guard.Kind == Protect:
				if m.Kind == Writable || m.Kind == Layered || m.Kind == Device {
					m.Kind, m.Rule, m.Fix = ReadOnly, guard.Rule, guard.Fix
				}
			case guard.Phase == Sealed && m.isBind() && (m.Phase == User || !m.Optional):
				return nil, fmt.Errorf("%s: %s is never let into a sandbox (%s)",
					m.Rule, text.Path(m.shows()), guard.Rule)
			default:
				hidden = true
			}
		}
		if !hidden {
			kept = append(kept, m)
		}
	}
	return kept, nil
}

// opens reports whether m, which shows the guarded path or a part of it, wins.
func opens(m, guard *Mount) bool {
	if m.Exempt || guard.Phase == Sealed {
		return m.Exempt
	}
	return m.Phase > guard.Phase || m.Phase == guard.Phase && m.shows() != guard.Source
}

// place mounts a guard wherever a wider bind shows its path.
func (v *View) place(guard Mount) error {
	places := v.Places(guard.Source)
	if guard.Phase == User && !slices.Contains(places, guard.Source) {
		// A user may well name a path as the job knows it.
		places = append(places, guard.Source)
	}
	for _, dest := range places {
		top := v.At(dest)
		info, err := v.stat(dest)
		if err != nil {
			return fmt.Errorf("%s: %w", guard.Rule, err)
		}
		if info == nil || top.Dest == dest {
			continue
		}
		if err := v.pinAbove(dest, guard); err != nil {
			return err
		}
		if guard.Kind == Protect && (top.Kind == ReadOnly || top.Kind == Protect) {
			continue
		}
		s := step{Mount: top.part(dest), isDir: info.IsDir(), byDefault: guard.isDefaultMask(), rebinds: guard.Kind == Protect}
		s.Kind, s.Rule, s.Fix, s.Data, s.Phase = guard.Kind, guard.Rule, guard.Fix, guard.Data, max(guard.Phase, top.Phase)
		s.Private = guard.Private
		if !v.host.exists(s.Source) { // it is in a Layered mount's upper folder alone, so not the host's
			continue
		}
		if err := v.insert(s); err != nil {
			return err
		}
		guard.Dest = dest
		v.guards = append(v.guards, guard)
	}
	return nil
}

// stat describes the host file at dest. It returns nil if there is none that
// can be reached without a symlink. A closed folder of our own on the way is an
// error: a job may have closed it, to open it again in a run with no guard.
func (v *View) stat(dest string) (info fs.FileInfo, err error) {
	for _, path := range append(ancestors(dest), dest) {
		parent := info
		file, ok := v.backing(path)
		if info = nil; !ok {
			continue
		}
		info, err = v.host.Lstat(file)
		if errors.Is(err, fs.ErrPermission) && isOurs(parent) {
			dir := filepath.Dir(file)
			return nil, text.Hint(fmt.Errorf("cannot look into %s, which a job could open", text.Path(dir)),
				"chmod u+rx %s", text.Quote(dir))
		}
		if isLinkOrWhiteout(info) {
			return nil, nil
		}
	}
	return info, nil
}

func isOurs(info fs.FileInfo) bool {
	return info != nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

// pinAbove binds each writable folder above dest on itself. A mount point
// cannot be renamed, so the job cannot move the guard away and put its own
// files in that place.
func (v *View) pinAbove(dest string, guard Mount) error {
	for _, dir := range ancestors(dest) {
		if top := v.At(dir); top.Kind == Writable && top.Dest != dir {
			pin := step{Mount: top.part(dir), rebinds: true, byDefault: guard.isDefaultMask()}
			pin.Rule = top.Rule + ", held in place for " + guard.Rule
			if err := v.insert(pin); err != nil {
				return err
			}
		}
	}
	return nil
}
