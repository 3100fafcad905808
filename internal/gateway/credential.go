package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

const (
	credentialsPath = "/credentials/"
	// gitHeader carries git's placeholder. Git keeps sending it after a
	// redirect, where an Authorization header would be taken for a bad login.
	gitHeader = "Sylph-Git-Token"
)

// granted is a credential as one job may use it.
type granted struct {
	Credential
	service
	placeholder string
}

// grantAll also reads each secret once, so that a mistake shows before the job starts.
func grantAll(credentials []Credential) (map[string]*granted, error) {
	all, variables := map[string]*granted{}, map[string]string{}
	for _, c := range credentials {
		s, err := parseService(c.URL)
		if err != nil {
			return nil, fmt.Errorf("credentials.%s.url: %w", c.Name, err)
		}
		if other, taken := variables[c.variable("URL")]; taken {
			return nil, fmt.Errorf("credential %s would share %s with %s; rename it", c.Name, c.variable("URL"), other)
		}
		variables[c.variable("URL")] = c.Name
		all[c.Name] = &granted{c, s, NewPlaceholder()}
		if _, err := all[c.Name].login(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// variable returns a name such as SYLPH_MY_FORGE_URL.
func (c Credential) variable(suffix string) string {
	name := strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || text.NotInName(r) {
			return '_'
		}
		return r
	}, c.Name)
	return "SYLPH_" + strings.ToUpper(name) + "_" + suffix
}

// mount is the local path that stands for the service's origin.
func (c *granted) mount() string { return credentialsPath + url.PathEscape(c.Name) }

func (c *granted) localPath() string { return c.mount() + c.base.EscapedPath() }

func (c *granted) covers(escapedPath string) bool {
	return strings.HasPrefix(escapedPath+"/", c.base.EscapedPath()+"/")
}

func (g *Gateway) serveCredential(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, credentialsPath), "/")
	c := g.credentials[name]
	if c == nil {
		answer(w, http.StatusNotFound, "this job has no such credential; grant one with --credential NAME")
		return
	}
	carriers := takePlaceholder(r, c.placeholder)
	target := c.base
	target.Path = strings.TrimPrefix(r.URL.Path, credentialsPath+name)
	target.RawPath = strings.TrimPrefix(r.URL.EscapedPath(), c.mount())
	switch {
	case len(carriers) == 0:
		answer(w, http.StatusUnauthorized, "send $"+c.variable("TOKEN")+" in place of the token")
	case climbs(target.Path):
		answer(w, http.StatusForbidden, fmt.Sprintf("credential %s is only for %s, and the path has a .. in it", name, &c.base))
	case !c.covers(target.EscapedPath()):
		// Git sends /org2 here too when the prefix is /org.
		target.RawQuery = r.URL.RawQuery
		w.Header().Set("Location", target.String())
		answer(w, http.StatusTemporaryRedirect, fmt.Sprintf("credential %s is only for %s", name, &c.base))
	default:
		g.relayCredential(w, r, c, target, slices.Contains(carriers, gitHeader))
	}
}

// climbs reports whether any server could read a ".." in a decoded path, also
// one that decodes once more, takes \ for /, or drops ";parameters".
func climbs(path string) bool {
	path = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", "%3b", ";", `\`, "/").Replace(strings.ToLower(path))
	for segment := range strings.SplitSeq(path, "/") {
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimRight(name, " \t\x00") == ".." {
			return true
		}
	}
	return false
}

func (g *Gateway) relayCredential(w http.ResponseWriter, r *http.Request, c *granted, target url.URL, fromGit bool) {
	login, err := c.login()
	if err != nil {
		answer(w, http.StatusBadGateway, err.Error())
		return
	}
	secrets := c.authorize(r.Header, login, fromGit)
	g.relaySecret(w, r, c.service, secrets, trip{target: target, inspect: func(reply *http.Response) error {
		if next, err := reply.Location(); err == nil {
			reply.Header.Set("Location", g.localize(c, next))
		}
		if fromGit && reply.StatusCode == http.StatusUnauthorized {
			// On a 401 git would ask for a password. It shows the text of a 403.
			reply.StatusCode, reply.Header = http.StatusForbidden, http.Header{"Content-Type": {"text/plain"}}
			setPage(reply, fmt.Sprintf(signature+"%s rejected credential %s; renew it on the host\n", c.at.host, c.Name))
		}
		return nil
	}})
}

// localize keeps a client that is redirected within the service at the
// gateway. Any other redirect is the client's to follow, without the secret.
func (g *Gateway) localize(c *granted, next *url.URL) string {
	if d, err := destinationOf(next); err == nil && d == c.at && next.Scheme == c.base.Scheme && c.covers(next.EscapedPath()) {
		return g.url() + c.mount() + next.RequestURI()
	}
	return next.String()
}
