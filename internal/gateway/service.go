package gateway

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	maxErrorPage = 1 << 20
	// A shorter secret, such as "git", may be a part of any header by chance.
	minRedacted = 8
)

// service is an origin and path prefix that the user trusts with a secret.
type service struct {
	base url.URL // no slash at the end
	at   destination
}

// parseService never quotes the URL, which may hold a password by mistake.
func parseService(address string) (service, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	if err != nil || base.Host == "" {
		return service{}, errors.New("it is not a URL such as https://example.org/path")
	}
	if base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return service{}, errors.New("it may have no user, password, query or fragment")
	}
	at, err := destinationOf(base)
	return service{*base, at}, err
}

// relaySecret sends r, whose headers hold the secrets, to a service. The
// service needs no place on the allowlist.
func (g *Gateway) relaySecret(w http.ResponseWriter, r *http.Request, s service, target url.URL, secrets []string, inspect func(*http.Response)) {
	way, err := g.find(r.Context(), s.base.Scheme, s.at, anyAddress)
	if err != nil {
		answerFailure(w, s.at, err)
		return
	}
	// Replies must stay readable here. The job must not get our header dropped as hop-by-hop.
	r.Header.Del("Accept-Encoding")
	r.Header.Del("Connection")
	target.RawQuery = r.URL.RawQuery
	g.relay(w, r, way, target, func(reply *http.Response) error {
		if err := redact(reply, secrets); err != nil {
			return err
		}
		inspect(reply)
		return nil
	})
}

// redact takes the secrets out of a reply's headers, and out of the page of an
// error or a redirect, since some servers quote the request there.
func redact(reply *http.Response, secrets []string) error {
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minRedacted {
			pairs = append(pairs, secret, "[redacted]", url.QueryEscape(secret), "[redacted]")
		}
	}
	replacer := strings.NewReplacer(pairs...)
	for _, values := range reply.Header {
		for i := range values {
			values[i] = replacer.Replace(values[i])
		}
	}
	if reply.StatusCode < http.StatusMultipleChoices || reply.ContentLength == 0 || reply.Body == http.NoBody {
		return nil
	}
	page, err := readPage(reply)
	if err != nil {
		return err
	}
	setPage(reply, replacer.Replace(string(page)))
	return nil
}

func readPage(reply *http.Response) (page []byte, err error) {
	var body io.Reader = reply.Body
	if reply.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	if page, err = io.ReadAll(io.LimitReader(body, maxErrorPage+1)); len(page) > maxErrorPage {
		return []byte(signature + "the server's error page is over 1 MiB\n"), nil
	}
	return page, err
}

func setPage(reply *http.Response, page string) {
	reply.Body.Close()
	reply.Body, reply.ContentLength = io.NopCloser(strings.NewReader(page)), int64(len(page))
	reply.Header.Set("Content-Length", strconv.Itoa(len(page)))
	reply.Header.Del("Content-Encoding")
}
