// Package policy decides what a job gets: it turns settings and facts about the
// host into a job.Spec, one step and one file for each subject.
package policy

import (
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
)

// Request asks for a job.
type Request struct {
	Settings *config.Settings
	Dirs     store.Dirs
	Argv     []string

	// Dir is the caller's folder, without symlinks. If it is empty, as for a
	// session, the job does not see it.
	Dir string
	// Session is the name of the session that the job serves, and selects the
	// defaults for sessions.
	Session string
	// Own are binds of our own folders, which the seal on those does not hold
	// for. Without Dir, the first is the project.
	Own []overlay.Mount
}

// Plan is a job to start.
type Plan struct {
	Spec    job.Spec
	Model   *gateway.Model // for job.Options, if the command is an agent
	Notices []string       // to show before the run
	// Prepare, if not nil, makes what the job needs. A dry run does not call it.
	Prepare func() error

	remarks []func(job.Result) []string
}

// Remarks returns what the user should know after the run.
func (p *Plan) Remarks(result job.Result) []string {
	var lines []string
	for _, remark := range p.remarks {
		lines = append(lines, remark(result)...)
	}
	return lines
}

// planner is what the steps share.
type planner struct {
	Request
	Plan

	home        string // as $HOME spells it
	project     string // on the host, without symlinks; empty if the job has none
	projectDest string // where the job sees it
	path        string // the job's PATH, before --env
}

// Resolve plans a job. It starts nothing.
func Resolve(request Request) (*Plan, error) {
	if err := request.Settings.Refusal; err != nil {
		return nil, err
	}
	home, err := host.Home()
	if err != nil {
		return nil, err
	}
	p := &planner{Request: request, home: home}
	p.Spec = job.Spec{Argv: p.Argv, Session: p.Session, Profile: p.Settings.Profile, Dirs: p.Dirs}
	// Mounts find their own order. For variables, a later step wins.
	for _, step := range []func() error{
		p.limits, p.placeProject, p.baseEnvironment, p.root, p.privateFolders, p.toolchains,
		p.git, p.features, p.network, p.runtime, p.user, p.agent, p.seal,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.letIntoRun()
	p.Spec.Bwrap, err = host.FindBwrap(p.Spec.Untrusted()...)
	return &p.Plan, err
}

// hasImage reports whether another root file system replaces the host's.
func (p *planner) hasImage() bool { return p.Settings.Image != "" || p.Settings.Rootfs != "" }

func (p *planner) root() error {
	switch {
	case p.hasImage():
		return p.image()
	case p.Settings.Mode == config.Blacklist:
		return p.blacklist()
	}
	return p.system()
}

func (p *planner) mount(mounts ...overlay.Mount) { p.Spec.Mounts = append(p.Spec.Mounts, mounts...) }

func (p *planner) setenv(name, value string) {
	p.Spec.Env = append(p.Spec.Env, config.EnvVar{Name: name, Value: config.Secret(value), Literal: true})
}

// passenv lets host variables in, by name or by PREFIX*.
func (p *planner) passenv(names ...string) {
	for _, name := range names {
		p.Spec.Env = append(p.Spec.Env, config.EnvVar{Name: name})
	}
}

// afterRun adds to the plan's Remarks.
func (p *planner) afterRun(remark func(job.Result) []string) { p.remarks = append(p.remarks, remark) }
