package gateway

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// serveProxy serves SOCKS5 and HTTP on one port, told apart by the first byte.
func (g *Gateway) serveProxy(listener net.Listener) {
	queue := g.newHTTPServer(listener.Addr(), g.serveHTTP)
	g.serve(listener, func(conn net.Conn) {
		if conn.SetDeadline(time.Now().Add(handshakeTimeout)) != nil {
			return
		}
		first, err := readBytes(conn, 1)
		switch {
		case err != nil:
		case first[0] != socksVersion:
			queue.serve(&httpConn{Conn: conn, first: first, closed: make(chan struct{})})
		case g.policy.Proxied():
			g.serveSOCKS(conn)
		}
	})
}

func (g *Gateway) newHTTPServer(addr net.Addr, serve http.HandlerFunc) httpQueue {
	queue := httpQueue{g.ctx, addr, make(chan net.Conn)}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.EqualFold(r.Method, http.MethodTrace) {
				answer(w, http.StatusForbidden, "TRACE would show the secrets that the gateway adds")
			} else {
				serve(w, r)
			}
		}),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       keepAliveTimeout,
		ErrorLog:          silent(),
	}
	go server.Serve(queue) //nolint:errcheck // it returns only when the gateway closes
	return queue
}

// silent keeps what a job's connections do off the user's terminal.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// httpQueue is the listener that the HTTP server takes its connections from.
type httpQueue struct {
	ctx   context.Context
	addr  net.Addr
	conns chan net.Conn
}

// serve returns when the server has done with conn.
func (q httpQueue) serve(conn *httpConn) {
	if conn.SetDeadline(time.Time{}) != nil {
		return
	}
	select {
	case q.conns <- conn:
		<-conn.closed
	case <-q.ctx.Done():
	}
}

func (q httpQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (q httpQueue) Addr() net.Addr { return q.addr }
func (httpQueue) Close() error     { return nil }

// httpConn gives back the byte that was read to tell the protocol.
type httpConn struct {
	net.Conn
	first   []byte
	closing sync.Once
	closed  chan struct{}
}

func (c *httpConn) Read(p []byte) (int, error) {
	if len(c.first) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.first)
	c.first = c.first[n:]
	return n, nil
}

// CloseWrite lets the server finish an early answer before it hangs up.
func (c *httpConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

func (c *httpConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
