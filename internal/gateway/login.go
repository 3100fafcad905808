package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"sylph-sbx/internal/text"
)

// tokenUser is the name that goes with a bare token. Forges ignore it, or ask for this one.
const tokenUser = "x-access-token"

// login is what a credential's file holds. A token file has no user.
type login struct{ user, secret string }

// login reads the file as it is now, so that a new token acts at once.
func (c *granted) login() (found login, err error) {
	content, err := readSecretFile(c.File)
	if err == nil && strings.Contains(content, "://") {
		found, err = c.findLogin(content)
	} else if err == nil {
		token, tokenErr := parseToken(c.File, content)
		found, err = login{c.User, string(token)}, tokenErr
	}
	if err != nil {
		return login{}, fmt.Errorf("credential %s: %w", c.Name, err)
	}
	return found, nil
}

// findLogin returns the first line of a git-credentials file that is for the service.
func (c *granted) findLogin(content string) (login, error) {
	for line := range strings.Lines(content) {
		scheme, rest, _ := strings.Cut(strings.TrimSpace(line), "://")
		at := strings.LastIndexByte(rest, '@')
		if at < 0 || scheme != c.base.Scheme || !c.isFor(unescape(rest[at+1:])) {
			continue
		}
		user, password, _ := strings.Cut(rest[:at], ":")
		found := login{unescape(user), unescape(password)}
		if password == "" || password == "x-oauth-basic" { // the token stands in the user's place
			found = login{cmp.Or(c.User, tokenUser), found.user}
		}
		if found.secret != "" && (c.User == "" || c.User == found.user) {
			return found, nil
		}
	}
	return login{}, fmt.Errorf("%s has no line for %s; add %s://%s:TOKEN@%s",
		text.Path(c.File), &c.base, c.base.Scheme, cmp.Or(c.User, "USER"), c.base.Host)
}

// isFor takes HOST[:PORT][/PATH]. A line with a path is for that path alone.
func (c *granted) isFor(place string) bool {
	host, path, _ := strings.Cut(strings.TrimRight(place, "/"), "/")
	d, err := destinationOf(&url.URL{Scheme: c.base.Scheme, Host: host})
	return err == nil && d == c.at && (path == "" || strings.HasPrefix(c.base.Path+"/", "/"+path+"/"))
}

// unescape leaves a lone % as it is, as git does.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// authorize adds the secret to a request, and returns each spelling of it.
func (c *granted) authorize(header http.Header, l login, fromGit bool) (secrets []string) {
	basic := basicAuth(cmp.Or(l.user, tokenUser), l.secret)
	switch {
	case c.Auth == "header" || c.Auth == "" && c.Header != "":
		header.Set(c.Header, l.secret)
	case c.Auth == "basic" || c.Auth == "" && (l.user != "" || fromGit):
		header.Set("Authorization", "Basic "+basic)
	default:
		header.Set("Authorization", "Bearer "+l.secret)
	}
	return []string{basic, l.secret}
}
