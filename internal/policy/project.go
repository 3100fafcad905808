package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// placeProject chooses the one writable folder, and where the job starts.
func (p *planner) placeProject() error {
	if err := p.placeOwn(); err != nil {
		return err
	}
	if p.Dir != "" {
		if err := p.findProject(); err != nil {
			return err
		}
		p.projectDest = filepath.Clean(cmp.Or(p.Settings.Project.Dest, p.project))
		p.mount(overlay.Mount{
			Phase: overlay.Work, Kind: overlay.Writable, Source: p.project, Dest: p.projectDest, Rule: "the project",
		})
	}
	p.keepWayToProject(cmp.Or(p.StartedIn, p.typedDir()))
	p.Spec.Project = p.project
	p.Spec.Dir = cmp.Or(p.projectDest, p.home)
	if overlay.Within(p.project, p.Dir) {
		p.Spec.Dir = p.inSandbox(p.Dir)
	}
	if dir := p.Settings.Chdir; filepath.IsAbs(dir) {
		p.Spec.Dir = p.inSandbox(filepath.Clean(dir))
	} else {
		p.Spec.Dir = filepath.Join(p.Spec.Dir, dir)
	}
	return nil
}

func (p *planner) findProject() error {
	enclosing, ok := host.Project(p.Dir)
	asked := p.Settings.Project
	if asked.Source == "" && !ok {
		return text.Hint(fmt.Errorf("%s is too wide to be the project: the job could read and write all of it", enclosing),
			"change to a project's folder, or name one with --project DIR")
	}
	if !filepath.IsAbs(asked.Source) {
		// After `cd build`, a link that a job left there would choose the project.
		if typed := p.typedDir(); typed != "" {
			if _, err := p.resolveSource(typed); err != nil {
				return fmt.Errorf("the way to the current folder: %w", err)
			}
		}
		if asked.Source == "" {
			p.project = enclosing
			return nil
		}
		asked.Source = filepath.Join(enclosing, asked.Source)
	}
	untrusted := []string{p.Dirs.Data}
	if ok {
		untrusted = append(untrusted, enclosing)
	}
	var err error
	if p.project, err = p.resolveSource(asked.Source, untrusted...); err != nil {
		return fmt.Errorf("%s: %w", asked.Origin, err)
	}
	if info, err := p.Host.Stat(p.project); err != nil || !info.IsDir() || p.project == "/" {
		return fmt.Errorf("%s: %s is no folder that can be a project; name an existing one below /",
			asked.Origin, text.Path(asked.Source))
	}
	return nil
}

// resolveSource is overlay.Resolve that also refuses a link out of a checkout,
// since any checkout may have been an earlier job's project.
func (p *planner) resolveSource(path string, untrusted ...string) (string, error) {
	resolved, links, _ := p.Host.Links(path)
	for _, link := range links {
		checkout := gitdir.Root(filepath.Dir(link))
		if checkout == "" || overlay.Within(checkout, resolved) {
			continue
		}
		if _, ok := host.Project(checkout); ok {
			return p.Host.Resolve(path, checkout)
		}
	}
	return p.Host.Resolve(path, untrusted...)
}

// typedDir returns the caller's folder as the shell spells it, if that is through a symlink.
func (p *planner) typedDir() string {
	typed := p.Host.Getenv("PWD")
	if typed == p.Dir || !filepath.IsAbs(typed) {
		return ""
	}
	if dir, _ := p.Host.Resolve(typed); dir != p.Dir {
		return ""
	}
	return typed
}

// keepWayToProject makes "$PWD/file" work when the shell came to the project through a symlink.
func (p *planner) keepWayToProject(typed string) {
	inProc := func(link string) bool { return overlay.Within("/proc", link) } // where none can be made
	for ; filepath.IsAbs(typed); typed = filepath.Dir(typed) {
		resolved, links, _ := p.Host.Links(typed)
		if len(links) == 0 || !overlay.Within(p.projectDest, resolved) || slices.ContainsFunc(links, inProc) {
			break
		}
		p.wayToProject = typed
	}
	if p.wayToProject != "" {
		p.mount(overlay.Mount{Phase: overlay.Work, Kind: overlay.Folder, Source: p.wayToProject, Rule: "the way to the project"})
	}
}

// keepPWD gives a command its folder as the shell spells it. Compilers write that
// path into their output, and CMake and Go know a build by it.
func (p *planner) keepPWD() error {
	if typed := p.typedDir(); typed != "" && p.Spec.Dir == p.Dir && (typed == "/proc/self/cwd" || p.shows(typed)) {
		p.Spec.PWD = typed
	}
	return nil
}

// checkProjectCovered names the way out when a wide rule of the user's covers
// the project, unless the user has bound some of it again.
func (p *planner) checkProjectCovered() error {
	var hidden, readOnly string
	for _, m := range p.Spec.Mounts {
		if m.Phase != overlay.User || p.Dir == "" {
			continue
		}
		switch source, _ := p.Host.Resolve(m.Source); {
		case m.Kind != overlay.Hide && overlay.Within(p.project, source):
			return nil
		case m.Kind == overlay.Hide && overlay.Within(source, p.project),
			isMoved(m) && overlay.Within(m.Dest, filepath.Dir(p.projectDest)):
			hidden = fmt.Sprintf("%s: %s holds the project", m.Rule, text.Path(destOf(m)))
		case m.Kind == overlay.ReadOnly && m.Dest == "" && overlay.Within(source, p.projectDest):
			readOnly = fmt.Sprintf("%s (%s) made the project read-only", text.Path(m.Source), m.Rule)
		}
	}
	if hidden != "" && overlay.Within(p.projectDest, p.Spec.Dir) {
		return text.Hint(errors.New(hidden), "to keep the project in view, add --rw %s", text.Quote(p.project))
	}
	if readOnly != "" {
		p.afterRun(func(outcome plan.Outcome) []plan.Note {
			if !outcome.Failed {
				return nil
			}
			return []plan.Note{plan.Hintf("%s; if the job writes there, add --rw %s", readOnly, text.Quote(p.project))}
		})
	}
	return nil
}

// inSandbox returns where the job sees a host path, if that is in the project.
func (p *planner) inSandbox(path string) string {
	if !overlay.Within(p.project, path) {
		return path
	}
	return filepath.Join(p.projectDest, path[len(p.project):])
}
