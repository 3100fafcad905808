package gateway

import (
	"compress/gzip"
	"encoding/json"
	"errors"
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

// below returns the part of a path below the credential's. A repository is the
// same with and without .git.
func below(path, base string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(base, ".git"))
	if base != "" {
		rest = strings.TrimPrefix(rest, ".git")
	}
	return rest, ok && (rest == "" || rest[0] == '/')
}

func (c *granted) covers(u *url.URL) bool {
	d, err := destinationOf(u)
	_, within := below(u.EscapedPath(), c.base.EscapedPath())
	return err == nil && d == c.at && u.Scheme == c.base.Scheme && within
}

// credentialFor returns the narrowest credential that covers a URL, or nil.
func (g *Gateway) credentialFor(u *url.URL) (found *granted) {
	for _, listed := range g.policy.Credentials {
		if c := g.credentials[listed.Name]; c.covers(u) && (found == nil || len(c.base.Path) > len(found.base.Path)) {
			found = c
		}
	}
	return found
}

// client says what a request's sender can do with a reply.
type client int

const (
	localClient client = iota // it must be led back to the gateway's URLs
	gitClient                 // so must git and LFS, which send gitHeader
	plainClient               // it asks for the service's own URLs
)

// serveMount serves the local URL of a credential.
func (g *Gateway) serveMount(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, credentialsPath), "/")
	c := g.credentials[name]
	if c == nil {
		answer(w, http.StatusNotFound, "this job has no such credential; grant one with --credential NAME")
		return
	}
	r.URL.Path, r.URL.RawPath = strings.TrimPrefix(r.URL.Path, credentialsPath+name), strings.TrimPrefix(r.URL.EscapedPath(), c.mount())
	g.serveCredential(w, r, c)
}

// pushedTo returns the credential whose pushURL a request is for, or nil.
func (g *Gateway) pushedTo(r *http.Request) *granted {
	var onHost *granted
	for _, listed := range g.policy.Credentials {
		c := g.credentials[listed.Name]
		if r.URL.Host != g.namedAddress(c) {
			continue
		}
		if found := g.credentialFor(c.locate(r.URL)); found != nil {
			return found
		}
		onHost = c
	}
	return onHost
}

// namedAddress is the gateway's port under the service's name.
func (g *Gateway) namedAddress(c *granted) string {
	return c.at.host + g.address[strings.LastIndexByte(g.address, ':'):]
}

// locate returns the service's URL with the path and query of another.
func (c *granted) locate(u *url.URL) *url.URL {
	return &url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
}

func (g *Gateway) serveCredential(w http.ResponseWriter, r *http.Request, c *granted) {
	carriers, target := takePlaceholder(r, c.placeholder), c.locate(r.URL)
	switch {
	case len(carriers) == 0:
		answer(w, http.StatusUnauthorized, "send $"+c.variable("TOKEN")+" in place of the token")
	case !c.covers(target) && !climbs(target.Path):
		// Git sends /org2 here too when the prefix is /org.
		w.Header().Set("Location", target.String())
		answer(w, http.StatusTemporaryRedirect, fmt.Sprintf("credential %s is only for %s", c.Name, &c.base))
	case slices.Contains(carriers, gitHeader):
		g.relayCredential(w, r, c, target, gitClient)
	default:
		g.relayCredential(w, r, c, target, localClient)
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

// relayCredential is the one way on which a credential's secret leaves.
func (g *Gateway) relayCredential(w http.ResponseWriter, r *http.Request, c *granted, target *url.URL, from client) {
	if climbs(target.Path) {
		answer(w, http.StatusForbidden, fmt.Sprintf("credential %s is only for %s, and the path has a .. in it", c.Name, &c.base))
		return
	}
	kind, err := c.permit(r, target)
	if err != nil {
		refuseRequest(w, r, fmt.Sprintf("credential %s %v", c.Name, err))
		return
	}
	release, passes := g.checkBody(w, r, c, kind)
	defer release()
	if !passes {
		return
	}
	login, err := c.login()
	if err != nil {
		answer(w, http.StatusBadGateway, err.Error())
		return
	}
	secrets := c.authorize(r.Header, login, from == gitClient)
	g.relaySecret(w, r, c.service, secrets, trip{target: *target, inspect: func(reply *http.Response) error {
		switch {
		case from == plainClient:
			return nil
		case from == gitClient && reply.StatusCode == http.StatusUnauthorized:
			// On a 401 git would ask for a password. It shows the text of a 403.
			reply.StatusCode, reply.Header = http.StatusForbidden, http.Header{"Content-Type": {"text/plain"}}
			setPage(reply, fmt.Sprintf(signature+"%s rejected credential %s; renew it on the host\n", c.at.host, c.Name))
		case reply.StatusCode == http.StatusOK && r.Method == http.MethodPost && strings.HasSuffix(target.Path, "/objects/batch"):
			return g.localizeBatch(c, reply)
		}
		g.localizeHeader(c, reply)
		return nil
	}})
}

// refuseRequest answers in the shape that the client shows: gh and LFS read JSON.
func refuseRequest(w http.ResponseWriter, r *http.Request, why string) {
	why = text.Line(why, 400)
	if !strings.Contains(r.Header.Get("Accept"), "json") {
		answer(w, http.StatusForbidden, why)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": signature + why}) // the job has left
}

// checkBody holds the body of a request of git or LFS to its kind. Unless it passes, it has been answered.
func (g *Gateway) checkBody(w http.ResponseWriter, r *http.Request, c *granted, kind protocol) (release func(), passes bool) {
	release = func() {}
	if kind == otherRequest || kind == lfsUpload {
		return release, true
	}
	err := decompressRequest(r)
	switch {
	case err != nil:
	case kind == gitRead:
		setBody(r, nil)
	case kind == gitFetch:
		err = checkFetch(r)
	case kind == lfsCall:
		release, err = g.checkLFS(r, c)
	case g.held.Acquire(r.Context(), maxPushHead) != nil:
		return release, false
	default:
		return func() { g.held.Release(maxPushHead) }, c.checkPush(w, r)
	}
	if err != nil {
		refuseRequest(w, r, fmt.Sprintf("credential %s has push rules, and refuses this request: %v", c.Name, err))
	}
	return release, err == nil
}

// decompressRequest makes the server read the very bytes that we do.
func decompressRequest(r *http.Request) error {
	switch strings.Join(r.Header.Values("Content-Encoding"), ",") {
	case "":
		return nil
	case "gzip", "x-gzip":
		plain, err := gzip.NewReader(r.Body)
		r.Header.Del("Content-Encoding")
		r.Body, r.ContentLength = body{plain, r.Body}, -1
		return err
	}
	return errors.New("its Content-Encoding is not gzip")
}

// localizeHeader keeps a client at the gateway as it follows a redirect or turns a page.
func (g *Gateway) localizeHeader(c *granted, reply *http.Response) {
	if next := reply.Header.Get("Location"); next != "" {
		reply.Header.Set("Location", g.localize(c, reply, next))
	}
	for i, links := range reply.Header["Link"] {
		parts := strings.Split(links, "<")
		for j, part := range parts[1:] {
			if link, rest, closed := strings.Cut(part, ">"); closed {
				parts[j+1] = g.localize(c, reply, link) + ">" + rest
			}
		}
		reply.Header["Link"][i] = strings.Join(parts, "<")
	}
}

// localize returns the gateway's URL for a link within the credential. Any
// other is the client's to follow, without the secret.
func (g *Gateway) localize(c *granted, reply *http.Response, link string) string {
	next, err := reply.Request.URL.Parse(link)
	switch {
	case err != nil:
		return link
	case c.covers(next):
		return g.url() + c.mount() + next.RequestURI()
	}
	return next.String()
}
