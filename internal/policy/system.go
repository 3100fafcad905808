package policy

import (
	"path/filepath"
	"slices"

	"sylph-sbx/overlay"
)

// packageStores hold the whole system on NixOS and Guix.
var packageStores = []string{"/nix/store", "/gnu/store"}

// system is the root of whitelist mode: programs, libraries and a little of /etc.
func (p *planner) system() error {
	entries := filepath.SplitList(p.path)
	dirs := []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
	if slices.ContainsFunc(entries, func(entry string) bool { return overlay.Within("/opt", entry) }) {
		dirs = append(dirs, "/opt")
	}
	for _, store := range packageStores {
		if _, err := p.Host.Stat(store); err == nil {
			dirs = append(dirs, store)
			p.linkInto(store, entries)
		}
	}
	for _, dir := range dirs {
		p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: dir, Optional: true, Rule: "the system"})
	}
	p.mount(overlay.Mount{Kind: overlay.Symlink, Source: "../run", Dest: "/var/run", Rule: "the system"})
	return p.etc()
}

// linkInto makes again the links by which PATH entries lead into a package store.
func (p *planner) linkInto(store string, entries []string) {
	for _, entry := range entries {
		if dir, _ := p.Host.Resolve(entry); filepath.IsAbs(entry) && dir != entry && overlay.Within(store, dir) {
			p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Folder, Source: entry, Rule: "PATH"})
		}
	}
}
