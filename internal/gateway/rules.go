package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// groups are the hosts that an ecosystem's tools download from.
func groups() map[string][]string {
	return map[string][]string{
		"@cargo":  {"crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"},
		"@go":     {"proxy.golang.org", "sum.golang.org", "storage.googleapis.com"},
		"@npm":    {"registry.npmjs.org", "registry.yarnpkg.com", "nodejs.org"},
		"@pypi":   {"pypi.org", "files.pythonhosted.org"},
		"@github": {"github.com", "*.github.com", "*.githubusercontent.com"},
	}
}

// allowance is how far a job may go for one destination.
type allowance int

const (
	noAddress allowance = iota
	publicAddress
	anyAddress
)

// rule is one entry of the allowlist.
type rule struct {
	host       string
	subdomains bool   // the names below host, and not host itself
	port       uint16 // 0: the default ports
	anyPort    bool
	allowance  allowance
}

// parseEntry reads HOST[:PORT], *.DOMAIN[:PORT] or @GROUP. PORT may be *.
func parseEntry(entry string) ([]rule, error) {
	entry = strings.TrimSpace(entry)
	if !strings.HasPrefix(entry, "@") {
		r, err := parseRule(entry)
		if err != nil {
			return nil, fmt.Errorf("cannot allow %.80q: %w", entry, err)
		}
		return []rule{r}, nil
	}
	hosts, known := groups()[strings.ToLower(entry)]
	if !known {
		names := slices.Sorted(maps.Keys(groups()))
		err := fmt.Errorf("there is no group of hosts %.80q%s", entry, text.Suggest(entry, names))
		return nil, text.Hint(err, "the groups are %s", strings.Join(names, ", "))
	}
	var rules []rule
	for _, host := range hosts {
		domain, subdomains := strings.CutPrefix(host, "*.")
		rules = append(rules, rule{host: domain, subdomains: subdomains, allowance: publicAddress})
	}
	return rules, nil
}

func parseRule(entry string) (r rule, err error) {
	if strings.Contains(entry, "/") {
		return r, errors.New("give HOST or HOST:PORT, without a scheme, a path or a prefix length")
	}
	if strings.ContainsAny(entry, ", ") {
		return r, errors.New("give each host an entry of its own")
	}
	if strings.HasPrefix(entry, ".") {
		return r, errors.New("for the names below a domain, write *.DOMAIN")
	}
	host, port, splitErr := net.SplitHostPort(entry)
	switch {
	case splitErr != nil:
		host = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]")
	case port == "*":
		r.anyPort = true
	default:
		if r.port, err = parsePort(port); err != nil {
			return r, err
		}
	}
	if host == "*" {
		return r, errors.New("for every host on the internet, use --net public")
	}
	host, r.subdomains = strings.CutPrefix(host, "*.")
	if r.host, err = normalizeHost(host); err != nil {
		return r, err
	}
	r.allowance = anyAddress
	if r.subdomains {
		if _, err := netip.ParseAddr(r.host); err == nil {
			return r, errors.New("an address has no subdomains")
		}
		// Anyone who can add a name below the domain can point it at the LAN.
		r.allowance = publicAddress
	}
	return r, nil
}

// matches reports whether the rule covers d. The default ports are those of
// HTTP and HTTPS, and that of ssh for a job that has the agent.
func (r rule) matches(d destination, ssh bool) bool {
	defaultPort := d.port == 80 || d.port == 443 || ssh && d.port == 22
	return (r.anyPort || r.port == d.port || r.port == 0 && defaultPort) && r.names(d.host)
}

func (r rule) names(host string) bool {
	if r.subdomains {
		return strings.HasSuffix(host, "."+r.host)
	}
	return host == r.host
}

func parseEntries(entries []string) ([]rule, error) {
	var rules []rule
	for _, entry := range entries {
		more, err := parseEntry(entry)
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

// Lifts reports whether allowing entry ends the refusals of HOST:PORT.
func (p Policy) Lifts(entry, refused string) bool {
	rules, _ := parseEntry(entry) // a bad entry has no rules
	d, err := parseDestination(refused)
	return slices.ContainsFunc(rules, func(r rule) bool {
		if err != nil {
			return r.names(refused) // a lookup
		}
		// Under public, what is refused is a private address.
		return r.matches(d, p.SSHAgent != "") && (p.Mode != config.NetPublic || r.allowance == anyAddress)
	})
}
