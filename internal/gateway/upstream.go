package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/proxy"

	"sylph-sbx/internal/text"
)

// errBadProxy stands in for the parser's error, which quotes the password.
var errBadProxy = errors.New("the host's HTTP_PROXY or HTTPS_PROXY is not an http, https or socks5 URL")

// dialProxy connects to the host's own proxy.
func (g *Gateway) dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	if defaultPort(via.Scheme) == "" {
		return nil, errBadProxy
	}
	conn, err := g.outside.dial(ctx, "tcp", hostPort(via))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
	}
	return conn, nil
}

// withoutTLS names a proxy to an http.Transport that dials it with dialProxy.
// Left to do the TLS, the transport agrees on HTTP/2 and then speaks HTTP/1.
func withoutTLS(via *url.URL) *url.URL {
	if via == nil || via.Scheme != "https" {
		return via
	}
	return &url.URL{Scheme: "http", User: via.User, Host: hostPort(via)}
}

// dialThrough connects to d by way of the host's own proxy.
func (g *Gateway) dialThrough(ctx context.Context, via *url.URL, d destination) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, via)
	if err != nil {
		return nil, err
	}
	err = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err == nil && strings.HasPrefix(via.Scheme, "socks") {
		err = requestSOCKS(conn, d, via)
	} else if err == nil {
		err = requestTunnel(conn, d, via.User)
	}
	if err = cmp.Or(err, conn.SetDeadline(time.Time{})); err != nil {
		conn.Close()
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	return conn, nil
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[scheme]
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort(u.Scheme)))
}

// requestSOCKS asks the SOCKS proxy at the other end of conn for d.
func requestSOCKS(conn net.Conn, d destination, via *url.URL) error {
	dialer, err := proxy.FromURL(via, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", d.String())
	}
	return err
}

// dialled is a dialer whose connection is made already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }

func basicAuth(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// requestTunnel asks the HTTP proxy at the other end of conn for d.
func requestTunnel(conn net.Conn, d destination, login *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: d.String()}, Host: d.String(), Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+basicAuth(login.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(byteByByte{conn}, maxHeaderBytes)), request)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		// The gateway signs its status lines, and the caller's message is signed too.
		return errors.New(text.Line(strings.Replace(reply.Status, signature, "", 1), 0))
	}
	return nil
}

// byteByByte keeps a buffered reader from taking the tunnel's first bytes.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
