package session

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
	"sylph-sbx/overlay"
)

// Setup is a launch with the config and the brief as they are now.
type Setup struct {
	Settings *config.Settings
	Targets  []notify.Target
	Agent    *agent.Agent
	API      *gateway.Model // nil if the agent's requests do not pass the gateway
	OwnLogin bool           // the agent holds a login of its own instead
	Brief    string
	Plan     *plan.Plan
}

// NewSetup plans the agent's sandbox, and finds what would keep the agent from starting.
func NewSetup(dirs store.Dirs, l Launch, settings *config.Settings, record store.Session) (*Setup, error) {
	s := &Setup{Settings: settings}
	var err error
	if s.Targets, err = notify.Parse(settings.Session.Notify); err != nil {
		return s, err
	}
	if s.Agent, err = findAgent(settings, record); err != nil {
		return s, err
	}
	if settings.Cow.Enabled && record.Workspace.Volume != "" {
		return s, text.Hint(errors.New("--cow cannot keep a session from writing to its --workspace volume"),
			"leave out --workspace, and the session gets a clone of its own")
	}
	if err := s.findAPI(l, record); err != nil {
		return s, err
	}
	if s.Plan, err = l.Resolve(dirs, s.request(), record); err != nil {
		return s, err
	}
	if err := s.ReadBrief(l.Project); err != nil {
		return s, err
	}
	if isBlank(s.Brief) && !record.Interactive && l.FollowUp == "" {
		return s, text.Hint(fmt.Errorf("%s has no prompt, and no terminal to be given one on", record.Agent),
			"pass --prompt TEXT or --prompt-file FILE")
	}
	if record.Interactive {
		if err := checkTmux(settings); err != nil {
			return s, err
		}
	}
	return s, nil
}

func findAgent(settings *config.Settings, record store.Session) (*agent.Agent, error) {
	var sources []string
	for _, clone := range record.Clones {
		sources = append(sources, clone.Source)
	}
	return agent.Find(record.Agent, settings, sources...)
}

// request is what the setup adds to the plan of the agent's sandbox.
func (s *Setup) request() policy.Request {
	return policy.Request{Settings: s.Settings, Agent: s.Agent, OwnLogin: s.OwnLogin, Model: s.API}
}

// BesideAgent asks for a sandbox like the agent's, for a hook or an action: it has
// the agent's program if that is still there, and no model.
func BesideAgent(settings *config.Settings, record store.Session) policy.Request {
	request := policy.Request{Settings: settings}
	if found, err := findAgent(settings, record); err == nil {
		if _, err := found.Mounts(); err == nil {
			request.Agent = found
		}
	}
	return request
}

// CredentialError is a failure that only a working key mends.
type CredentialError struct{ error }

func (e CredentialError) Unwrap() error { return e.error }

func (s *Setup) findAPI(l Launch, record store.Session) (err error) {
	s.API, err = s.Agent.ModelFor(record.AgentState.Path)
	if errors.Is(err, agent.ErrNoCredential) {
		if !record.Interactive && !s.Agent.LoggedIn(record.AgentState.Path) {
			return text.Hint(CredentialError{err}, "or log in once on a terminal, and pass the same --agent-state from then on: %s",
				command("spawn", record.Agent, "--agent-state", record.Agent+"-login"))
		}
		s.OwnLogin = true
	} else if err != nil {
		return CredentialError{err}
	}
	// A pipeline's shell steps spend nothing, so its limit need not refuse them.
	limited := s.Settings.Session.MaxCost > 0 || l.Group != nil && l.Group.MaxCost > 0 && !agent.IsScript(record.Agent)
	if limited && s.API == nil {
		return text.Hint(fmt.Errorf("--max-cost cannot hold: what %s spends is not metered", record.Agent),
			"only %s are, with a key or token that stays at the gateway; use --timeout instead", agent.Metered())
	}
	return nil
}

// Resolve plans a sandbox of the session.
func (l Launch) Resolve(dirs store.Dirs, request policy.Request, record store.Session) (*plan.Plan, error) {
	// Each clone is a mount point, so that the agent cannot put a link in its place.
	folders := []Share{{record.Workspace.Path, record.Workspace.Dest}}
	for _, clone := range record.Clones {
		if clone.Ready && clone.Dir != "." {
			folders = append(folders, Share{CloneDir(record, clone), path.Join(record.Workspace.Dest, clone.Dir)})
		}
	}
	if len(record.Clones) == 1 {
		slices.Reverse(folders) // the first is the project, where the agent starts
	}
	var own []overlay.Mount
	for _, folder := range append(folders, l.Shares...) {
		own = append(own, overlay.Mount{
			Phase: overlay.Work, Kind: overlay.Writable, Source: folder.Source, Dest: folder.Dest, Rule: "session",
		})
	}
	request.Purpose, request.Host, request.Dirs, request.StartedIn = policy.Session, host.Read(), dirs, l.PWD
	if request.Session = record.Name; request.Argv == nil {
		request.Argv = []string{record.Agent}
	}
	request.Own = append(own, agent.StateMount(record.AgentState.Path))
	request.Own = append(request.Own, work.Of(dirs, record).Mounts()...)
	return policy.Resolve(request)
}

// CloneDir is where a clone lies on the host.
func CloneDir(record store.Session, clone store.Clone) string {
	return filepath.Join(record.Workspace.Path, clone.Dir)
}

func checkTmux(settings *config.Settings) error {
	if _, err := exec.LookPath("tmux"); err != nil && settings.Image == "" && settings.Rootfs == "" {
		return text.Hint(errors.New("an interactive session needs tmux, which is not on PATH"),
			"install tmux, or pass --background and a prompt")
	}
	return nil
}

// Script runs source with sh.
func Script(source string, env ...string) job.Command {
	argument, variable := text.Script(source)
	return job.Command{Argv: []string{"sh", "-c", argument}, Env: append(env, variable)}
}

// Replan returns the setup under a launch with more flags. The agent keeps its API.
func (s Setup) Replan(dirs store.Dirs, l Launch, record store.Session) (_ *Setup, err error) {
	if s.Settings, err = l.Settings(); err != nil {
		return nil, err
	}
	if s.Plan, err = l.Resolve(dirs, s.request(), record); err != nil {
		return nil, err
	}
	return &s, s.fitsBudget()
}

// Turn is what each turn of the agent starts from.
func (s *Setup) Turn(l Launch, record store.Session) agent.Turn {
	return agent.Turn{
		State: record.AgentState.Path, Dir: s.Plan.Spec.Dir, Project: s.Plan.Spec.Project, Args: l.Args,
		Model: s.Settings.Session.Model, Interactive: record.Interactive, API: s.API,
	}
}

// checkProtected finds a slip in --protect before there is a session, where it can:
// in a checkout that is about to be taken as it is.
func checkProtected(asked config.Session, record store.Session) error {
	if len(asked.Protect) > 0 && asked.Verify == "" {
		return errors.New("--protect needs a --verify")
	}
	if len(record.Clones) != 1 || record.Iteration > 0 || record.Clones[0].Ready && !record.Clones[0].Here || asked.Branch != "" || asked.Setup != "" || record.Workspace.Volume != "" {
		return nil
	}
	source := record.Clones[0].Source
	if _, err := os.Lstat(filepath.Join(source, ".git")); err != nil {
		return nil
	}
	for _, protected := range asked.Protect {
		for at := protected; at != "."; at = filepath.Dir(at) {
			entries, err := os.ReadDir(filepath.Join(source, filepath.Dir(at)))
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			if err == nil && !slices.Contains(names, filepath.Base(at)) {
				return fmt.Errorf("--protect %s: there is no such path; %s has: %s", text.Path(protected),
					text.Path(filepath.Join(source, filepath.Dir(at))), text.Line(strings.Join(names, " "), MaxDetail))
			}
		}
	}
	return nil
}
