package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

// Addresses reserved for documentation play the internet.
const (
	publicIP   = "203.0.113.7"
	onLinkIP   = "198.51.100.9"
	testLink   = "198.51.100.1/24"
	patience   = time.Minute
	testSecret = "real-secret-4711"
)

// world is a network in which every address leads to one server of the test.
type world struct {
	server string
	names  map[string][]string
	proxy  *url.URL

	mu              sync.Mutex
	dialled, looked []string
}

func (w *world) outside() outside {
	return outside{
		resolve: func(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
			w.note(&w.looked, host)
			for _, addr := range w.names[host] {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			if addrs == nil {
				err = &net.DNSError{Err: "no such host", Name: host}
			}
			return addrs, err
		},
		dial: func(_ context.Context, network, address string) (net.Conn, error) {
			w.note(&w.dialled, address)
			return net.Dial(network, w.server)
		},
		links: func() ([]netip.Prefix, error) { return []netip.Prefix{netip.MustParsePrefix(testLink)}, nil },
		proxy: func(*http.Request) (*url.URL, error) { return w.proxy, nil },
	}
}

func (w *world) note(list *[]string, entry string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, entry)
}

func (w *world) seen(list *[]string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(*list, " ")
}

// webWorld has example.org on the internet, served by the handler.
func webWorld(t testing.TB, handler http.HandlerFunc) *world {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &world{server: server.Listener.Addr().String(), names: map[string][]string{"example.org": {publicIP}}}
}

// tcpWorld has example.org on the internet, served by the function.
func tcpWorld(t testing.TB, serve func(*net.TCPConn)) *world {
	listener := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); serve(conn.(*net.TCPConn)) }()
		}
	}()
	return &world{server: listener.Addr().String(), names: map[string][]string{"example.org": {publicIP}}}
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) }

// sameNetwork stands for a sandbox on the test's own loopback.
type sameNetwork struct{}

func (sameNetwork) Listen(network, address string) (net.Listener, error) {
	return net.Listen(network, address)
}

// It has no server of its own, and none of our privileges.
func (sameNetwork) Dial(uint16) (net.Conn, error)                       { return nil, syscall.ECONNREFUSED }
func (sameNetwork) DialAddress(netip.AddrPort) (net.Conn, error)        { return nil, syscall.ECONNREFUSED }
func (sameNetwork) ListenPacket(netip.AddrPort) (net.PacketConn, error) { return nil, syscall.EPERM }
func (sameNetwork) AddAddress(netip.Addr) error                         { return syscall.EPERM }

func (w *world) start(t testing.TB, policy Policy, options Options, adjust ...func(*Gateway)) *Gateway {
	t.Helper()
	g, err := newGateway(policy, options, w.outside())
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range adjust {
		f(g)
	}
	if err := g.listen(sameNetwork{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func allowlist(hosts ...string) Policy { return Policy{Mode: config.NetAllowlist, Hosts: hosts} }

func dial(t testing.TB, g *Gateway) *net.TCPConn {
	conn := assert.Must(net.Dial("tcp", g.address)).(*net.TCPConn)
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

func openTunnel(t testing.TB, g *Gateway) *net.TCPConn {
	t.Helper()
	conn := dial(t, g)
	if err := requestTunnel(conn, destination{"example.org", 443}, nil); err != nil {
		t.Fatal(err)
	}
	return conn
}

// send makes a request with headers given as name, value, and follows no redirect.
func send(method, address, body string, headers ...string) *http.Response {
	request := assert.Must(http.NewRequest(method, address, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return assert.Must((&http.Transport{DisableKeepAlives: true}).RoundTrip(request))
}

func page(reply *http.Response) string {
	defer reply.Body.Close()
	return string(assert.Must(io.ReadAll(reply.Body)))
}

func secretFile(t testing.TB, content string) string {
	file := filepath.Join(t.TempDir(), "secret")
	rewrite(t, file, content)
	return file
}

func rewrite(t testing.TB, file, content string) {
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
