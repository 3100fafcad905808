// Package gateway is the host's side of a sandbox's network: a proxy that
// decides where a job may connect, and the place where its secrets stay.
//
// Everything that arrives from the job is hostile input. The gateway judges
// names and addresses, never content: data can leave through any allowed host.
package gateway

import (
	"fmt"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// Policy says what a job may reach. It holds no secret, only where one lies.
// The zero value is the host's network with nothing added.
type Policy struct {
	Mode        config.NetMode    `json:"mode"`
	Hosts       []string          `json:"hosts,omitempty"` // HOST[:PORT], *.DOMAIN[:PORT] or @GROUP
	Credentials []Credential      `json:"credentials,omitempty"`
	Publish     []config.PortPair `json:"publish,omitempty"`
	HostPorts   []uint16          `json:"host_ports,omitempty"`
	SSHAgent    string            `json:"ssh_agent,omitempty"` // the host's socket; empty without --ssh
}

// Isolated reports whether the job needs a network namespace of its own.
func (p Policy) Isolated() bool { return p.Mode != "" && p.Mode != config.NetHost }

// Proxied reports whether the job's connections go through the gateway.
func (p Policy) Proxied() bool { return p.Mode == config.NetPublic || p.Mode == config.NetAllowlist }

// Check finds what would fail later: a bad entry, or a credential that cannot be read.
func (p Policy) Check() error {
	if _, err := parseEntries(p.Hosts); err != nil {
		return err
	}
	_, err := grantAll(p.Credentials)
	return err
}

// CheckSSH refuses the ssh agent to a job whose pushes have rules.
func (p Policy) CheckSSH() error {
	for _, c := range p.Credentials {
		if c.Push != nil {
			return text.Hint(fmt.Errorf("--ssh would go round the push rules of credential %s", c.Name), "leave out --ssh, and push over HTTPS")
		}
	}
	return nil
}

// Credential is a granted entry of [credentials].
type Credential struct {
	Name string
	config.Credential
}
