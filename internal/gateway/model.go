package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/text"
)

const (
	// maxInFlight bounds how far a budget can be overshot. Further requests wait.
	maxInFlight     = 8
	maxModelRequest = 64 << 20
	modelTimeout    = time.Hour
	// drainTimeout is how long Close waits for the counts of replies in flight.
	drainTimeout = 5 * time.Second
)

// modelAPI serves a Model.
type modelAPI struct {
	Model
	service
	prices   meter.Table
	inFlight *semaphore.Weighted
	closing  atomic.Bool
}

func newModelAPI(m Model) (*modelAPI, error) {
	s, err := parseService(m.Upstream)
	if err != nil {
		return nil, fmt.Errorf("the agent's base-url: %w", err)
	}
	prices := meter.NewTable()
	for name, price := range m.Prices {
		prices.Set(name, meter.Price(price))
	}
	return &modelAPI{Model: m, service: s, prices: prices, inFlight: semaphore.NewWeighted(maxInFlight)}, nil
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
	key, err := m.Key.Read()
	if err != nil {
		g.unauthorized(err)
		answerAPI(w, http.StatusUnauthorized, "authentication_error", err.Error())
		return
	}
	r.Header.Del("Authorization")
	r.Header.Del("X-Api-Key")
	if slices.Contains(carriers, "X-Api-Key") {
		r.Header.Set("X-Api-Key", string(key))
	} else {
		r.Header.Set("Authorization", "Bearer "+string(key))
	}
	if format := m.Endpoints[index].Meter; format != "" {
		g.relayMetered(w, r, string(key), format)
	} else {
		g.relayModel(w, r, string(key), func(*http.Response) {})
	}
}

// relayModel calls accepted for a reply with a status of success.
func (g *Gateway) relayModel(w http.ResponseWriter, r *http.Request, key string, accepted func(*http.Response)) {
	m := g.model
	target := m.base
	target.Path, target.RawPath = target.Path+r.URL.Path, ""
	r.Header.Del("Upgrade") // a WebSocket cannot be metered
	g.relaySecret(w, r, m.service, target, []string{key}, func(reply *http.Response) {
		switch {
		case reply.StatusCode == http.StatusUnauthorized:
			err := fmt.Errorf("%s rejected the agent's key (401)", m.at.host)
			g.unauthorized(err)
			// The API's own page may quote a part of the key.
			reply.Header = apiErrorHeader()
			setPage(reply, apiError("authentication_error", err.Error()))
		case reply.StatusCode < http.StatusMultipleChoices:
			accepted(reply)
		}
	})
}

func (g *Gateway) relayMetered(w http.ResponseWriter, r *http.Request, key string, format meter.Format) {
	m := g.model
	if m.inFlight.Acquire(r.Context(), 1) != nil {
		return
	}
	defer m.inFlight.Release(1)
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxModelRequest))
	if err != nil {
		answerAPI(w, http.StatusRequestEntityTooLarge, "request_too_large", "the request was cut off, or is over "+text.Bytes(maxModelRequest))
		return
	}
	counts, err := m.prices.NewReply(format, request)
	if err != nil {
		answerAPI(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	if m.closing.Load() {
		answerAPI(w, http.StatusServiceUnavailable, "api_error", "the job has ended")
		return
	}
	if !g.withinBudget() {
		answerAPI(w, http.StatusPaymentRequired, "billing_error", "the budget is spent; raise it with --max-cost")
		return
	}
	// The API charges for a reply whether or not the job stays to read it.
	ctx, cancel := context.WithTimeout(g.ctx, modelTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(request)), int64(len(request)), nil
	body := &meteredBody{counts: counts, charged: g.charged}
	g.relayModel(w, r, key, func(reply *http.Response) { body.source, reply.Body = reply.Body, body })
	if ctx.Err() != nil {
		body.charge() // cut off while the model was at work
	}
}

func (g *Gateway) withinBudget() bool {
	within := true
	if ask := g.model.WithinBudget; ask != nil {
		g.callback(func() { within = ask() })
	}
	return within
}

func (g *Gateway) charged(charge meter.Charge) {
	if tell := g.model.Charged; tell != nil {
		g.callback(func() { tell(charge) })
	}
}

func (g *Gateway) unauthorized(err error) {
	if tell := g.model.Unauthorized; tell != nil {
		g.callback(func() { tell(err) })
	}
}

// meteredBody charges for a reply once, before it hands out the reply's end.
type meteredBody struct {
	source  io.ReadCloser
	counts  *meter.Reply
	charged func(meter.Charge)
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	_, _ = b.counts.Write(p[:n])
	if err != nil || b.counts.Ended() {
		b.charge()
	}
	return n, err
}

// Close reads what the job did not: the counts come last.
func (b *meteredBody) Close() error {
	if b.charged != nil {
		_, _ = io.Copy(io.Discard, b) // Read charges at any error
	}
	return b.source.Close()
}

func (b *meteredBody) charge() {
	if b.charged != nil {
		b.charged(b.counts.Charge())
		b.charged = nil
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
