package policy

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const maxExcludeSize = 1 << 20

// ignoreInGit has the job's git ignore a path, given from its checkout's top.
func (p *planner) ignoreInGit(exclude, path string) {
	if p.gitIgnores == nil {
		p.gitIgnores = map[string][]string{}
	}
	p.gitIgnores[exclude] = append(p.gitIgnores[exclude], path)
}

// ignoreMountPoints has git in the sandbox ignore what is mounted inside the
// project, so that `git add -A` commits no shared folder, no secret and no mask.
// The job gets a longer copy of info/exclude; the host's file stays as it is.
func (p *planner) ignoreMountPoints() {
	for _, m := range p.Spec.Mounts {
		if m.Phase == overlay.User && m.Dest != p.projectDest && overlay.Within(p.projectDest, m.Dest) &&
			m.Dest != p.inSandbox(m.Source) && gitdir.Root(p.project) == p.project {
			p.ignoreInGit(p.gitSurvey().Repo().Exclude, m.Dest[len(p.projectDest):])
		}
	}
	for _, file := range slices.Sorted(maps.Keys(p.gitIgnores)) {
		p.extendExclude(file)
	}
}

func (p *planner) extendExclude(file string) {
	// A job may have put a link or a pipe there, or pointed the checkout elsewhere.
	if !slices.ContainsFunc(p.writableSources(), func(dir string) bool { return overlay.Within(dir, file) }) {
		return
	}
	patterns, err := untrusted.ReadFile(untrusted.NoLinks, file, maxExcludeSize)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || p.Settings.Git == config.GitReadOnly) {
		return
	}
	if err != nil && p.Layer == nil { // bubblewrap would make it read-only
		p.effect(plan.MakeFile{Dir: filepath.Dir(filepath.Dir(file)), Name: "info/exclude", Why: "to mount a longer one on"})
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for _, path := range p.gitIgnores[file] {
		patterns = append(patterns, "\n"+escape.Replace(path)+"\n"...)
	}
	p.mount(overlay.Mount{
		Phase: overlay.Runtime, Kind: overlay.File, Dest: p.inSandbox(file), Data: patterns, CopyOf: file,
		Exempt: p.Purpose == Session, // a session's clone lies below the seal
		Rule:   "git ignores the mounts in the project",
	})
}
