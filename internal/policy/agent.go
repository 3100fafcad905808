package policy

import (
	"cmp"
	"errors"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// agent sets up a plain run of claude or codex: the host's CLI, its state in a
// volume, and its key at the gateway.
func (p *planner) agent() error {
	if p.Dir == "" || len(p.Argv) == 0 || !agent.IsProgram(p.Argv[0]) {
		return nil
	}
	a, err := agent.Find(p.Argv[0], p.Settings)
	if err != nil {
		return err
	}
	program, err := a.Mounts()
	if err != nil {
		return nil // as for any missing program, the start reports it
	}
	volume := cmp.Or(p.Settings.Session.AgentState, stateVolume(a.Name, p.project))
	state := agent.StateMount(p.Dirs.VolumePath(volume))
	state.Exempt, state.Rule = true, "volume "+volume
	p.mount(append(program, state)...)
	p.Spec.Volumes = append(p.Spec.Volumes, volume)
	if err := p.agentModel(a, state.Source); err != nil {
		return err
	}
	turn := agent.Turn{State: state.Source, Dir: p.projectDest, Interactive: true, API: p.Model, URL: gateway.ModelURLMark}
	command, err := a.Direct(turn, p.Argv[1:])
	p.Spec.Argv = command.Argv
	for _, variable := range command.Env {
		name, value, _ := strings.Cut(variable, "=")
		p.setenv(name, value)
	}
	p.Prepare = func() error {
		use, err := p.Dirs.UseVolume(volume)
		if err != nil {
			return err
		}
		defer use.Close()
		return a.Seed(turn)
	}
	return err
}

func (p *planner) agentModel(a *agent.Agent, state string) (err error) {
	if p.Model, err = a.Model(); !errors.Is(err, agent.ErrNoCredential) {
		return err
	}
	if !a.LoggedIn(state) {
		p.Notices = append(p.Notices, err.Error()+"; a login made now is kept in its volume, where it can read it")
		for _, hint := range text.Hints(err) {
			p.Notices = append(p.Notices, "hint: "+hint)
		}
	}
	return nil
}

// stateVolume is a project's own, so that what one project's agent leaves there,
// such as a hook, does not run in another.
func stateVolume(agentName, project string) string {
	key := store.ProjectKey(project)
	if name := agentName + "-" + key; store.CheckName(name) == nil {
		return name
	}
	return agentName + key[strings.LastIndexByte(key, '-'):]
}
