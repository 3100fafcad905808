package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const maxExcludeSize = 1 << 20

// ignoreMountPoints has git in the sandbox ignore what the user mounted inside
// the project, so that `git add -A` commits no shared folder and no secret. The
// job gets a longer copy of info/exclude; the host's file stays as it is.
func (p *planner) ignoreMountPoints() {
	var dests []string
	for _, m := range p.Spec.Mounts {
		if m.Phase == overlay.User && m.Dest != p.projectDest && overlay.Within(p.projectDest, m.Dest) &&
			m.Dest != p.inSandbox(m.Source) {
			dests = append(dests, m.Dest)
		}
	}
	if len(dests) == 0 || gitdir.Root(p.project) != p.project {
		return
	}
	file := filepath.Clean(gitdir.Survey(p.project).Repo().Exclude)
	// A job may have put a link or a pipe there, or pointed the checkout elsewhere.
	if !slices.ContainsFunc(p.writableSources(), func(dir string) bool { return overlay.Within(dir, file) }) {
		return
	}
	patterns, err := untrusted.ReadFile(untrusted.NoLinks, file, maxExcludeSize)
	if err != nil {
		return
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, dest := range dests {
		patterns = append(patterns, "\n"+escape.Replace(dest[len(p.projectDest):])+"\n"...)
	}
	p.mount(overlay.Mount{
		Phase: overlay.Runtime, Kind: overlay.File, Dest: p.inSandbox(file), Data: patterns, CopyOf: file,
		Exempt: p.Purpose == Session, // a session's clone lies below the seal
		Rule:   "git ignores the mounts in the project",
	})
}
