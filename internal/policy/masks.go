package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxMatches keeps a pattern's masks well within overlay.MaxMounts.
const maxMatches = 200

func (p *planner) masks() error {
	for _, file := range p.Settings.Named.Credentials {
		p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: file.Path, Rule: file.Origin})
	}
	if err := p.hideAll(overlay.User, p.Settings.Masks); err != nil {
		return err
	}
	return p.hideAll(overlay.Sealed, p.Settings.NeverMount)
}

func (p *planner) hideAll(phase overlay.Phase, patterns []config.Path) error {
	for _, pattern := range patterns {
		path, ok := p.fromProject(pattern.Path)
		if !ok {
			continue
		}
		paths := []string{path}
		if p.projectDest != p.project && overlay.Within(p.projectDest, filepath.Dir(path)) { // as the job knows it
			paths = append(paths, p.project+path[len(p.projectDest):])
		}
		for _, path := range paths {
			matches, err := p.expand(path)
			if err != nil {
				return fmt.Errorf("%s: %s: %w", pattern.Origin, text.Path(path), err)
			}
			// The path counts as it stands too: [id].env is a file's name.
			for _, match := range append(matches, path) {
				p.mount(overlay.Mount{Phase: phase, Kind: overlay.Hide, Source: match, Rule: pattern.Origin})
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
		if hidden, _ := overlay.Resolve(m.Source); overlay.Within(hidden, resolved) {
			return fmt.Errorf("%s is never let into a sandbox (%s)", text.Path(resolved), m.Rule)
		}
	}
	return nil
}

// expand returns what a pattern matches. The folders that we put in front of
// the user's words are no part of the pattern, whatever is in their names.
func (p *planner) expand(path string) ([]string, error) {
	base := "/"
	for _, dir := range []string{p.home, p.project, p.Dir} {
		if overlay.Within(dir, path) && len(dir) > len(base) {
			base = dir
		}
	}
	pattern := strings.TrimPrefix(path[len(base):], "/")
	if !strings.ContainsAny(pattern, "*?[") {
		return nil, nil
	}
	if strings.Contains(pattern, "**") {
		return nil, text.Hint(errors.New("** would search a whole tree at each start"),
			"name each depth, as in *.pem and */*.pem, or hide the folder")
	}
	matches, err := fs.Glob(os.DirFS(base), pattern)
	if _, missing := os.Lstat(path); err != nil && missing != nil {
		return nil, err
	}
	if len(matches) > maxMatches {
		return nil, text.Hint(fmt.Errorf("it matches %d paths, and the limit is %d", len(matches), maxMatches),
			"hide the folder that holds them")
	}
	for i, match := range matches {
		matches[i] = filepath.Join(base, match)
	}
	return matches, nil
}
