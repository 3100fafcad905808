package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/text"
)

const (
	// maxInFlight bounds how far a budget can be overshot. Further requests wait.
	maxInFlight  = 8
	rereadPause  = 200 * time.Millisecond
	modelTimeout = time.Hour
	// drainTimeout is how long Close waits for the counts of replies in flight.
	drainTimeout = 5 * time.Second
)

// modelAPI serves a Model.
type modelAPI struct {
	*Model
	service
	prices    meter.Table
	transport *http.Transport
	inFlight  *semaphore.Weighted
	closing   atomic.Bool
}

func (g *Gateway) newModelAPI(m *Model) (*modelAPI, error) {
	s, err := parseService(m.Upstream)
	if err != nil {
		return nil, fmt.Errorf("the agent's base-url: %w", err)
	}
	authorities, err := m.authorities()
	prices := meter.NewTable()
	for name, p := range m.Prices {
		prices.Set(name, meter.Price{Input: p.Input, Output: p.Output,
			CacheRead: *cmp.Or(p.CacheRead, &p.Input), CacheWrite: *cmp.Or(p.CacheWrite, &p.Input)})
	}
	return &modelAPI{Model: m, service: s, prices: prices, transport: g.newTransport(authorities), inFlight: semaphore.NewWeighted(maxInFlight)}, err
}

// drain returns when no reply is in flight. It cuts off those that take too long.
func (m *modelAPI) drain(cutOff func()) {
	m.closing.Store(true)
	defer time.AfterFunc(drainTimeout, cutOff).Stop()
	_ = m.inFlight.Acquire(context.Background(), maxInFlight) // fails only with its context
	cutOff()
	m.inFlight.Release(maxInFlight)
}

func (g *Gateway) serveModel(w http.ResponseWriter, r *http.Request) {
	m := g.model
	index := slices.IndexFunc(m.Endpoints, func(e Endpoint) bool { return e.Method == r.Method && e.Path == r.URL.EscapedPath() })
	if index < 0 {
		answerAPI(w, http.StatusNotFound, "not_found_error", "the agent's key is not for this endpoint")
		return
	}
	carriers := takePlaceholder(r, m.Placeholder)
	if len(carriers) == 0 {
		answerAPI(w, http.StatusUnauthorized, "authentication_error", "the request does not carry this job's placeholder key")
		return
	}
	token, err := m.Token()
	if err != nil { // a CLI that writes its login in place may be halfway through
		time.Sleep(rereadPause)
		token, err = m.Token()
	}
	switch {
	case err != nil:
		g.unauthorized(err)
	case token.Expired():
		err = g.loginExpired()
	}
	if err != nil {
		answerAPI(w, http.StatusUnauthorized, "authentication_error", err.Error())
		return
	}
	call := modelCall{Gateway: g, token: token, secrets: m.authorize(r.Header, token, slices.Contains(carriers, "X-Api-Key"))}
	if format := m.Endpoints[index].Meter; format != "" {
		call.relayMetered(w, r, format)
	} else {
		call.relayFree(w, r, func(*http.Response) {})
	}
}

// modelCall is one request, with the token that it was given.
type modelCall struct {
	*Gateway
	token   Token
	secrets []string
}

// relayFree calls seen for each reply that does not refuse the key.
func (c modelCall) relayFree(w http.ResponseWriter, r *http.Request, seen func(*http.Response)) {
	m := c.model
	target := m.base
	target.Path, target.RawPath = target.Path+r.URL.Path, ""
	c.relaySecret(w, r, m.service, c.secrets, trip{target: target, transport: m.transport, inspect: func(reply *http.Response) error {
		if err := c.refusedKey(reply); err != nil {
			// The API's own page may quote a part of the key.
			reply.Header = apiErrorHeader()
			setPage(reply, apiError("authentication_error", err.Error()))
		} else {
			seen(reply)
		}
		return nil
	}})
}

// refusedKey tells of a reply that refuses the key, and returns why it did.
func (c modelCall) refusedKey(reply *http.Response) error {
	if reply.StatusCode != http.StatusUnauthorized && reply.StatusCode != http.StatusForbidden {
		return nil
	}
	m, revoked := c.model, parseFault(peek(reply)).says("revoked", "invalidated")
	if reply.StatusCode == http.StatusForbidden && !revoked {
		return nil
	}
	// A renewal on the host revokes the token that was in flight.
	if now, _ := m.Token(); c.token.Login && (!revoked || now.Secret != c.token.Secret) {
		m.rejected.Store(&c.token.Secret)
		return c.loginExpired()
	}
	err := fmt.Errorf("%s rejected the agent's key (%d)", m.at.host, reply.StatusCode)
	c.swapTrouble(Trouble{})
	c.unauthorized(err)
	return err
}

func (g *Gateway) loginExpired() error {
	detail := fmt.Sprintf("the login in %s has expired; its CLI renews it when you run that on the host", text.Path(g.model.Key.File))
	g.swapTrouble(Trouble{Kind: LoginExpired, Detail: detail})
	return errors.New(detail)
}

func (c modelCall) relayMetered(w http.ResponseWriter, r *http.Request, format meter.Format) {
	m := c.model
	if m.inFlight.Acquire(r.Context(), 1) != nil {
		return
	}
	defer m.inFlight.Release(1)
	request, release, err := c.readWhole(r.Body, r.ContentLength, maxHeld)
	if err != nil {
		answerAPI(w, http.StatusRequestEntityTooLarge, "request_too_large", "the request "+err.Error())
		return
	}
	defer release()
	var meanwhile sync.WaitGroup
	if m.Meanwhile != nil {
		meanwhile.Go(m.Meanwhile)
	}
	defer meanwhile.Wait()
	counts, err := m.prices.NewReply(format, request)
	switch {
	case err != nil:
		answerAPI(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	case m.closing.Load():
		answerAPI(w, http.StatusServiceUnavailable, "api_error", "the job has ended")
		return
	case !c.withinBudget():
		c.swapTrouble(Trouble{})
		answerAPI(w, http.StatusPaymentRequired, "billing_error", "the budget is spent; raise it with --max-cost")
		return
	}
	// The API charges for a reply whether or not the job stays to read it.
	ctx, cancel := context.WithTimeout(c.ctx, modelTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	setBody(r, request)
	// This stands until the reply says otherwise.
	c.swapTrouble(Trouble{Kind: Outage, Detail: "there is no answer from " + m.at.host})
	metered := &meteredBody{counts: counts, ended: c.replyEnded}
	c.relayFree(w, r, func(reply *http.Response) {
		if meanwhile.Wait(); reply.StatusCode < http.StatusMultipleChoices {
			metered.source, reply.Body = reply.Body, metered
			return
		}
		metered.ended = nil
		c.swapTrouble(judge(m.at.host, reply.StatusCode, reply.Header, parseFault(peek(reply)), time.Now()))
	})
	if ctx.Err() != nil {
		metered.end() // cut off while the model was at work
	}
}

// replyEnded charges for a reply that began well, and notes how it ended.
func (g *Gateway) replyEnded(counts *meter.Reply) {
	charge, billed := counts.Charge()
	if failure := counts.Failure(); failure != nil {
		g.swapTrouble(judge(g.model.at.host, http.StatusOK, nil, parseFault(failure), time.Now()))
	} else if counts.Whole() {
		g.swapTrouble(Trouble{})
	}
	if tell := g.model.Charged; billed && tell != nil {
		g.callback(func() { tell(charge) })
	}
}

func (g *Gateway) withinBudget() bool {
	within := true
	if ask := g.model.WithinBudget; ask != nil {
		g.callback(func() { within = ask() })
	}
	return within
}

func (g *Gateway) unauthorized(err error) {
	if tell := g.model.Unauthorized; tell != nil {
		g.callback(func() { tell(err) })
	}
}

// meteredBody tells of a reply's end once, before it hands that end out.
type meteredBody struct {
	source io.ReadCloser
	counts *meter.Reply
	ended  func(*meter.Reply)
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	_, _ = b.counts.Write(p[:n])
	if err != nil || b.counts.Ended() {
		b.end()
	}
	return n, err
}

// Close reads what the job did not: the counts come last.
func (b *meteredBody) Close() error {
	if b.ended != nil {
		_, _ = io.Copy(io.Discard, b) // Read charges at any error
	}
	return b.source.Close()
}

func (b *meteredBody) end() {
	if b.ended != nil {
		b.ended(b.counts)
		b.ended = nil
	}
}

// answerAPI refuses in the shape that both APIs' clients read.
func answerAPI(w http.ResponseWriter, status int, kind, message string) {
	maps.Copy(w.Header(), apiErrorHeader())
	w.WriteHeader(status)
	fmt.Fprint(w, apiError(kind, message))
}

// apiErrorHeader spares the user Claude Code's three minutes of retries.
func apiErrorHeader() http.Header {
	return http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {"false"}}
}

func apiError(kind, message string) string {
	quoted, _ := json.Marshal(signature + message) // a string always encodes
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, kind, quoted)
}
