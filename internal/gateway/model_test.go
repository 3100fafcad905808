package gateway

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/meter"
)

const (
	firstEvent = `data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":1000000}}}` + "\n\n"
	lastEvents = `data: {"type":"message_delta","usage":{"output_tokens":1000000}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n"
)

// account is a session with a budget, for which a whole reply costs 3 USD.
type account struct {
	*Gateway
	charges      chan meter.Charge
	unauthorized chan error
}

func startAccount(t *testing.T, budget float64, api http.HandlerFunc) account {
	a := account{charges: make(chan meter.Charge, 99), unauthorized: make(chan error, 9)}
	a.Gateway = webWorld(t, api).start(t, allowlist(), Options{Model: &Model{
		Upstream:     "http://example.org/base/",
		Endpoints:    []Endpoint{{"POST", "/v1/messages", meter.Anthropic}, {"POST", "/v1/count", ""}},
		Key:          Key{File: secretFile(t, testSecret)},
		Placeholder:  "stand-in",
		Prices:       map[string]config.Price{"m": {Input: 1, Output: 2}},
		WithinBudget: func() bool { return budget > 0 },
		Charged:      func(c meter.Charge) { budget -= c.USD; a.charges <- c },
		Unauthorized: func(err error) { a.unauthorized <- err },
	}})
	return a
}

func (a account) ask() *http.Response {
	return send("POST", a.ModelURL()+"/v1/messages", `{"model":"m"}`, "X-Api-Key", "stand-in")
}

func TestModelKeyGoesToListedEndpointsOnly(t *testing.T) {
	a := startAccount(t, 1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s|%s|%s|%s", r.RequestURI, r.Header.Get("X-Api-Key"), r.Header.Get("Authorization"), r.Header.Get("Accept-Encoding"))
	})
	count := a.ModelURL() + "/v1/count"
	same(t, "key", page(send("POST", count+"?beta=true", "", "X-Api-Key", "stand-in")), "/base/v1/count?beta=true|"+testSecret+"||")
	same(t, "bearer", page(send("POST", count, "", "Authorization", "Bearer stand-in", "X-Api-Key", "own")), "/base/v1/count||Bearer "+testSecret+"|")
	same(t, "wrong placeholder", send("POST", count, "", "X-Api-Key", "other").StatusCode, 401)
	same(t, "wrong method", send("GET", count, "", "X-Api-Key", "stand-in").StatusCode, 404)
	for _, path := range []string{"/v1/files", "/v1/count/", "/v1/count/../files", "/v1/messages/batches"} {
		same(t, path, send("POST", a.ModelURL()+path, "{}", "X-Api-Key", "stand-in").StatusCode, 404)
	}
	same(t, "callbacks", len(a.charges)+len(a.unauthorized), 0)
}

func TestBudgetHoldsFromAStreamsLastEvent(t *testing.T) {
	linger := make(chan struct{})
	defer close(linger)
	a := startAccount(t, 5, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, firstEvent, lastEvents)
		w.(http.Flusher).Flush()
		<-linger
	})
	for range 2 {
		same(t, "stream", string(must(readBytes(a.ask().Body, len(firstEvent+lastEvents)))), firstEvent+lastEvents)
	}
	refusal := a.ask()
	same(t, "status", refusal.StatusCode, 402)
	same(t, "retry", refusal.Header.Get("X-Should-Retry"), "false")
	contains(t, page(refusal), `"billing_error"`, "--max-cost")
	same(t, "charges", len(a.charges), 2)
}

func TestOvershootIsTheRequestsInFlight(t *testing.T) {
	var full sync.WaitGroup
	var arrived atomic.Int32
	full.Add(maxInFlight)
	a := startAccount(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		if arrived.Add(1) <= maxInFlight {
			full.Done()
		}
		full.Wait()
		fmt.Fprint(w, firstEvent, lastEvents)
	})
	var clients sync.WaitGroup
	for range 3 * maxInFlight {
		clients.Go(func() { page(a.ask()) })
	}
	clients.Wait()
	same(t, "requests at the API", arrived.Load(), maxInFlight)
	same(t, "charges", len(a.charges), maxInFlight)
}

func TestReplyIsChargedAfterTheClientLeaves(t *testing.T) {
	left := make(chan struct{})
	a := startAccount(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, firstEvent)
		w.(http.Flusher).Flush()
		<-left
		fmt.Fprint(w, strings.Repeat(": more than a socket holds\n", 1<<18), lastEvents)
	})
	reply := a.ask()
	contains(t, must(bufio.NewReader(reply.Body).ReadString('\n')), "message_start")
	reply.Body.Close()
	close(left)
	same(t, "charge", <-a.charges, meter.Charge{Model: "m", Tokens: meter.Tokens{Input: 1e6, Output: 1e6}, USD: 3})
}

func TestReplyThatIsCutOffIsEstimated(t *testing.T) {
	a := startAccount(t, 1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, firstEvent)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	must(readBytes(a.ask().Body, len(firstEvent)))
	a.cancel() // what Close does once its patience is over
	a.Close()
	same(t, "charges at Close", len(a.charges), 1)
	charge := <-a.charges
	same(t, "estimate", charge.Estimate && charge.USD >= 1, true)
}

func TestUnauthorizedIsReportedAndEndsRetries(t *testing.T) {
	status := make(chan int, 1)
	a := startAccount(t, 1, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "key real-secr***", <-status) })
	status <- http.StatusTooManyRequests
	same(t, "a 429 passes", a.ask().StatusCode, 429)
	same(t, "callbacks", len(a.charges)+len(a.unauthorized), 0)

	status <- http.StatusUnauthorized
	reply := a.ask()
	same(t, "reply", fmt.Sprint(reply.StatusCode, reply.Header["X-Should-Retry"]), "401 [false]")
	same(t, "the API's page is shown", strings.Contains(page(reply), "real-secr"), false)
	contains(t, (<-a.unauthorized).Error(), "example.org rejected")

	rewrite(t, a.model.Key.File, "")
	same(t, "no key", a.ask().StatusCode, 401)
	contains(t, (<-a.unauthorized).Error(), "is empty")
}
