package gateway

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
)

// gh speaks only HTTPS over the network, but plain HTTP on a socket that its
// config names. No other user can reach that socket, so it needs no placeholder.
const (
	ghSocket = "/run/sylph-sbx/gh.sock"
	// GHConfigDir is where the job is to have Policy.GHConfig.
	GHConfigDir = "/run/sylph-sbx/gh"
	ghToken     = "kept-at-the-gateway"
)

// ghHosts are the forges whose API, as gh would call it, a credential may be for.
func (p Policy) ghHosts() (hosts []string) {
	for _, c := range p.Credentials {
		s, err := parseService(c.URL)
		switch {
		case err != nil || s.base.Scheme != "https" || s.at.host == "github.com":
		case s.at.host == "api.github.com":
			hosts = append(hosts, "github.com")
		case s.base.Path == "" || s.base.Path == "/api" || strings.HasPrefix(s.base.Path+"/", "/api/v3/") || s.base.Path == "/api/graphql":
			hosts = append(hosts, s.base.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// GHConfig returns the files that lead gh to the gateway, or nil if no credential is for it.
func (p Policy) GHConfig() map[string]string {
	var hosts strings.Builder
	for _, host := range p.ghHosts() {
		fmt.Fprintf(&hosts, "%q:\n  oauth_token: %s\n  git_protocol: https\n", host, ghToken)
	}
	if hosts.Len() == 0 {
		return nil
	}
	return map[string]string{"hosts.yml": hosts.String(), "config.yml": "version: \"1\"\nhttp_unix_socket: " + ghSocket + "\n"}
}

func (g *Gateway) serveGH(listener net.Listener) {
	queue := g.newHTTPServer(listener.Addr(), func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = "https", r.Host
		if strings.HasSuffix(r.Header.Get("Authorization"), ghToken) {
			r.Header.Del("Authorization")
		}
		if c := g.credentialFor(r.URL); c != nil {
			g.relayCredential(w, r, c, r.URL, plainClient)
		} else {
			g.servePlain(w, r)
		}
	})
	g.serve(listener, func(conn net.Conn) { queue.serve(&httpConn{Conn: conn, closed: make(chan struct{})}) })
}
