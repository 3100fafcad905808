package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"sylph-sbx/internal/config"
)

const (
	dialTimeout = 10 * time.Second // for each address
	// A host behind a proxy may have no DNS that answers.
	proxiedLookupTimeout = 2 * time.Second
)

// outside is all that the gateway uses of the host's network.
type outside struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	links   func() ([]netip.Prefix, error)
	proxy   func(*http.Request) (*url.URL, error)
}

func hostNetwork() outside {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return outside{net.DefaultResolver.LookupNetIP, dialer.DialContext, hostLinks, http.ProxyFromEnvironment}
}

// route is a way to a destination that has been judged. It holds the very
// addresses that were judged, so a second answer from DNS changes nothing.
type route struct {
	destination
	addrs []netip.Addr
	proxy *url.URL   // the host's own proxy, in place of addrs
	own   netip.Addr // a server of the job itself, in place of both
}

const (
	notListed = "is not on the allowlist"
	notPublic = "is on this machine or a private network"
)

// refusal is the policy's no, as opposed to a failure of the network.
type refusal struct {
	destination
	why string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s %s; allow it with --allow-host %[1]s", r.destination, r.why)
}

// decide is the one check for HTTP, CONNECT and SOCKS. The scheme only picks
// between the host's HTTP_PROXY and HTTPS_PROXY.
func (g *Gateway) decide(ctx context.Context, scheme string, d destination) (route, error) {
	allowed := g.allowanceFor(d)
	if addr, own := ownAddress(d); own && allowed != anyAddress && g.policy.Proxied() {
		return route{destination: d, own: addr}, nil
	}
	if allowed == noAddress {
		// Not even looked up: a DNS query carries data out too.
		return route{}, g.refuse(d, notListed)
	}
	r, err := g.find(ctx, scheme, d, allowed)
	if err != nil || allowed == anyAddress {
		return r, err
	}
	links, err := g.outside.links()
	if err != nil {
		return route{}, err
	}
	public := slices.DeleteFunc(slices.Clone(r.addrs), func(a netip.Addr) bool { return !isPublic(a, links) })
	private := len(public) == 0
	if r.proxy != nil {
		// A proxy picks the address itself, so one private answer is too many.
		private = len(public) < len(r.addrs) || len(r.addrs) == 0 && isLocalName(d.host)
	}
	if private {
		return route{}, g.refuse(d, notPublic)
	}
	r.addrs = public
	return r, nil
}

func (g *Gateway) allowanceFor(d destination) allowance {
	allowed := noAddress
	switch {
	case !g.policy.Isolated():
		return anyAddress
	case !g.policy.Proxied():
		return noAddress
	case g.policy.Mode == config.NetPublic:
		allowed = publicAddress
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.rules {
		if r.matches(d, g.policy.SSHAgent != "") {
			allowed = max(allowed, r.allowance)
		}
	}
	return allowed
}

// find returns a route that is yet to be judged.
func (g *Gateway) find(ctx context.Context, scheme string, d destination, allowed allowance) (route, error) {
	proxy, err := g.outside.proxy(&http.Request{URL: &url.URL{Scheme: scheme, Host: d.String()}})
	if err != nil {
		return route{}, errBadProxy
	}
	r := route{destination: d, proxy: proxy}
	if addr, err := netip.ParseAddr(d.host); err == nil {
		r.addrs = []netip.Addr{addr}
		return r, nil
	}
	if proxy == nil {
		r.addrs, err = g.outside.resolve(ctx, "ip", d.host)
		return r, err
	}
	if allowed != anyAddress {
		ctx, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
		defer cancel()
		r.addrs, _ = g.outside.resolve(ctx, "ip", d.host) // a name that only the proxy knows is its to judge
	}
	return r, nil
}

// open decides, and connects.
func (g *Gateway) open(ctx context.Context, d destination) (net.Conn, error) {
	r, err := g.decide(ctx, "https", d)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if r.proxy != nil {
		conn, err = g.dialThrough(ctx, r.proxy, d)
	} else {
		conn, err = g.dialDirect(ctx, r)
	}
	if err == nil {
		g.reachBy(r)
	}
	return conn, err
}

// dialDirect tries IPv4 first: a missing IPv4 route fails at once, while a
// broken IPv6 route tends to hang.
func (g *Gateway) dialDirect(ctx context.Context, r route) (net.Conn, error) {
	if r.own.IsValid() {
		return g.dialOwn(r)
	}
	addrs := slices.SortedStableFunc(slices.Values(r.addrs), func(a, b netip.Addr) int {
		return a.Unmap().BitLen() - b.Unmap().BitLen()
	})
	var first error
	for _, addr := range addrs {
		conn, err := g.outside.dial(ctx, "tcp", netip.AddrPortFrom(addr.Unmap(), r.port).String())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, fmt.Errorf("%s has no address", r.host))
}

// dialOwn connects within the sandbox. If nothing listens there, the job meant the host.
func (g *Gateway) dialOwn(r route) (conn net.Conn, err error) {
	if r.own.IsUnspecified() {
		conn, err = g.inside.Dial(r.port)
	} else {
		conn, err = g.inside.DialAddress(netip.AddrPortFrom(r.own, r.port))
	}
	switch {
	case err == nil || r.host == r.own.String() && r.own.IsUnspecified():
		return conn, err
	case g.policy.Mode == config.NetPublic:
		return nil, g.refuse(r.destination, notPublic)
	}
	return nil, g.refuse(r.destination, notListed)
}
