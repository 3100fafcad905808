package policy

import (
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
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
