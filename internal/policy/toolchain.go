package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// toolchains lets in the tools, settings and caches that the job calls for.
func (p *planner) toolchains() error {
	query := p.toolQuery()
	p.addNeeds(toolchain.Git(query))
	// A job of our own, such as git in a clone, builds nothing.
	if isHelper := p.Dir == "" && p.Session == ""; !isHelper && !p.hasImage() {
		p.addNeeds(toolchain.Detect(query))
	}
	if p.Dir != "" {
		p.afterRun(func(result job.Result) []string { return p.remarkOnNeighbours(query, result) })
	}
	return nil
}

func (p *planner) toolQuery() toolchain.Query {
	query := toolchain.Query{
		Argv: p.Argv, Project: p.project, Dir: p.Dir, Home: p.home, Getenv: os.Getenv,
		AnyCommand: p.Session != "", Shown: p.systemShows, Untrusted: p.Spec.Untrusted(),
		Proxied: gateway.Policy{Mode: p.netMode()}.Proxied(),
	}
	for _, variable := range p.Settings.Env {
		query.UserEnv = append(query.UserEnv, variable.Name)
	}
	return query
}

func (p *planner) addNeeds(needs toolchain.Needs) {
	p.mount(needs.Mounts...)
	p.Spec.Caches = append(p.Spec.Caches, needs.Caches...)
	p.Notices = append(p.Notices, needs.Notices...)
	for _, variable := range needs.Env {
		p.setenv(variable.Name, variable.Value)
	}
	for _, install := range needs.Installs {
		p.afterRun(func(job.Result) []string { return p.remarkOn(install) })
	}
}

// systemShows reports whether the root has a host path at its own place, and
// also what that leads to.
func (p *planner) systemShows(path string) bool {
	shows := func(path string) bool {
		return !p.hasImage() && inEtcCopy(path) || slices.ContainsFunc(p.Spec.Mounts, func(m overlay.Mount) bool {
			inPlace := m.Dest == "" || m.Dest == m.Source
			return m.Phase == overlay.Base && m.Kind == overlay.ReadOnly && inPlace && overlay.Within(m.Source, path)
		})
	}
	if !shows(path) {
		return false
	}
	resolved, err := overlay.Resolve(path)
	return err == nil && shows(resolved)
}

// remarkOn tells of an install that cannot have reached the host.
func (p *planner) remarkOn(install toolchain.Install) []string {
	view, err := p.Spec.Preview()
	if err != nil || view.At(install.Into).Kind == overlay.Writable {
		return nil
	}
	into := text.ShellPath(install.Into)
	return []string{
		fmt.Sprintf("%s left nothing on the host: the job cannot write the real %s", install.Command, into),
		"hint: to install there, add --rw " + into,
	}
}

// remarkOnNeighbours tells a build that failed of the path dependencies that it
// could not see. Jobs write the manifests, so letting one in is up to the user.
func (p *planner) remarkOnNeighbours(query toolchain.Query, result job.Result) (lines []string) {
	if result.Cause != job.Exit || result.ExitCode == 0 {
		return nil
	}
	neighbours := toolchain.Neighbours(query)
	if len(neighbours) == 0 {
		return nil
	}
	view, err := p.Spec.Preview()
	if err != nil {
		return nil
	}
	for _, neighbour := range neighbours {
		if len(view.Places(neighbour.Manifest)) == 0 {
			dir := text.ShellPath(filepath.Dir(neighbour.Manifest))
			lines = append(lines, fmt.Sprintf("hint: %s names a folder outside the project; to let it in, add --ro %s",
				filepath.Base(neighbour.NamedIn), dir))
		}
	}
	return lines
}
