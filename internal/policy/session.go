package policy

import (
	"cmp"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// placeOwn binds our own folders. Those that are absent are a session's that is yet to start.
func (p *planner) placeOwn() error {
	for i, own := range p.Own {
		own.Exempt = own.Kind != overlay.Layered // of which only the writes are ours
		if !own.Exempt && i == slices.IndexFunc(p.Own, func(m overlay.Mount) bool { return m.Kind == overlay.Layered }) {
			p.effect(plan.OpenLayer{Layer: plan.KeptLayer{Upper: own.Upper, Scratch: own.Scratch}, Project: own.Source, Overlay: true})
		}
		p.mount(own)
		if (own.Kind == overlay.Writable || own.Exempt && p.Purpose == Session) && !p.Host.Exists(own.Source) {
			p.effect(plan.MakeFolder{Path: own.Source, Why: "for the " + own.Rule})
		}
		if i == 0 && p.Dir == "" {
			p.project, p.projectDest = own.Source, destOf(own)
		}
	}
	p.Spec.Project, p.Spec.Dir = p.project, cmp.Or(p.projectDest, p.home)
	return nil
}

// session adds the agent's program, and what an unattended job needs.
func (p *planner) session() error {
	p.setenv("SYLPH_SESSION", p.Session)
	// Nobody is there to answer git's question where a new branch should go.
	p.Spec.GitConfig = append(p.Spec.GitConfig, plan.GitSetting{Key: "push.autosetupremote", Value: "true"})
	p.Spec.Model = p.Model
	if p.Settings.Cow.Enabled && p.Layer == nil {
		p.notice("--cow has no effect on a session: it has a clone of its own, or with --here a view, and writes any --rw folder directly")
	}
	if p.Agent == nil {
		return nil
	}
	if p.OwnLogin && p.Spec.Network.Mode == config.NetAllowlist {
		p.Spec.Network.Hosts = slices.Concat(p.Spec.Network.Hosts, p.Agent.LoginHosts())
	}
	program, err := p.Agent.Mounts()
	p.mount(program...)
	return err
}
