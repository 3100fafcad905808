package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"sylph-sbx/internal/text"
)

// serveHTTP tells requests for the gateway's own URLs from those to pass on.
func (g *Gateway) serveHTTP(w http.ResponseWriter, r *http.Request) {
	own := r.Method != http.MethodConnect && (r.URL.Host == "" || r.URL.Host == g.address)
	switch pushed := g.pushedTo(r); {
	case pushed != nil && r.Method != http.MethodConnect:
		g.serveCredential(w, r, pushed)
	case own && strings.HasPrefix(r.URL.Path, credentialsPath):
		g.serveMount(w, r)
	case own && g.model != nil:
		g.serveModel(w, r)
	case own:
		answer(w, http.StatusNotFound, "this is the gateway, and it has nothing at that path")
	case !g.policy.Proxied():
		// On a shared network, any local user can reach this port.
		answer(w, http.StatusForbidden, "the gateway is a proxy only under --net public and --net allowlist")
	case r.Method == http.MethodConnect:
		g.serveConnect(w, r)
	default:
		g.servePlain(w, r)
	}
}

// signature tells our answers from a server's.
const signature = "sylph-sbx: "

func answer(w http.ResponseWriter, status int, message string) {
	http.Error(w, signature+message, status)
}

// failure words the reason why d was not reached.
func failure(d destination, err error) (status int, message string) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return http.StatusForbidden, refused.Error()
	}
	return http.StatusBadGateway, text.Line(fmt.Sprintf("cannot reach %s: %v", d, err), 0)
}

func answerFailure(w http.ResponseWriter, d destination, err error) {
	status, message := failure(d, err)
	answer(w, status, message)
}

func (g *Gateway) serveConnect(w http.ResponseWriter, r *http.Request) {
	d, err := parseDestination(r.RequestURI)
	if err != nil {
		answer(w, http.StatusBadRequest, err.Error())
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := g.open(g.ctx, d)
	if err != nil {
		// Most clients show nothing of a failed CONNECT but its status line.
		status, message := failure(d, err)
		message = signature + message
		fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n",
			status, message, len(message)+1)
		return
	}
	defer server.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	if _, err := io.CopyN(server, buffered, int64(buffered.Reader.Buffered())); err == nil {
		g.tunnel(client.(*httpConn).Conn, server) // unwrapped, so that the kernel can splice
	}
}

func (g *Gateway) servePlain(w http.ResponseWriter, r *http.Request) {
	d, err := destinationOf(r.URL)
	if err != nil {
		answer(w, http.StatusBadRequest, err.Error())
		return
	}
	way, err := g.decide(r.Context(), r.URL.Scheme, d)
	if err != nil {
		answerFailure(w, d, err)
		return
	}
	x := trip{way: way, target: *r.URL}
	if way.own.IsValid() {
		// A kept connection to the job's own port could get the requests for the host's, with their secrets.
		x.transport = g.newTransport(nil)
		x.transport.DisableKeepAlives = true
	}
	g.relay(w, r, x)
}

func destinationOf(u *url.URL) (destination, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return destination{}, fmt.Errorf("the scheme is %.20q, not http or https", u.Scheme)
	}
	return parseDestination(hostPort(u))
}

type routeKey struct{}

func routeOf(ctx context.Context) route { return ctx.Value(routeKey{}).(route) }

// newTransport returns a client that takes the route in a request's context.
// It follows no redirect.
func (g *Gateway) newTransport(authorities *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return withoutTLS(routeOf(r.Context()).proxy), nil },
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			way := routeOf(ctx)
			if way.proxy == nil {
				return g.dialDirect(ctx, way)
			}
			return g.dialProxy(ctx, way.proxy)
		},
		TLSClientConfig: &tls.Config{RootCAs: authorities},
		// Without pings, a connection that died with the Wi-Fi gets every later request.
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: pingAfter, PingTimeout: pingAfter,
			MaxReceiveBufferPerStream: 2 << 20, MaxReceiveBufferPerConnection: 16 << 20,
		},
		DisableCompression:     true,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 4 * maxHeaderBytes,
		IdleConnTimeout:        keepAliveTimeout,
		TLSHandshakeTimeout:    handshakeTimeout,
		ResponseHeaderTimeout:  replyTimeout,
	}
}

// trip is where one request goes, and who looks at its reply.
type trip struct {
	way       route
	target    url.URL
	transport *http.Transport            // nil for the gateway's own
	inspect   func(*http.Response) error // may be nil
}

// relay sends r on and streams the reply back.
func (g *Gateway) relay(w http.ResponseWriter, r *http.Request, x trip) {
	way, target := x.way, x.target
	// The next hop sees the name that was judged, not the job's spelling of it.
	if target.Port() != "" {
		target.Host = way.String()
	} else {
		target.Host = way.String()[:strings.LastIndexByte(way.String(), ':')]
	}
	proxy := httputil.ReverseProxy{
		Transport:     cmp.Or(x.transport, g.transport),
		FlushInterval: -1,
		ErrorLog:      silent(),
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL, p.Out.Host = &target, "" },
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { answerFailure(w, way.destination, err) },
		ModifyResponse: func(reply *http.Response) error {
			g.reachBy(way)
			if x.inspect == nil {
				return nil
			}
			return x.inspect(reply)
		},
	}
	// A server may answer while the request's body still flows. HTTP/1 always can.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
}
