package overlay

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"sylph-sbx/internal/text"
)

// frozenSize is the size of a tmpfs that holds only mount points and small files.
const frozenSize = 4 << 20

// makeMountPoints sees to it that bubblewrap can make every mount point.
func (v *View) makeMountPoints() error {
	for i := 0; i < len(v.mounts); i++ {
		s := &v.mounts[i]
		earlier := View{host: v.host, mounts: v.mounts[:i]}
		var file string
		file, s.onHost = earlier.backing(s.Dest)
		top := earlier.At(s.Dest)
		if s.Kind == ReadOnly && top.Kind == ReadOnly && file == s.Source {
			v.mounts = slices.Delete(v.mounts, i, i+1) // it changes nothing, and a bind is slow
			i--
			continue
		}
		if top.Kind != ReadOnly && top.Kind != Protect || v.host.exists(file) {
			continue
		}
		dir := filepath.Dir(s.Dest)
		for !v.host.exists(rebase(dir, top.Dest, top.Source)) {
			dir = filepath.Dir(dir)
		}
		asked := s.Mount
		if err := v.unfold(top.part(dir)); err != nil {
			return fmt.Errorf("%s: cannot make %s in the read-only %s: %w",
				asked.Rule, text.Path(asked.Dest), text.Path(dir), err)
		}
		i = -1
	}
	return nil
}

// unfold replaces a read-only folder with a tmpfs that has each of its entries,
// and room for more.
func (v *View) unfold(folder Mount) error {
	entries, err := v.host.ReadDir(folder.Source)
	if err != nil {
		return err
	}
	if v.count(false)+len(entries) > maxMounts {
		return fmt.Errorf("each of its %d entries would need a mount; choose a destination in another folder", len(entries))
	}
	tmpfs := Mount{Phase: folder.Phase, Kind: Tmpfs, Dest: folder.Dest, Size: frozenSize, Rule: folder.Rule}
	steps := []step{{Mount: tmpfs, frozen: true, rebinds: true}}
	for _, entry := range entries {
		part := folder.part(filepath.Join(folder.Dest, entry.Name()))
		if slices.ContainsFunc(v.mounts, func(s step) bool { return s.Dest == part.Dest && s.covers() }) {
			continue
		}
		if entry.Type() == fs.ModeSymlink {
			part.Kind, part.Source, part.CopyOf = Symlink, v.host.link(part.Source), ""
		}
		steps = append(steps, step{Mount: part, rebinds: true})
	}
	for _, s := range steps {
		if err := v.insert(s); err != nil {
			return err
		}
	}
	return nil
}

// isLinkOrWhiteout also knows the device that marks a deletion in an upper folder.
func isLinkOrWhiteout(info fs.FileInfo) bool {
	if info == nil {
		return false
	}
	return info.Mode().Type() == fs.ModeSymlink ||
		info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}
