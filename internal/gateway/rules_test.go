package gateway

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func TestNormalizeHost(t *testing.T) {
	for host, want := range map[string]string{
		"Example.ORG.": "example.org", "a_b-c.example": "a_b-c.example", "xn--bcher-kva.de": "xn--bcher-kva.de",
		"127.0.0.1.": "127.0.0.1", "::FFFF:10.0.0.1": "10.0.0.1", "2001:DB8:0::1": "2001:db8::1", "0xdead.org": "0xdead.org",
		"": "", ".": "", "example.org..": "", ".example.org": "", "a..b": "", "example.org\x00.evil.test": "",
		"a b": "", "a/b": "", "a@b": "", "bücher.de": "", "\u212a.org": "", "fe80::1%eth0": "", "*.example.org": "",
		"127.1": "", "2130706433": "", "0x7F000001": "", "010.0.0.1": "", "1.2.3.4.5": "",
		strings.Repeat("a", 64) + ".org": "", strings.Repeat("a.", 127) + "org": "",
	} {
		got, err := normalizeHost(host)
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", host, got, err, want)
		}
	}
}

func FuzzNormalizeHost(f *testing.F) {
	for _, seed := range []string{"Example.org.", "::ffff:1.2.3.4", "0x7f.1", "a\x00b", "fe80::1%lo"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, untrusted string) {
		host, err := normalizeHost(untrusted)
		if err != nil {
			return
		}
		if strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:") != "" || strings.HasSuffix(host, ".") {
			t.Fatalf("%q became %q", untrusted, host)
		}
		for _, spelling := range []string{host, strings.ToUpper(host), host + "."} {
			if again, err := normalizeHost(spelling); again != host {
				t.Fatalf("%q became %q, but %q became %q: %v", untrusted, host, spelling, again, err)
			}
		}
		// A refusal's advice must work.
		d := destination{host, 8443}
		if r, err := parseRule(d.String()); err != nil || !r.matches(d, false) {
			t.Fatalf("the entry %s does not allow itself: %v", d, err)
		}
	})
}

func TestIsPublic(t *testing.T) {
	links := []netip.Prefix{netip.MustParsePrefix(testLink), netip.MustParsePrefix("2001:db8:1::5/64")}
	for want, addrs := range map[bool]string{
		true: publicIP + " 100.63.255.255 100.128.0.0 172.32.0.1 2001:db8:2::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		false: onLinkIP + ` 2001:db8:1::9 127.0.0.1 127.8.8.8 0.0.0.0 0.1.2.3 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254
			100.64.0.1 100.127.255.255 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1
			64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101::1 2001::1`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			assert.Equal(t, addr, isPublic(netip.MustParseAddr(addr), links), want)
		}
	}
}

func TestHostLinksHoldLoopback(t *testing.T) {
	for _, link := range assert.Must(hostLinks()) {
		if link.Contains(netip.MustParseAddr("127.0.0.2")) {
			return
		}
	}
	t.Error("no link holds 127.0.0.2")
}

func TestDecide(t *testing.T) {
	w := &world{names: map[string][]string{
		"example.org": {publicIP}, "a.b.example.org": {publicIP}, "notexample.org": {publicIP}, "index.crates.io": {publicIP},
		"nas.example.org": {"192.168.1.5"}, "link.example.org": {onLinkIP}, "crates.io": {"10.0.0.1"},
		"mixed.example.org": {"127.0.0.1", publicIP},
	}}
	public := func(hosts ...string) Policy { return Policy{Mode: config.NetPublic, Hosts: hosts} }
	for _, c := range []struct {
		policy   Policy
		to, want string // want is the one address, or "" for a refusal
	}{
		{allowlist(), "example.org:443", ""},
		{allowlist("example.org"), "example.org:443", publicIP},
		{allowlist(" EXAMPLE.org. "), "example.org:80", publicIP},
		{allowlist("example.org"), "example.org:22", ""},
		{Policy{Mode: config.NetAllowlist, Hosts: []string{"example.org"}, SSHAgent: "agent"}, "example.org:22", publicIP},
		{allowlist("example.org:8443"), "example.org:8443", publicIP},
		{allowlist("example.org:8443"), "example.org:443", ""},
		{allowlist("example.org:*"), "example.org:5432", publicIP},
		{allowlist("example.org"), "a.b.example.org:443", ""},
		{allowlist("example.org"), publicIP + ":443", ""},
		{allowlist("*.example.org"), "a.b.example.org:443", publicIP},
		{allowlist("*.example.org"), "example.org:443", ""},
		{allowlist("*.example.org"), "notexample.org:443", ""},
		{allowlist("*.example.org"), "nas.example.org:443", ""},
		{allowlist("*.example.org"), "link.example.org:443", ""},
		{allowlist("*.example.org"), "mixed.example.org:443", publicIP},
		{allowlist("*.example.org", "nas.example.org"), "nas.example.org:443", "192.168.1.5"},
		{allowlist("@cargo"), "index.crates.io:443", publicIP},
		{allowlist("@cargo"), "crates.io:443", ""},
		{allowlist("[::1]"), "[0:0::1]:443", "::1"},
		{public(), "example.org:5432", publicIP},
		{public(), "nas.example.org:443", ""},
		{public(), "[::ffff:169.254.169.254]:80", ""},
		{public("nas.example.org"), "nas.example.org:443", "192.168.1.5"},
		{public("nas.example.org"), "nas.example.org:445", ""},
	} {
		g := assert.Must(newGateway(c.policy, Options{}, w.outside()))
		way, err := g.decide(t.Context(), "https", assert.Must(parseDestination(c.to)))
		_, refused := errors.AsType[*refusal](err)
		if c.want == "" && !refused || c.want != "" && (len(way.addrs) != 1 || way.addrs[0].String() != c.want) {
			t.Errorf("%s %q to %s: got %v, %v; want %q", c.policy.Mode, c.policy.Hosts, c.to, way.addrs, err, c.want)
		}
	}
}

func TestBadEntries(t *testing.T) {
	for entry, want := range map[string]string{
		"https://example.org": "without a scheme", "10.0.0.0/8": "prefix length", "*": "--net public", "": "not a host name",
		"example.org:0": "not a port", "example.org:https": "not a port", "example.org:": "not a port",
		"ex*.org": "ASCII", "*.10.0.0.1": "no subdomains", "@carg": `did you mean "@cargo"`,
	} {
		if err := allowlist(entry).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", entry, err, want)
		}
	}
}

func TestAnEntryLiftsOnlyItsRefusals(t *testing.T) {
	public := Policy{Mode: config.NetPublic}
	for _, c := range []struct {
		policy         Policy
		entry, refused string
		want           bool
	}{
		{allowlist(), "API.example.org.", "api.example.org:443", true},
		{allowlist(), "*.example.org", "api.example.org:443", true},
		{allowlist(), "example.org:*", "example.org:8080", true},
		{allowlist(), "@npm", "registry.npmjs.org:443", true},
		{allowlist(), "@npm", "example.org:443", false},
		{allowlist(), "example.org", "api.example.org:443", false},
		{allowlist(), "example.org", "example.org:8080", false},
		{allowlist(), "example.org", "example.org:22", false},
		{Policy{Mode: config.NetAllowlist, SSHAgent: "socket"}, "example.org", "example.org:22", true},
		{public, "nas.lan", "nas.lan:443", true},
		{public, "*.lan", "nas.lan:443", false},
	} {
		assert.Equal(t, c.entry+" lifts "+c.refused, c.policy.Lifts(c.entry, c.refused), c.want)
	}
}
