package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const secretsDir = "/run/secrets"

// user adds the binds, masks and variables that the user asked for.
func (p *planner) user() error {
	err := p.run((*planner).binds, (*planner).volumes, (*planner).secrets, (*planner).masks, (*planner).neverMount,
		(*planner).checkProjectCovered, (*planner).variables, (*planner).sealConfig)
	if err != nil {
		return err
	}
	p.ignoreMountPoints()
	return nil
}

// fromProject makes a path absolute, unless it is relative and the job has no project.
func (p *planner) fromProject(path string) (_ string, ok bool) {
	if filepath.IsAbs(path) {
		return path, true
	}
	return filepath.Join(p.project, path), p.project != ""
}

// jobWritable returns the folders that this job can write, or a job of another profile.
func (p *planner) jobWritable() []string {
	dirs := p.Spec.Untrusted()
	for _, dir := range p.Settings.Named.Writable {
		if dir, err := p.Host.Resolve(dir); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// A source is a file of the host that the user named.
type source struct {
	named, resolved string
	fs.FileInfo
}

// findSource returns nil if an optional path is absent.
func (p *planner) findSource(path config.Path, untrusted []string) (*source, error) {
	named, ok := p.fromProject(path.Path)
	if !ok && path.Optional {
		return nil, nil
	}
	if !ok {
		return nil, fmt.Errorf("%s: %s is relative, and this job has no project; write an absolute path",
			path.Origin, text.Path(path.Path))
	}
	resolved, err := p.resolveSource(named, untrusted...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Origin, err)
	}
	info, err := p.Host.Stat(named)
	switch {
	case err == nil:
		return &source{named, resolved, info}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %s: %w", path.Origin, text.Path(named), errors.Unwrap(err))
	case path.Optional:
		return nil, nil
	}
	err = fmt.Errorf("%s: %s does not exist", path.Origin, text.Path(named))
	if strings.Contains(path.Path, ":") {
		return nil, text.Hint(err, "in SRC:DEST, the destination is an absolute path")
	}
	return nil, text.Hint(err, "make it or mend the path; in a config file, a leading - makes a path optional")
}

func sourceOf(bind config.Bind) config.Path {
	return config.Path{Path: bind.Source, Optional: bind.Optional, Origin: bind.Origin}
}

// mountForUser adds a mount in place of an earlier one of the user's at that
// destination, so that a later layer wins.
func (p *planner) mountForUser(m overlay.Mount) {
	m.Phase = overlay.User
	p.Spec.Mounts = slices.DeleteFunc(p.Spec.Mounts, func(earlier overlay.Mount) bool {
		return earlier.Phase == overlay.User && destOf(earlier) == destOf(m) && !earlier.Exempt
	})
	p.mount(m)
}

func destOf(m overlay.Mount) string { return cmp.Or(m.Dest, m.Source) }

// refuseTwo refuses a destination that a rule of another kind has taken.
func (p *planner) refuseTwo(dest, rule string) error {
	for _, m := range p.Spec.Mounts {
		if m.Phase == overlay.User && destOf(m) == dest {
			return fmt.Errorf("%s and %s are both at %s; give one another destination", m.Rule, rule, text.Path(dest))
		}
	}
	return nil
}

func (p *planner) binds() error {
	if len(p.Settings.Binds) == 0 {
		return nil
	}
	untrusted := p.jobWritable()
	for _, bind := range p.Settings.Binds {
		found, err := p.findSource(sourceOf(bind), untrusted)
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		if found.resolved == "/" && bind.Dest == "" {
			return text.Hint(fmt.Errorf("%s: / would cover the sandbox's own /proc, /dev and /run", bind.Origin),
				"--blacklist shows the whole host, read-only")
		}
		m := overlay.Mount{Kind: overlay.ReadOnly, Source: found.named, Dest: bind.Dest, Rule: bind.Origin}
		// A part of the project is meant where the job sees the project.
		if m.Dest == "" && p.projectDest != p.project && overlay.Within(p.project, found.resolved) {
			m.Dest = p.inSandbox(found.resolved)
		}
		switch {
		case bind.Writable && found.Mode()&fs.ModeDevice != 0:
			m.Kind = overlay.Device
		case bind.Writable:
			m.Kind = overlay.Writable
		}
		p.mountForUser(m)
	}
	return nil
}

func (p *planner) volumes() error {
	taken := map[string]bool{}
	for _, volume := range slices.Backward(p.Settings.Volumes) {
		if taken[volume.Dest] {
			continue
		}
		taken[volume.Dest], volume = true, volume.In(p.project)
		m := overlay.Mount{
			Phase: overlay.User, Kind: overlay.Writable, Source: p.Dirs.VolumePath(volume.Name), Dest: volume.Dest,
			Exempt: true, Rule: "the volume " + volume.Name,
		}
		if volume.ReadOnly {
			m.Kind = overlay.ReadOnly
		}
		if err := p.refuseTwo(m.Dest, m.Rule); err != nil {
			return err
		}
		p.mount(m)
		p.effect(plan.UseVolume{Name: volume.Name, Path: m.Source})
	}
	return nil
}

func (p *planner) secrets() error {
	var shown []overlay.Mount
	for _, secret := range p.Settings.Secrets {
		found, err := p.findSource(sourceOf(secret), p.jobWritable())
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		if err := checkPrivate(found); err != nil {
			return fmt.Errorf("%s: %w", secret.Origin, err)
		}
		m := overlay.Mount{
			Phase: overlay.User, Kind: overlay.ReadOnly, Source: found.named,
			Dest: cmp.Or(secret.Dest, filepath.Join(secretsDir, filepath.Base(found.named))), Rule: secret.Origin,
		}
		if slices.ContainsFunc(shown, func(s overlay.Mount) bool { return s.Source == m.Source && s.Dest == m.Dest }) {
			continue
		}
		if err := p.refuseTwo(m.Dest, m.Rule+" "+text.Path(m.Source)); err != nil {
			return err
		}
		shown = append(shown, m)
		p.mount(m)
	}
	return nil
}

func checkPrivate(file *source) error {
	if !file.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; for a folder use --ro", text.Path(file.named))
	}
	if mode := file.Mode().Perm(); mode&0o066 != 0 {
		return text.Hint(fmt.Errorf("%s is open to other users (mode %03o)", text.Path(file.named), mode),
			"chmod 600 %s", text.Quote(file.named))
	}
	return nil
}

// variables come last, so that they win over every preset; --env wins over a file.
func (p *planner) variables() error {
	for _, path := range p.Settings.EnvFiles {
		untrusted := p.jobWritable()
		found, err := p.findSource(path, untrusted)
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		vars, err := p.readEnvFile(found, untrusted)
		if err != nil {
			return fmt.Errorf("%s: %w", path.Origin, err)
		}
		p.Spec.Env = append(p.Spec.Env, vars...)
		p.protectInput(found.named, path.Origin)
	}
	p.Spec.Env = append(p.Spec.Env, p.Settings.Env...)
	return nil
}

// readEnvFile lets no file that a job may have written choose from the host's variables.
func (p *planner) readEnvFile(file *source, untrusted []string) ([]config.EnvVar, error) {
	if err := p.checkNeverMount(file.resolved); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(untrusted, func(dir string) bool { return overlay.Within(dir, file.resolved) }) {
		return config.ReadEnvFile(file.named)
	}
	vars, err := config.ReadExposedEnvFile(file.resolved)
	if slices.ContainsFunc(vars, func(v config.EnvVar) bool { return !v.Literal }) {
		return nil, text.Hint(fmt.Errorf("%s has a name with no value, and lies in a folder that jobs can write",
			text.Path(file.named)), "write NAME=VALUE there, and pass a variable of the host with --env NAME")
	}
	return vars, err
}
