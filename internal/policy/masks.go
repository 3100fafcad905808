package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxMatches keeps a pattern's masks well within the mounts that a view may have.
const maxMatches = 200

func (p *planner) masks() error {
	for _, mask := range p.Settings.Masks {
		if overlay.Within("/proc", mask.Path) {
			return fmt.Errorf("%s: %s cannot be hidden: the job has its own /proc", mask.Origin, text.Path(mask.Path))
		}
		// Where the host has no such path, only the mount at that place can be meant.
		if _, err := p.Host.Lstat(mask.Path); err != nil {
			if i := slices.IndexFunc(p.Spec.Mounts, func(m overlay.Mount) bool { return isMoved(m) && m.Dest == mask.Path }); i >= 0 {
				return fmt.Errorf("%s and %s are both at %s; leave one out", p.Spec.Mounts[i].Rule, mask.Origin, text.Path(mask.Path))
			}
		}
	}
	return p.hideAll(overlay.User, p.Settings.Masks)
}

// neverMount hides what the config keeps from every job.
func (p *planner) neverMount() error {
	for _, file := range p.Settings.Named.Credentials {
		p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: file.Path, Rule: file.Origin})
	}
	return p.hideAll(overlay.Sealed, p.Settings.NeverMount)
}

// isMoved reports whether m shows a folder of the host under another name.
func isMoved(m overlay.Mount) bool {
	return (m.Kind == overlay.ReadOnly || m.Kind == overlay.Writable) && m.CopyOf == "" && m.Dest != "" && m.Dest != m.Source
}

// A pattern is the user's words below a folder that we put in front of them,
// whose name is taken as it stands.
type pattern struct{ dir, words string }

// readings returns what a path may mean: the host's of that name, and what a
// bind shows under that name to the job.
func (p *planner) readings(path string) []pattern {
	dir := "/"
	for _, known := range []string{p.home, p.project, p.Dir} {
		if overlay.Within(known, path) && len(known) > len(dir) {
			dir = known
		}
	}
	patterns := []pattern{{dir, strings.TrimPrefix(path[len(dir):], "/")}}
	for _, m := range p.Spec.Mounts {
		if isMoved(m) && path != m.Dest && overlay.Within(m.Dest, path) {
			patterns = append(patterns, pattern{m.Source, strings.TrimPrefix(path[len(m.Dest):], "/")})
		}
	}
	return patterns
}

func (p *planner) hideAll(phase overlay.Phase, paths []config.Path) error {
	for _, named := range paths {
		path, ok := p.fromProject(named.Path)
		if !ok {
			continue
		}
		for _, reading := range p.readings(path) {
			matches, err := reading.expand(p.Host)
			if err != nil {
				return fmt.Errorf("%s: %s: %w", named.Origin, text.Path(path), err)
			}
			for _, match := range matches {
				p.mount(overlay.Mount{Phase: phase, Kind: overlay.Hide, Source: match, Rule: named.Origin})
			}
		}
	}
	return nil
}

// checkNeverMount is for the ways into a sandbox that overlay does not judge.
func (p *planner) checkNeverMount(resolved string) error {
	for _, m := range p.Spec.Mounts {
		if m.Phase != overlay.Sealed || m.Kind != overlay.Hide {
			continue
		}
		if hidden, _ := p.Host.Resolve(m.Source); overlay.Within(hidden, resolved) {
			return fmt.Errorf("%s is never let into a sandbox (%s)", text.Path(resolved), m.Rule)
		}
	}
	return nil
}

// expand returns what the pattern matches, the folders that it cannot search, which
// a job may have closed, and the path as it stands: [id].env is a file's name too.
func (p pattern) expand(machine *host.Facts) ([]string, error) {
	path := filepath.Join(p.dir, p.words)
	if !strings.ContainsAny(p.words, "*?[") {
		return []string{path}, nil
	}
	if strings.Contains(p.words, "**") {
		return nil, text.Hint(errors.New("** would search a whole tree at each start"),
			"name each depth, as in *.pem and */*.pem, or hide the folder")
	}
	matches, closed, err := machine.Glob(p.dir, p.words)
	if _, missing := machine.Lstat(path); err != nil && missing != nil {
		return nil, err
	}
	matches = append(matches, closed...)
	if len(matches) > maxMatches {
		return nil, text.Hint(fmt.Errorf("it matches %d paths, and the limit is %d", len(matches), maxMatches),
			"hide the folder that holds them")
	}
	return append(matches, path), nil
}
