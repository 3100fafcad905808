package gateway

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// firstUserPort is the lowest port that a sandbox can have on every host.
const firstUserPort = 1024

func (g *Gateway) forwardPorts() error {
	if err := g.letIn(g.hostPorts()); err != nil {
		return err
	}
	for i, pair := range g.policy.Publish {
		if !g.policy.Isolated() && pair.Host == pair.Job || slices.Contains(g.policy.Publish[:i], pair) {
			continue
		}
		listener, err := net.Listen("tcp", destination{"127.0.0.1", pair.Host}.String())
		if err != nil {
			return text.Hint(fmt.Errorf("cannot publish port %d: %w", pair.Host, err),
				"choose another port of the host with --publish PORT:%d", pair.Job)
		}
		g.forward(listener, func() (net.Conn, error) { return g.inside.Dial(pair.Job) })
	}
	return nil
}

// letIn forwards those ports of the host that the job does not have yet.
func (g *Gateway) letIn(ports []uint16) error {
	for _, port := range ports {
		at := netip.AddrPortFrom(loopback, port)
		if g.inward[at] {
			continue
		}
		if slices.ContainsFunc(g.policy.Publish, func(pair config.PortPair) bool { return pair.Job == port }) {
			return text.Hint(fmt.Errorf("cannot publish the job's port %d: it leads to the host's", port),
				"leave out --host-port %d, or let the job listen on another port", port)
		}
		if port < firstUserPort {
			return text.Hint(fmt.Errorf("cannot let port %d of the host in", port),
				"a sandbox listens on ports from %d; below, go through the proxy with --allow-host", firstUserPort)
		}
		listener, err := g.inside.Listen("tcp", at.String())
		if err != nil {
			return text.Hint(fmt.Errorf("cannot let port %d of the host in: %w", port, err), "if the job listens on that port itself, end what does")
		}
		g.inward[at] = true
		g.forward(listener, func() (net.Conn, error) { return g.dialHostPort(g.ctx, port) })
	}
	return nil
}

func (g *Gateway) hostPorts() []uint16 {
	switch {
	case g.policy.Proxied():
		return slices.Concat(g.policy.HostPorts, loopbackPorts(g.rules))
	case g.policy.Isolated():
		return g.policy.HostPorts
	}
	return nil
}

// loopbackPorts are those of entries such as localhost:5432, for which no client
// would ask the proxy.
func loopbackPorts(rules []rule) (ports []uint16) {
	for _, r := range rules {
		if !r.subdomains && r.port >= firstUserPort && (r.host == "localhost" || r.host == "127.0.0.1") {
			ports = append(ports, r.port)
		}
	}
	return ports
}

func (g *Gateway) dialHostPort(ctx context.Context, port uint16) (net.Conn, error) {
	d := destination{"localhost", port}
	conn, err := g.outside.dial(ctx, "tcp", d.String())
	if err == nil {
		g.reach(d)
	}
	return conn, err
}

func (g *Gateway) forward(listener net.Listener, dial func() (net.Conn, error)) {
	g.serve(listener, func(client net.Conn) {
		if server, err := dial(); err == nil {
			g.tunnel(client, server)
		}
	})
}
