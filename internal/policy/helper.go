package policy

import (
	"cmp"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// Help is what a Helper gets. Of the settings it takes only the caps,
// never-mount and what its Reach names.
type Help struct {
	Env     []config.EnvVar
	Reads   []config.Path // of the host, read-only
	Reach   Reach
	SSH     bool // it may use the user's ssh agent
	Timeout time.Duration
}

// Reach is a Helper's network. With one, it has the settings' credentials and variables.
type Reach int

// The reaches.
const (
	Offline     Reach = iota
	LikeSession       // no further than the agent could
	Anywhere          // for an address that the user named
)

func (p *planner) help() error {
	s := p.Settings
	p.Spec.Timeout, p.Spec.Network.Mode = p.Help.Timeout, p.netMode()
	p.addNeeds(toolchain.Git(p.toolQuery(), false))
	for _, path := range p.Help.Reads {
		found, err := p.findSource(path, p.Spec.Untrusted())
		if err != nil {
			return err
		}
		p.mountForUser(overlay.Mount{Kind: overlay.ReadOnly, Source: found.named, Rule: path.Origin})
	}
	if p.Help.Reach == LikeSession {
		p.Spec.Network.Hosts, p.Spec.Network.HostPorts = s.AllowHosts, s.HostPorts
	}
	if p.Help.Reach == Anywhere {
		p.passenv("http_proxy", "https_proxy", "all_proxy", "HTTPS_PROXY", "ALL_PROXY") // also with a password: no program of the job's runs here
	}
	if p.Help.Reach != Offline {
		p.credentials()
		p.Spec.Env = append(p.Spec.Env, s.Env...)
	}
	p.Spec.Env = append(p.Spec.Env, p.Help.Env...)
	return cmp.Or(p.ssh(p.Help.SSH), p.Spec.Network.Check())
}

// trial waits for no lock and no bus. A network of its own takes the most from the host.
func (p *planner) trial() error {
	p.Spec.Enforce, p.Spec.Network.Mode, p.Spec.Timeout = config.EnforceWatchdog, config.NetNone, time.Minute
	return nil
}
