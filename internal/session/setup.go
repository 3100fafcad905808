package session

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// setup is a launch with the config and the brief as they are now. Spawn makes
// one to refuse early; the supervisor makes one for each iteration.
type setup struct {
	settings *config.Settings
	targets  []notify.Target
	agent    *agent.Agent
	api      *gateway.Model // nil if the agent's requests do not pass the gateway
	ownLogin bool           // the agent holds a login of its own instead
	brief    string
	plan     *plan.Plan
}

// newSetup returns what it has got so far along with an error.
func newSetup(l launch, settings *config.Settings, record store.Session) (*setup, error) {
	s := &setup{settings: settings}
	var err error
	if s.targets, err = notify.Parse(settings.Session.Notify); err != nil {
		return s, err
	}
	if s.agent, err = agent.Find(record.Agent, settings); err != nil {
		return s, err
	}
	if settings.Cow.Enabled && record.Workspace.Volume != "" {
		return s, text.Hint(errors.New("--cow cannot keep a session from writing to its --workspace volume"),
			"leave out --workspace, and the session gets a clone of its own")
	}
	if err := s.findAPI(l, record); err != nil {
		return s, err
	}
	if s.plan, err = resolve(l, s.request(), record); err != nil {
		return s, err
	}
	if err := s.readBrief(l.Project); err != nil {
		return s, err
	}
	if isBlank(s.brief) && !record.Interactive && l.FollowUp == "" {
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

// request is what the setup adds to the plan of the agent's sandbox.
func (s *setup) request() policy.Request {
	return policy.Request{Settings: s.settings, Agent: s.agent, OwnLogin: s.ownLogin, Model: s.api}
}

// besideAgent asks for a sandbox like the agent's, for a hook or an action: it has
// the agent's program if that is still there, and no model.
func besideAgent(settings *config.Settings, record store.Session) policy.Request {
	request := policy.Request{Settings: settings}
	if found, err := agent.Find(record.Agent, settings); err == nil {
		if _, err := found.Mounts(); err == nil {
			request.Agent = found
		}
	}
	return request
}

// credentialError is a failure that only a working key mends.
type credentialError struct{ error }

func (e credentialError) Unwrap() error { return e.error }

func (s *setup) findAPI(l launch, record store.Session) (err error) {
	s.api, err = s.agent.Model()
	if errors.Is(err, agent.ErrNoCredential) {
		if !record.Interactive && !s.agent.LoggedIn(record.AgentState.Path) {
			return text.Hint(credentialError{err}, "or log in once on a terminal, and pass the same --agent-state from then on: %s",
				command("spawn", record.Agent, "--agent-state", record.Agent+"-login"))
		}
		s.ownLogin = true
	} else if err != nil {
		return credentialError{err}
	}
	// A pipeline's shell steps spend nothing, so its limit need not refuse them.
	limited := s.settings.Session.MaxCost > 0 || l.Group != nil && l.Group.MaxCost > 0 && record.Agent != "shell"
	if limited && s.api == nil {
		return text.Hint(fmt.Errorf("--max-cost cannot hold: what %s spends is not metered", record.Agent),
			"only claude and codex are, with a key or token that stays at the gateway; use --timeout instead")
	}
	return nil
}

// resolve plans a sandbox of the session.
func resolve(l launch, request policy.Request, record store.Session) (*plan.Plan, error) {
	// Each clone is a mount point, so that the agent cannot put a link in its place.
	folders := []Share{{record.Workspace.Path, record.Workspace.Dest}}
	for _, clone := range record.Clones {
		if clone.Ready && clone.Dir != "." {
			folders = append(folders, Share{cloneDir(record, clone), path.Join(record.Workspace.Dest, clone.Dir)})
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
	dirs, err := store.Open(request.Settings.DataDir)
	if err != nil {
		return nil, err
	}
	request.Purpose, request.Host, request.Dirs = policy.Session, host.Read(), dirs
	request.Session, request.Argv = record.Name, []string{record.Agent}
	request.Own = append(own, agent.StateMount(record.AgentState.Path))
	return policy.Resolve(request)
}

func cloneDir(record store.Session, clone store.Clone) string {
	return filepath.Join(record.Workspace.Path, clone.Dir)
}
