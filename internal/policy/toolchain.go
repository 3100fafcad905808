package policy

import (
	"cmp"
	"path/filepath"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// toolchains lets in the tools, settings and caches that the job calls for.
func (p *planner) toolchains() error {
	query := p.toolQuery()
	p.addNeeds(toolchain.Git(query, p.signsWithAgent()))
	if !p.hasImage() {
		p.addNeeds(toolchain.Detect(query))
	}
	if p.Dir != "" {
		p.afterRun(func(outcome plan.Outcome) []plan.Note { return remarkOnNeighbours(query, outcome) })
	}
	return nil
}

func (p *planner) toolQuery() toolchain.Query {
	query := toolchain.Query{
		Host: p.Host, State: p.Dirs.State, Presets: p.Settings.Presets, Bare: !p.isUsers() || p.hasImage(),
		Argv: p.Argv, Project: p.project, Dir: p.Dir, Home: p.home, Getenv: p.Host.Getenv,
		AnyCommand: p.Purpose == Session, Shown: p.shows, Untrusted: p.Spec.Untrusted(),
		Proxied: p.isProxied(),
	}
	for _, variable := range p.Settings.Env {
		query.UserEnv = append(query.UserEnv, variable.Name)
	}
	if p.project == p.projectDest {
		query.Writable = []string{p.project, cmp.Or(p.wayToProject, p.project)}
	}
	for _, bind := range p.Settings.Binds {
		switch source, _ := p.fromProject(bind.Source); {
		case bind.Dest != "" && bind.Dest != source:
		case bind.Writable:
			query.Writable = append(query.Writable, source)
		default:
			query.Readable = append(query.Readable, source)
		}
	}
	return query
}

func (p *planner) addNeeds(needs toolchain.Needs) {
	for _, m := range needs.Mounts {
		// A clone covers the host's folder of its name, and a mount point in it would become the agent's work.
		if p.Purpose != Session || p.project == p.projectDest || m.Source == "" || !overlay.Within(p.projectDest, cmp.Or(m.Dest, m.Source)) {
			p.mount(m)
		}
	}
	p.toolCaches = append(p.toolCaches, needs.Caches...)
	for _, line := range needs.Notices {
		p.notice("%s", line)
	}
	for _, variable := range needs.Env {
		p.setenv(variable.Name, variable.Value)
	}
	p.toolSettings = append(p.toolSettings, needs.Settings...)
	p.remarks = append(p.remarks, needs.Remarks...)
	for _, script := range needs.Scripts {
		p.afterRun(func(outcome plan.Outcome) []plan.Note {
			if !outcome.Failed || outcome.View.Has(script) {
				return nil
			}
			return []plan.Note{plan.Hintf("the job could not see %s; to let it in, add --ro %s", filepath.Base(script), text.ShellPath(script))}
		})
	}
	for _, install := range needs.Installs {
		p.afterRun(func(outcome plan.Outcome) []plan.Note { return remarkOn(install, outcome.View) })
	}
}

// caches mounts the project's own folder for each cache, over the host's where overlays work.
func (p *planner) caches() error {
	if len(p.toolCaches) == 0 {
		return nil
	}
	mounts := cache.Mounts(p.Dirs, p.project, p.toolCaches, func(dir string) bool {
		lower, err := p.Host.Resolve(dir)
		return err == nil && p.isDir(dir) && p.Host.CanLayer(p.Spec.Bwrap, lower, p.Dirs.Data)
	})
	p.mount(mounts...)
	p.effect(plan.LeaseCaches{Caches: p.toolCaches, Mounts: mounts})
	return nil
}

// remarkOn tells of an install that cannot have reached the host.
func remarkOn(install toolchain.Install, view *overlay.View) []plan.Note {
	if m := view.At(install.Into); m.Kind == overlay.Writable && m.CopyOf == "" {
		return nil
	}
	into := text.ShellPath(install.Into)
	return []plan.Note{
		plan.Noticef("%s left nothing on the host: the job cannot write the real %s", install.Command, into),
		plan.Hintf("to install there, add --rw %s", into),
	}
}

// remarkOnNeighbours tells a build that failed of the path dependencies that it
// could not see. Jobs write the manifests, so letting one in is up to the user.
func remarkOnNeighbours(query toolchain.Query, outcome plan.Outcome) (lines []plan.Note) {
	if !outcome.Failed {
		return nil
	}
	for _, neighbour := range toolchain.Neighbours(query) {
		if len(outcome.View.Places(neighbour.Manifest)) == 0 {
			dir := text.ShellPath(filepath.Dir(neighbour.Manifest))
			lines = append(lines, plan.Hintf("%s names a folder outside the project; to let it in, add --ro %s",
				filepath.Base(neighbour.NamedIn), dir))
		}
	}
	return lines
}
