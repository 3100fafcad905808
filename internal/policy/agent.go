package policy

import (
	"cmp"
	"errors"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// agent sets up a plain run of claude or codex: the host's CLI, its state in a
// volume, and its key at the gateway.
func (p *planner) agent() error {
	if len(p.Argv) == 0 || !agent.IsProgram(p.Argv[0]) {
		return nil
	}
	a, err := agent.Find(p.Argv[0], p.Settings, p.project)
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
	p.effect(plan.UseVolume{Name: volume, Path: state.Source})
	if err := p.agentModel(a, state.Source); err != nil {
		return err
	}
	for _, line := range a.Notices(p.Spec.Model) {
		p.notice("%s", line)
	}
	turn := agent.Turn{State: state.Source, Dir: p.projectDest, Project: p.project, Interactive: true, API: p.Spec.Model, URL: gateway.ModelURLMark}
	command, err := a.Direct(turn, p.Argv[1:])
	p.Spec.Argv = command.Argv
	for _, variable := range command.Env {
		name, value, _ := strings.Cut(variable, "=")
		p.setenv(name, value)
	}
	p.effect(plan.SeedAgent{Agent: a, Turn: turn})
	return err
}

func (p *planner) agentModel(a *agent.Agent, state string) (err error) {
	if p.Spec.Model, err = a.ModelFor(state); !errors.Is(err, agent.ErrNoCredential) {
		return err
	}
	if !a.LoggedIn(state) {
		p.notice("%v; a login made now is kept in its volume, where it can read it", err)
		for _, hint := range text.Hints(err) {
			p.Notes = append(p.Notes, plan.Hintf("%s", hint))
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
