package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/overlay"
)

// addPrograms shows a preset's own folders, and its installations on PATH.
func (d *detector) addPrograms(p *preset, places *places) {
	for _, path := range p.ReadOnly {
		d.show(places.onHost(path))
	}
	for _, dir := range filepath.SplitList(d.Getenv("PATH")) {
		root, isBin := strings.CutSuffix(filepath.Clean(dir), "/bin")
		for _, prefix := range p.Prefixes {
			if !isBin || !host.Exists(root+"/"+prefix.Sign) || d.Shown(dir) {
				continue
			}
			for _, part := range prefix.Parts {
				d.show(filepath.Join(root, part))
			}
		}
	}
}

// show binds a host path read-only, if it is there and is fit to be shown.
func (d *detector) show(path string) {
	if host.Exists(path) && !d.Shown(path) && !d.bound(path) && !overlay.Within(path, d.localBin()) && d.trusted(path) {
		d.Mounts = append(d.Mounts, overlay.Mount{
			Phase: overlay.Work, Kind: overlay.ReadOnly, Source: path, Optional: true, Rule: d.rule,
		})
	}
}

func (d *detector) bound(path string) bool {
	return slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool {
		return m.Kind == overlay.ReadOnly && overlay.Within(m.Source, path)
	})
}

func (d *detector) localBin() string { return filepath.Join(d.Home, ".local", "bin") }

// addLocalBin shows a part of ~/.local/bin: the tools that a preset names, and
// the links into what is shown already. The rest is people's own scripts, which
// may hold anything.
func (d *detector) addLocalBin(presets []trigger) {
	dir := d.localBin()
	onPath := slices.ContainsFunc(filepath.SplitList(d.Getenv("PATH")), func(entry string) bool {
		return filepath.Clean(entry) == dir
	})
	if !onPath || d.Shown(dir) {
		return
	}
	d.rule = "a tool in ~/.local/bin"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		known := slices.ContainsFunc(presets, func(t trigger) bool { return slices.Contains(t.Commands, entry.Name()) })
		if target := linkTarget(path, entry); target != "" && (d.bound(target) || d.Shown(target)) {
			d.Mounts = append(d.Mounts, overlay.Mount{
				Phase: overlay.Work, Kind: overlay.Symlink, Source: target, Dest: path, Rule: d.rule,
			})
		} else if known {
			d.show(path)
		}
	}
}

func linkTarget(path string, entry fs.DirEntry) string {
	if entry.Type() != fs.ModeSymlink {
		return ""
	}
	target, _ := os.Readlink(path)
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(path), target)
}

// showFileURLs lets in a registry that is a folder of the host.
func (d *detector) showFileURLs(value string) {
	for _, rest := range strings.Split(value, "file://")[1:] {
		d.show(filepath.Clean(rest[:strings.IndexAny(rest+" ", ",| \t\"'")]))
	}
}
