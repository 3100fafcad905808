package gateway

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
)

// maxErrorPage is as much of a refusal as is read for its reason.
const maxErrorPage = 16 << 10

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
func (g *Gateway) relaySecret(w http.ResponseWriter, r *http.Request, s service, secrets []string, x trip) {
	var err error
	if x.way, err = g.find(r.Context(), s.base.Scheme, s.at, anyAddress); err != nil {
		answerFailure(w, s.at, err)
		return
	}
	// Replies must stay readable here. The job must not get our header dropped as hop-by-hop.
	r.Header.Del("Accept-Encoding")
	r.Header.Del("Connection")
	x.target.RawQuery = r.URL.RawQuery
	inspect := x.inspect
	x.inspect = func(reply *http.Response) error {
		if err := decompress(reply); err != nil {
			return err
		}
		return inspect(reply)
	}
	toJob := &redactor{ResponseWriter: w, secrets: spellingsOf(secrets...)}
	g.relay(toJob, r, x)
	toJob.finish()
}

// decompress is for a server that compresses unasked: a secret would pass unseen.
func decompress(reply *http.Response) error {
	encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ","))
	if encoding == "" || encoding == "identity" || reply.ContentLength == 0 || reply.Request.Method == http.MethodHead {
		return nil
	}
	if encoding != "gzip" {
		return errors.New("it compresses its reply unasked, and not with gzip, so it cannot be checked for the secret")
	}
	plain, err := gzip.NewReader(reply.Body)
	if err != nil {
		return err
	}
	reply.Body, reply.ContentLength = body{plain, reply.Body}, -1
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Content-Length")
	return nil
}

// body is another's body, read through something else.
type body struct {
	io.Reader
	io.Closer
}

// peek returns the start of a reply's body, and leaves it to be read.
func peek(reply *http.Response) []byte {
	start, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorPage)) // the next reader gets the error again
	reply.Body = body{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return start
}

func setPage(reply *http.Response, page string) {
	reply.Body.Close()
	reply.Body, reply.ContentLength = io.NopCloser(strings.NewReader(page)), int64(len(page))
	reply.Header.Set("Content-Length", strconv.Itoa(len(page)))
}

// readWhole reads a body of up to limit bytes, once that fits under maxHeld. Its
// length is negative if unknown.
func (g *Gateway) readWhole(source io.Reader, length, limit int64) (data []byte, release func(), err error) {
	tooLong := errors.New("was cut off, or is over " + text.Bytes(limit))
	room := length
	if length < 0 {
		room = limit
	}
	if room > limit || g.held.Acquire(g.ctx, room) != nil {
		return nil, nil, tooLong
	}
	whole := bytes.NewBuffer(make([]byte, 0, max(0, length)+bytes.MinRead))
	n, err := whole.ReadFrom(io.LimitReader(source, room+1))
	if err != nil || n > room {
		g.held.Release(room)
		return nil, nil, tooLong
	}
	g.held.Release(room - n)
	return whole.Bytes(), func() { g.held.Release(n) }, nil
}

func setBody(r *http.Request, data []byte) {
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(data)), int64(len(data)), nil
}
