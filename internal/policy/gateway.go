package policy

import (
	"maps"
	"slices"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/overlay"
)

// gatewayFiles lead the clients that know no proxy to the gateway: the resolver, and gh.
func (p *planner) gatewayFiles() {
	network := p.Spec.Network
	config := network.GHConfig()
	for _, name := range slices.Sorted(maps.Keys(config)) {
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: gateway.GHConfigDir + "/" + name, Data: []byte(config[name]), Rule: "gh"})
	}
	if !network.Proxied() || p.hasImage() { // an image's step places these itself
		return
	}
	for _, name := range HostFiles() {
		content, _ := p.hostFile(name)
		mount := overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: "/etc/" + name, Data: content, Rule: "the gateway's resolver"}
		if p.showsHost() { // where it may be a link
			mount.Source, mount.Dest = mount.Dest, ""
		}
		p.mount(mount)
	}
}

// hostFile returns one of HostFiles as the job is to have it.
func (p *planner) hostFile(name string) ([]byte, error) {
	content, err := p.Host.ReadFile("/etc/" + name)
	network := gateway.Policy{Mode: p.netMode(), Hosts: p.Settings.AllowHosts}
	switch {
	case !network.Proxied():
		return content, err
	case name == "hosts":
		machine, _ := p.Host.ReadFile("/proc/sys/kernel/hostname")
		return []byte(network.HostsFile(string(content), strings.TrimSpace(string(machine)))), nil
	}
	return []byte(gateway.ResolvConf), nil
}
