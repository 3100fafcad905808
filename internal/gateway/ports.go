package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"

	"sylph-sbx/internal/text"
)

// firstUserPort is the lowest port on which a sandbox can listen.
const firstUserPort = 1024

func (g *Gateway) forwardPorts(inside Inside) error {
	inward := g.hostPorts()
	for i, pair := range g.policy.Publish {
		if !g.policy.Isolated() && pair.Host == pair.Job || slices.Contains(g.policy.Publish[:i], pair) {
			continue
		}
		if slices.Contains(inward, pair.Job) {
			return text.Hint(fmt.Errorf("cannot publish the job's port %d: it leads to the host's", pair.Job),
				"leave out --host-port %d, or let the job listen on another port", pair.Job)
		}
		listener, err := net.Listen("tcp", destination{"127.0.0.1", pair.Host}.String())
		if err != nil {
			return text.Hint(fmt.Errorf("cannot publish port %d: %w", pair.Host, err),
				"choose another port of the host with --publish PORT:%d", pair.Job)
		}
		g.forward(listener, func() (net.Conn, error) { return inside.Dial(pair.Job) })
	}
	for _, port := range inward {
		listener, err := inside.Listen("tcp", destination{"127.0.0.1", port}.String())
		if err != nil {
			return text.Hint(fmt.Errorf("cannot let port %d of the host in: %w", port, err),
				"a sandbox listens on ports from %d; below, go through the proxy with --allow-host", firstUserPort)
		}
		g.forward(listener, func() (net.Conn, error) { return g.dialHostPort(g.ctx, port) })
	}
	return nil
}

// hostPorts includes an entry such as localhost:5432, for which no client
// would ask the proxy.
func (g *Gateway) hostPorts() []uint16 {
	if !g.policy.Isolated() {
		return nil
	}
	ports := slices.Clone(g.policy.HostPorts)
	for _, r := range g.rules {
		if g.policy.Proxied() && !r.subdomains && r.port >= firstUserPort && (r.host == "localhost" || r.host == "127.0.0.1") {
			ports = append(ports, r.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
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
