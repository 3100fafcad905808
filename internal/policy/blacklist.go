package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/overlay"
)

// blacklist is the root of blacklist mode: the whole host, read-only, without
// the secrets and sockets that we know of.
func (p *planner) blacklist() error {
	const rule = "blacklist mode"
	p.mount(
		overlay.Mount{Kind: overlay.ReadOnly, Source: "/", Rule: rule},
		overlay.Mount{Kind: overlay.Writable, Source: "/tmp", Rule: rule},
	)
	// Such a home would be writable, or covered by the private /var/tmp.
	if overlay.Within("/tmp", filepath.Dir(p.home)) || overlay.Within("/var/tmp", filepath.Dir(p.home)) {
		p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: p.home, Optional: true, Rule: rule})
	}
	p.searchData()
	p.linkedStores()
	p.etc()
	p.hideKnown("a known store of secrets", p.secretStores())
	p.hideKnown("a known place for sockets", slices.Concat(p.socketsInTmp(),
		[]string{p.Host.Getenv("XDG_RUNTIME_DIR"), p.Host.Getenv("SSH_AUTH_SOCK")}))
	return nil
}

func (p *planner) socketsInTmp() []string {
	var paths []string
	entries, _ := p.Host.ReadDir("/tmp")
	for _, entry := range entries {
		known := slices.ContainsFunc(tmpSockets, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) })
		if entry.Type() == fs.ModeSocket || known && entry.Type() != fs.ModeSymlink {
			paths = append(paths, "/tmp/"+entry.Name())
		}
	}
	return paths
}

// hideKnown spends no mount on what the job could not use anyway, and leaves
// alone what holds the project or the home.
func (p *planner) hideKnown(rule string, paths []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) || !p.Host.Usable(path) {
			continue
		}
		if dir, _ := p.Host.Resolve(path); dir != os.DevNull && !overlay.Within(dir, p.project) && !overlay.Within(dir, p.home) {
			p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: path, Rule: rule})
		}
	}
}
