package policy

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/sshfiles"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// network says what the job may reach.
func (p *planner) network() error {
	s := p.Settings
	p.Spec.Network = gateway.Policy{Mode: p.netMode(), Hosts: s.AllowHosts, Publish: s.Publish, HostPorts: s.HostPorts}
	if len(s.AllowHosts) > 0 && !p.Spec.Network.Proxied() {
		p.notice("--allow-host has no effect under --net %s", s.Net)
	}
	p.afterRun(func(outcome plan.Outcome) []plan.Note {
		if line := (gateway.Report{Refused: outcome.Refused}).Refusals(); line != "" && p.Purpose != Session {
			return []plan.Note{{Text: line}}
		}
		return nil
	})
	p.credentials()
	p.gatewayFiles()
	if err := p.Spec.Network.CheckSSH(); s.SSH && err != nil {
		return err
	}
	if err := p.ssh(s.SSH); err != nil {
		return err
	}
	return p.Spec.Network.Check()
}

func (p *planner) netMode() config.NetMode {
	switch {
	case p.Purpose == Helper && p.Help.Reach == Offline:
		return config.NetNone
	case p.Purpose == Helper && p.Help.Reach == Anywhere:
		return config.NetHost
	case p.Settings.Net != "":
		return p.Settings.Net
	case p.Purpose == Session || p.Purpose == Helper:
		return config.NetPublic
	case len(p.Settings.AllowHosts) > 0:
		return config.NetAllowlist
	}
	return config.NetHost
}

// credentials grants those that were asked for. The masks step hides every one's
// file; a granted one gets a mask whose loss ends the job.
func (p *planner) credentials() {
	s := p.Settings
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.UseCredentials))) {
		c := s.Credentials[name]
		p.Spec.Network.Credentials = append(p.Spec.Network.Credentials, gateway.Credential{Name: name, Credential: c})
		// A mask of this phase would cancel a --secret.
		if !slices.ContainsFunc(s.Secrets, func(secret config.Bind) bool { return secret.Source == c.File }) {
			p.mount(overlay.Mount{Phase: overlay.User, Kind: overlay.Hide, Source: c.File, Rule: "credential " + name})
		}
	}
}

// ssh gives the job a ~/.ssh of its own: the way through the gateway and, with
// --ssh, what the host knows of its servers.
func (p *planner) ssh(forward bool) (err error) {
	network := &p.Spec.Network
	if !forward && !network.Proxied() {
		return nil
	}
	files := sshfiles.Files{}
	if forward {
		var agents []string
		if files, agents, err = sshfiles.FromHost(p.home, "/etc/ssh", p.Spec.Untrusted()); err != nil {
			return fmt.Errorf("--ssh: %w", err)
		}
		if network.SSHAgent, err = p.sshAgent(agents); err != nil {
			return err
		}
	}
	if network.Proxied() {
		files.SetProxyCommand(binDir + "/sylph-sbx --connect %h %p")
	}
	return p.mountSSH(files)
}

func (p *planner) mountSSH(files sshfiles.Files) error {
	const rule = "ssh"
	home, err := p.Host.Resolve(p.home)
	if err != nil {
		return err
	}
	dir := filepath.Join(home, ".ssh")
	if p.showsHost() {
		if dir, err = p.Host.Resolve(dir); err != nil {
			return err
		}
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Tmpfs, Dest: dir, Size: runSize, Rule: rule})
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: dir + "/" + name, Data: files[name], Rule: rule})
	}
	return nil
}

// sshAgent returns the first of the sockets at which an agent listens.
func (p *planner) sshAgent(sockets []string) (string, error) {
	failure := errors.New("SSH_AUTH_SOCK is not set")
	for _, named := range sockets {
		socket := os.Expand(named, p.Host.Getenv)
		if socket == "" {
			continue
		}
		agent, err := net.Dial("unix", socket) // one that was killed leaves its socket behind
		if err == nil {
			return socket, agent.Close()
		}
		failure = fmt.Errorf("%s leads to none: %w", strings.TrimPrefix(named, "$"), err)
	}
	return "", text.Hint(fmt.Errorf("--ssh needs an ssh agent, and %w", failure), `start one and add a key: eval "$(ssh-agent)" && ssh-add`)
}
