package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// isPublic reports whether addr is on the internet, and on none of the host's
// own links.
func isPublic(addr netip.Addr, links []netip.Prefix) bool {
	addr = addr.Unmap().WithZone("")
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	raw := addr.As16()
	switch {
	case !addr.IsGlobalUnicast(), addr.IsPrivate():
		return false
	case slices.ContainsFunc(links, func(link netip.Prefix) bool { return link.Contains(addr) }):
		return false
	case within("64:ff9b::/96"): // NAT64
		return isPublic(netip.AddrFrom4([4]byte(raw[12:])), links)
	case within("2002::/16"): // 6to4
		return isPublic(netip.AddrFrom4([4]byte(raw[2:])), links)
	case addr.Is6():
		return within("2000::/3") && !within("2001::/32") // Teredo
	}
	return !slices.ContainsFunc([]string{
		"0.0.0.0/8",
		"100.64.0.0/10",    // carrier-grade NAT, and Tailscale
		"168.63.129.16/32", // Azure's host agent
		"192.0.0.0/24",
		"198.18.0.0/15",
		"240.0.0.0/4",
	}, within)
}

// isLocalName reports whether no host on the internet can have this name.
func isLocalName(host string) bool {
	domains := []string{".localhost", ".localdomain", ".local", ".internal", ".lan", ".home.arpa"}
	return !strings.Contains(host, ".") || slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}

// hostLinks returns the prefixes of the host's interfaces. It is not cached:
// a laptop changes networks while a session runs.
func hostLinks() ([]netip.Prefix, error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("cannot list the host's networks: %w", err)
	}
	links := make([]netip.Prefix, len(addrs))
	for i, addr := range addrs {
		if links[i], err = netip.ParsePrefix(addr.String()); err != nil {
			return nil, fmt.Errorf("cannot list the host's networks: %w", err)
		}
	}
	return links, nil
}
