package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// sealConfig keeps the job from writing, replacing or making a file that
// configures a later job.
func (p *planner) sealConfig() error {
	dir, err := config.Dir()
	if err != nil {
		return err
	}
	s := sealer{planner: p, writable: p.writableSources()}
	if err := s.sealFolder(dir); err != nil {
		return err
	}
	for _, file := range p.Settings.Files {
		switch {
		case file.Layer != config.LayerProject:
			if err := s.sealFile(file.Path, "sylph-sbx's "+string(file.Layer)); err != nil {
				return err
			}
		// An untrusted file configures nothing, but the loss of a trusted one would.
		case file.State == config.FileLoaded || file.State == config.FileSkipped:
			p.protectInput(file.Path, "the project's trusted config")
		}
	}
	for _, input := range p.Settings.Named.Inputs {
		if path, ok := p.fromProject(input.Path); ok {
			p.protectInput(path, input.Origin)
			s.warnIfMade(path, input.Origin)
		}
	}
	if brief := p.Settings.Session.PromptFile; brief != "" && p.Purpose == Session {
		p.protectInput(brief, "the prompt file")
		file, _ := p.Host.Resolve(brief)
		return p.checkNeverMount(file)
	}
	return nil
}

// protectInput is for a file that people edit while jobs run: its replacement
// on the host warns, and does not end the job.
func (p *planner) protectInput(path, rule string) {
	p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Protect, Source: path, Rule: rule})
}

// writableSources returns the host paths that this job can write.
func (p *planner) writableSources() []string {
	var paths []string
	for _, m := range p.Spec.Mounts {
		if m.Kind == overlay.Writable {
			path, _ := p.Host.Resolve(m.Source)
			paths = append(paths, path)
		}
	}
	return paths
}

type sealer struct {
	*planner
	writable []string
	sealed   string // the config folder, without symlinks
}

// exposed reports whether the job could write at a path that has no symlinks.
func (s *sealer) exposed(path string) bool {
	return !overlay.Within(s.sealed, path) &&
		slices.ContainsFunc(s.writable, func(dir string) bool { return overlay.Within(dir, path) })
}

// warnIfMade is for an input that may be absent, where no mount can guard it.
func (s *sealer) warnIfMade(path, rule string) {
	if _, err := s.Host.Lstat(path); err == nil {
		return
	}
	if resolved, _ := s.Host.Resolve(path); !s.exposed(resolved) {
		return
	}
	s.afterRun(func(plan.Outcome) []plan.Note {
		if _, err := s.Host.Lstat(path); err != nil {
			return nil
		}
		return []plan.Note{plan.Warningf("%s was made during the run, and later jobs will read it (%s)", text.Path(path), rule)}
	})
}

func (s *sealer) sealFolder(dir string) error {
	const rule = "sylph-sbx's config folder"
	resolved, err := s.Host.Resolve(dir)
	if err != nil {
		return err
	}
	if s.exposed(resolved) && !s.Host.Exists(resolved) { // a guard needs something to stand on
		s.effect(plan.MakeFolder{Path: resolved, Why: "to keep the job from making " + rule})
	}
	if slices.ContainsFunc(s.writable, func(path string) bool { return overlay.Within(resolved, path) && s.isDir(path) }) {
		s.notice("%s stays read-only; to open the config, give --rw its file", text.Path(resolved))
	}
	s.sealed = resolved
	s.mount(overlay.Mount{Phase: overlay.Sealed, Kind: overlay.Protect, Source: resolved, Rule: rule})
	if _, err := s.holdWay(dir, rule); err != nil {
		return err
	}
	pipelines := filepath.Join(dir, "pipelines")
	entries, err := s.Host.ReadDir(pipelines)
	if err != nil {
		return nil // there are none
	}
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			if err := s.sealFile(filepath.Join(pipelines, entry.Name()), "a pipeline"); err != nil {
				return err
			}
		}
	}
	return s.sealFile(pipelines, "sylph-sbx's pipelines")
}

func (p *planner) isDir(path string) bool {
	info, err := p.Host.Stat(path)
	return err == nil && info.IsDir()
}

func (s *sealer) sealFile(path, rule string) error {
	file, err := s.holdWay(path, rule)
	if err != nil {
		return err
	}
	if _, err := s.Host.Lstat(file); err != nil {
		if overlay.Within(s.sealed, file) {
			return nil
		}
		dir := filepath.Dir(file)
		for _, err := s.Host.Lstat(dir); err != nil; _, err = s.Host.Lstat(dir) {
			dir = filepath.Dir(dir)
		}
		return text.Hint(s.holdFolder(dir, rule, "make "+text.Path(file)),
			"make that file, even empty, and it can be kept read-only")
	}
	s.openIfAsked(file)
	if s.exposed(file) {
		s.mount(overlay.Mount{Phase: overlay.Sealed, Kind: overlay.Protect, Source: file, Rule: rule})
	}
	return nil
}

// holdWay keeps each symlink on the way to path in place, and returns where they lead.
func (s *sealer) holdWay(path, rule string) (string, error) {
	resolved, links, err := s.Host.Links(path)
	if err != nil {
		return "", err
	}
	for _, link := range links {
		if err := s.holdFolder(filepath.Dir(link), rule, "replace the symlink "+text.Path(link)); err != nil {
			return "", text.Hint(err, "let the job write only folders below that one, or move the link")
		}
	}
	return resolved, nil
}

// holdFolder makes a folder read-only, which is the one way to guard a symlink
// or an absent file in it. In the first phase the guard holds through every
// wider bind, and leaves the narrower ones writable.
func (s *sealer) holdFolder(dir, rule, harm string) error {
	if !s.exposed(dir) {
		return nil
	}
	if slices.Contains(s.writable, dir) {
		return fmt.Errorf("a job that can write %s could %s (%s)", text.Path(dir), harm, rule)
	}
	s.mount(overlay.Mount{Phase: overlay.Base, Kind: overlay.Protect, Source: dir, Rule: "the way to " + rule})
	s.notice("%s is read-only, or the job could %s (%s)", text.Path(dir), harm, rule)
	return nil
}

// openIfAsked honours a --rw flag that names a config file itself.
func (s *sealer) openIfAsked(file string) {
	for _, bind := range s.Settings.Binds {
		if !bind.Flag || !bind.Writable {
			continue
		}
		if named, _ := s.Host.Resolve(bind.Source); named != file || s.checkNeverMount(file) != nil {
			continue
		}
		for i := range s.Spec.Mounts {
			if m := &s.Spec.Mounts[i]; m.Phase == overlay.User && m.Source == bind.Source {
				m.Exempt = true
			}
		}
	}
}
