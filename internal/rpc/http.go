package rpc

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// Path is where requests are posted.
const Path = "/rpc"

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

// Listen refuses an address that another machine could reach.
func Listen(address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, text.Hint(fmt.Errorf("--listen %q is not a loopback address with a port, such as 127.0.0.1:8765", address),
			"from another machine, use: ssh HOST sylph-sbx server")
	}
	listener, err := net.Listen("tcp", address)
	return listener, text.Hint(err, "choose another port, or 0 for any free one")
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Serve answers HTTP requests that bear the token, until the listener fails.
func (s *Server) Serve(listener net.Listener, token config.Secret) error {
	server := &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if status, why := check(r, token, w.Header()); status != http.StatusOK {
				s.write(w, r, status, refused(faultf(invalidRequest, "%s", why)))
				return
			}
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
			if _, over := errors.AsType[*http.MaxBytesError](err); over {
				s.write(w, r, http.StatusRequestEntityTooLarge, tooLarge())
			} else if err == nil {
				s.write(w, r, http.StatusOK, parse(body))
			}
		}),
	}
	return server.Serve(listener)
}

// check keeps out web pages, by Origin and by a Host that DNS was made to
// point here, and other users, by the token. The port is free, for ssh -L.
func check(r *http.Request, token config.Secret, reply http.Header) (status int, why string) {
	origin := r.Header.Get("Origin")
	switch {
	case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
		return http.StatusForbidden, "the Host header must name a loopback address"
	case origin != "" && origin != "http://"+r.Host:
		return http.StatusForbidden, "requests from web pages are refused"
	case r.URL.Path != Path:
		return http.StatusNotFound, "post requests to " + Path
	case !bears(r, token):
		reply.Set("WWW-Authenticate", "Bearer")
		return http.StatusUnauthorized, "send the server's token as Authorization: Bearer TOKEN"
	case r.Method != http.MethodPost:
		reply.Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "use POST"
	}
	return http.StatusOK, ""
}

// bears compares hashes, so that the time taken hides the token's length too.
func bears(r *http.Request, token config.Secret) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") && token != ""
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, status int, m message) {
	defer s.takeTurn(m)()
	answer := s.answer(r.Context(), m)
	// A client that does not read must not keep its turn.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(idleTimeout))
	if answer == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(answer) // a client that has left needs no answer
}
