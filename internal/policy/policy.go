// Package policy decides what a job gets: it turns settings and facts about the
// host into a plan, one step and one file for each subject. It changes nothing.
package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/scope"
)

// Purpose is what a job is for. It selects the steps that plan it.
type Purpose int

// The purposes.
const (
	Command  Purpose = iota // the user's command, in the caller's project
	Session                 // an agent, with its hooks and actions, in folders of its own
	Helper                  // a program of ours, such as git in a clone
	Build                   // a step of an image's build
	CapsOnly                // a Command with no sandbox
	Trial                   // doctor's proof that a sandbox starts
)

// Request asks for a job.
type Request struct {
	Purpose  Purpose
	Host     *host.Facts
	Settings *config.Settings // nil: no config applies
	Dirs     store.Dirs
	Argv     []string

	Dir   string     // Command: the caller's folder, without symlinks
	Layer plan.Layer // if not nil, it takes the writes to the project
	// Own are binds of our own folders, which the seal on those does not hold
	// for. The first is the project of a Session or Helper.
	Own []overlay.Mount

	Session   string         // Session: its name
	StartedIn string         // Session: its spawner's folder, as the shell spelt it
	Agent     *agent.Agent   // Session: nil if it cannot be found, and a hook must still run
	OwnLogin  bool           // Session: the agent holds a login, and must reach its vendor
	Model     *gateway.Model // Session: the API at the gateway, if any
	SkipQueue bool           // Session: for a hook, which must not hold up a stop

	Help  Help      // Helper
	Build BuildStep // Build
}

type step func(*planner) error

// steps plan a job of each purpose. Mounts find their own order. For variables,
// a later step wins.
var steps = map[Purpose][]step{
	Command:  slices.Concat(usersSteps, []step{(*planner).pipes, (*planner).tellLosses, (*planner).agent}, lastSteps, []step{(*planner).keepPWD}),
	CapsOnly: {(*planner).limits, (*planner).unconfined, (*planner).keepPWD},
	Session:  slices.Concat(usersSteps, []step{(*planner).session, (*planner).warnOfLostWrites}, lastSteps),
	Helper: slices.Concat([]step{
		(*planner).limits, (*planner).placeOwn, (*planner).baseEnvironment, (*planner).system, (*planner).privateFolders,
		(*planner).runtime, (*planner).help, (*planner).neverMount,
	}, lastSteps),
	Build: slices.Concat([]step{
		(*planner).limits, (*planner).locks, (*planner).baseEnvironment, (*planner).buildRoot, (*planner).network,
		(*planner).buildRuntime, (*planner).secrets, (*planner).masks, (*planner).neverMount,
	}, lastSteps),
	Trial: slices.Concat([]step{
		(*planner).limits, (*planner).baseEnvironment, (*planner).system, (*planner).privateFolders,
		(*planner).runtime, (*planner).trial,
	}, lastSteps),
}

var (
	usersSteps = []step{
		(*planner).limits, (*planner).locks, (*planner).placeProject, (*planner).baseEnvironment, (*planner).root,
		(*planner).privateFolders, (*planner).toolchains, (*planner).git, (*planner).features, (*planner).network,
		(*planner).runtime, (*planner).user,
	}
	// lastSteps depend on all that was let in. The first two run while closeSystem would wait.
	lastSteps = []step{
		(*planner).bwrap, (*planner).caches, (*planner).closeSystem, (*planner).etcMountPoints, (*planner).seal,
		(*planner).certificates, (*planner).letIntoRun, (*planner).copyOnWrite, (*planner).tellNews,
	}
)

// planner is what the steps share.
type planner struct {
	Request
	plan.Plan

	home         string // as $HOME spells it
	project      string // on the host, without symlinks; empty if the job has none
	projectDest  string // where the job sees it
	wayToProject string // a path that leads into it through symlinks, if the caller came by one
	path         string // the job's PATH, before --env
	toolCaches   []cache.Cache
	toolSettings []string            // see toolchain.Needs
	remarks      []string            // to tell only if the project's last runs did not
	survey       *gitdir.Project     // see gitSurvey
	gitIgnores   map[string][]string // by info/exclude file, the paths in its checkout to add
	search       chan finding        // of the data trees, if the job has them

	view   *overlay.View // of the first viewed mounts; see shows
	viewed int
}

// Resolve plans a job.
func Resolve(request Request) (*plan.Plan, error) {
	p, err := newPlanner(request)
	if err = cmp.Or(err, p.Settings.Refusal); err != nil {
		return nil, err
	}
	if p.Settings.CapsOnly && p.Purpose == Command {
		p.Purpose = CapsOnly
	} else if p.Settings.CapsOnly && p.Purpose != Helper {
		return nil, text.Hint(errors.New("caps-only is for plain commands: a session or a build always has a sandbox"),
			"leave it out, or give --caps-only=false")
	}
	if err := p.run(steps[p.Purpose]...); err != nil {
		return nil, err
	}
	if request.Settings == nil {
		p.Spec.Budget = scope.Limits{} // or the default would replace the user's, for all jobs
	}
	return &p.Plan, nil
}

func newPlanner(request Request) (p *planner, err error) {
	p = &planner{Request: request, home: request.Build.Home}
	p.Settings = cmp.Or(p.Settings, &config.Settings{})
	p.Spec = plan.Spec{Argv: p.Argv, Session: p.Session, Profile: p.Settings.Profile, Dirs: p.Dirs, Host: p.Host}
	p.Spec.Mounts = make([]overlay.Mount, 0, 48) // a usual job's
	if p.Purpose != Build {
		p.home, err = p.Host.Home()
	}
	return p, err
}

func (p *planner) run(steps ...step) error {
	for _, step := range steps {
		if err := step(p); err != nil {
			return err
		}
	}
	return nil
}

// isUsers reports whether the job runs what the user chose, in the root that they chose.
func (p *planner) isUsers() bool { return p.Purpose == Command || p.Purpose == Session }

// hasImage reports whether another root file system replaces the host's.
func (p *planner) hasImage() bool {
	return p.Purpose == Build || p.isUsers() && (p.Settings.Image != "" || p.Settings.Rootfs != "")
}

// showsHost reports whether the root is the whole host's, as in blacklist mode.
func (p *planner) showsHost() bool {
	return p.isUsers() && p.Settings.Mode == config.Blacklist && !p.hasImage()
}

func (p *planner) root() error {
	switch {
	case p.hasImage():
		return p.image()
	case p.showsHost():
		return p.blacklist()
	}
	return p.system()
}

// bwrap follows every writable bind, since a job may have put a bwrap in one.
func (p *planner) bwrap() (err error) {
	file := filepath.Join(p.Dirs.State, "bwrap.json")
	var known host.Bwrap
	record, _ := p.Host.ReadFile(file)
	_ = json.Unmarshal(record, &known) // then it is asked again
	if p.Spec.Bwrap, err = p.Host.Bwrap(known, p.Spec.Untrusted()...); err == nil && p.Spec.Bwrap != known {
		record, err = json.Marshal(p.Spec.Bwrap)
		p.effect(plan.WriteState{Path: file, Data: record, What: "what bubblewrap can do"})
	}
	return err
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

func (p *planner) effect(effect plan.Effect) { p.Effects = append(p.Effects, effect) }

func (p *planner) notice(format string, args ...any) {
	p.Notes = append(p.Notes, plan.Noticef(format, args...))
}

func (p *planner) afterRun(audit plan.Audit) { p.Audits = append(p.Audits, audit) }
