package policy

import (
	"errors"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
)

// Hidden returns what no job of a project may see, without symlinks: the
// never-mount paths and the credentials' files. It is for code that copies files
// to where a job will find them.
func Hidden(settings *config.Settings, project string) ([]string, error) {
	p, err := newPlanner(Request{Host: host.Read(), Settings: settings})
	if err != nil {
		return nil, err
	}
	p.project = project
	if err := p.hideAll(overlay.Sealed, settings.NeverMount); err != nil {
		return nil, err
	}
	var paths []string
	for _, m := range p.Spec.Mounts {
		paths = append(paths, m.Source)
	}
	for _, file := range settings.Named.Credentials {
		paths = append(paths, file.Path)
	}
	var hidden []string
	for _, path := range paths {
		if resolved, err := p.Host.Resolve(path); err == nil && path != "" {
			hidden = append(hidden, resolved)
		}
	}
	return hidden, nil
}

// Masked returns what a project's jobs see only if the user says so, without
// symlinks: its masks, .env files and git's tokens. Each has what stands in for it, or nil.
func Masked(settings *config.Settings, dirs store.Dirs, project string) (map[string][]byte, error) {
	p, err := newPlanner(Request{Host: host.Read(), Settings: settings, Dirs: dirs, Dir: project})
	if err != nil {
		return nil, err
	}
	p.project = project
	err = errors.Join(p.maskSecrets(gitdir.Survey(project), config.GitProtected), p.hideAll(overlay.User, settings.Masks))
	masked := map[string][]byte{}
	for _, m := range p.Spec.Mounts {
		if resolved, err := p.Host.Resolve(m.Source); err == nil && m.Kind == overlay.Hide {
			masked[resolved] = m.Data
		}
	}
	return masked, err
}
