package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sylph-sbx/internal/text"
)

const (
	maxConnections   = 1024
	maxHeld          = 64 << 20 // bytes of all the messages that are read whole; the rest streams
	maxHeaderBytes   = 64 << 10
	handshakeTimeout = 30 * time.Second // to send a request's head
	replyTimeout     = 15 * time.Minute // for a reply's head; a model thinks long
	keepAliveTimeout = 2 * time.Minute  // between two requests on a connection
	pingAfter        = 10 * time.Second // of silence on HTTP/2; as long again for the answer
	tunnelIdleLimit  = time.Hour
)

// Inside is the sandbox's side of the network.
type Inside interface {
	Listen(network, address string) (net.Listener, error)
	ListenPacket(netip.AddrPort) (net.PacketConn, error)
	Dial(port uint16) (net.Conn, error)
	DialAddress(netip.AddrPort) (net.Conn, error)
	AddAddress(netip.Addr) error
}

// Options are the parts of a gateway that are not plain data.
type Options struct {
	Model *Model
	// Refused is called once for each HOST:PORT that is refused. It runs at no
	// time with a Model's callbacks.
	Refused func(entry string)
}

// Gateway serves one job.
type Gateway struct {
	policy      Policy
	options     Options
	outside     outside
	inside      Inside
	idleLimit   time.Duration
	credentials map[string]*granted
	model       *modelAPI
	address     string // of the port inside; empty if the job needs none

	ctx         context.Context // ends at Close, and closes every listener and connection
	cancel      context.CancelFunc
	transport   *http.Transport
	connections *semaphore.Weighted
	splices     *semaphore.Weighted
	signers     *semaphore.Weighted
	held        *semaphore.Weighted
	callbacks   sync.Mutex

	opening   sync.Mutex // guards these three, once Start has returned
	listeners []net.Listener
	inward    map[netip.AddrPort]bool // where the job finds something of the outside
	standIns  []string                // the names that it has looked up

	mu      sync.Mutex
	rules   []rule
	report  Report
	trouble Trouble
}

// Start opens what the policy asks for, which may be nothing.
func Start(policy Policy, inside Inside, options Options) (*Gateway, error) {
	g, err := newGateway(policy, options, hostNetwork())
	if err != nil {
		return nil, err
	}
	if err := g.listen(inside); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func newGateway(policy Policy, options Options, out outside) (g *Gateway, err error) {
	g = &Gateway{
		policy: policy, options: options, outside: out, idleLimit: tunnelIdleLimit, inward: map[netip.AddrPort]bool{},
		connections: semaphore.NewWeighted(maxConnections), splices: semaphore.NewWeighted(maxSplices),
		held: semaphore.NewWeighted(maxHeld), signers: semaphore.NewWeighted(maxAgentClients),
	}
	if g.rules, err = parseEntries(policy.Hosts); err != nil {
		return nil, err
	}
	if g.credentials, err = grantAll(policy.Credentials); err != nil {
		return nil, err
	}
	if options.Model != nil {
		if g.model, err = g.newModelAPI(options.Model); err != nil {
			return nil, err
		}
	}
	g.transport = g.newTransport(nil)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g, nil
}

func (g *Gateway) listen(inside Inside) error {
	g.inside = inside
	// Ports that the user chose come first, lest ours happen to take one.
	if err := g.forwardPorts(); err != nil {
		return err
	}
	if g.policy.Proxied() || len(g.credentials) > 0 || g.model != nil {
		listener, err := inside.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return fmt.Errorf("cannot open the gateway's port: %w", err)
		}
		g.address = listener.Addr().String()
		g.serveProxy(listener)
	}
	if g.policy.Proxied() {
		g.letAddressesIn(g.rules)
		g.serveDNS()
	}
	if g.policy.ghHosts() != nil {
		listener, err := inside.Listen("unix", ghSocket)
		if err != nil {
			return fmt.Errorf("cannot open the gateway's socket for gh: %w", err)
		}
		g.serveGH(listener)
	}
	if g.policy.SSHAgent != "" {
		listener, err := inside.Listen("unix", agentSocket)
		if err != nil {
			return fmt.Errorf("--ssh: %w", err)
		}
		g.serve(listener, g.serveAgent)
	}
	return nil
}

// serve hands each connection to a goroutine of its own, and closes it when
// the handler returns.
func (g *Gateway) serve(listener net.Listener, handle func(net.Conn)) {
	g.listeners = append(g.listeners, listener)
	context.AfterFunc(g.ctx, func() { listener.Close() }) // one that a late lookup opens
	go func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(50 * time.Millisecond)
			case !g.connections.TryAcquire(1):
				conn.Close()
			default:
				go func() {
					defer g.connections.Release(1)
					defer conn.Close()
					defer context.AfterFunc(g.ctx, func() { conn.Close() })()
					handle(conn)
				}()
			}
		}
	}()
}

// Allow adds an entry to the allowlist of a running job.
func (g *Gateway) Allow(entry string) error {
	rules, err := parseEntry(entry)
	if err != nil {
		return err
	}
	if !g.policy.Proxied() {
		return text.Hint(fmt.Errorf("the job has no allowlist: it runs with --net %s", g.policy.Mode),
			"hosts can be allowed under --net public and --net allowlist")
	}
	g.opening.Lock()
	defer g.opening.Unlock()
	if err := g.letIn(loopbackPorts(rules)); err != nil {
		return err
	}
	g.mu.Lock()
	g.rules = append(g.rules, rules...)
	g.mu.Unlock()
	g.letAddressesIn(rules)
	return nil
}

// Close ends every connection. When it returns, each metered reply has been charged.
func (g *Gateway) Close() {
	g.opening.Lock()
	for _, listener := range g.listeners {
		listener.Close()
	}
	g.opening.Unlock()
	if g.model != nil {
		g.model.drain(g.cancel)
		g.model.transport.CloseIdleConnections()
	}
	g.cancel()
	g.transport.CloseIdleConnections()
}
