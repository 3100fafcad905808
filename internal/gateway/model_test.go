package gateway

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/meter"
	"sylph-sbx/tests/assert"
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
		fmt.Fprintf(w, "%s|%s|%s|%s", r.RequestURI, backwards(r.Header.Get("X-Api-Key")), backwards(r.Header.Get("Authorization")), r.Header.Get("Accept-Encoding"))
	})
	count := a.ModelURL() + "/v1/count"
	assert.Equal(t, "key", page(send("POST", count+"?beta=true", "", "X-Api-Key", "stand-in")), "/base/v1/count?beta=true|"+backwards(testSecret)+"||")
	assert.Equal(t, "bearer", page(send("POST", count, "", "Authorization", "Bearer stand-in", "X-Api-Key", "own")), "/base/v1/count||"+backwards("Bearer "+testSecret)+"|")
	assert.Equal(t, "wrong placeholder", send("POST", count, "", "X-Api-Key", "other").StatusCode, 401)
	assert.Equal(t, "wrong method", send("GET", count, "", "X-Api-Key", "stand-in").StatusCode, 404)
	for _, path := range []string{"/v1/files", "/v1/count/", "/v1/count/../files", "/v1/messages/batches"} {
		assert.Equal(t, path, send("POST", a.ModelURL()+path, "{}", "X-Api-Key", "stand-in").StatusCode, 404)
	}
	assert.Equal(t, "callbacks", len(a.charges)+len(a.unauthorized), 0)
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
		assert.Equal(t, "stream", string(assert.Must(readBytes(a.ask().Body, len(firstEvent+lastEvents)))), firstEvent+lastEvents)
	}
	refusal := a.ask()
	assert.Equal(t, "status", refusal.StatusCode, 402)
	assert.Equal(t, "retry", refusal.Header.Get("X-Should-Retry"), "false")
	assert.Contains(t, page(refusal), `"billing_error"`, "--max-cost")
	assert.Equal(t, "charges", len(a.charges), 2)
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
	assert.Equal(t, "requests at the API", arrived.Load(), maxInFlight)
	assert.Equal(t, "charges", len(a.charges), maxInFlight)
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
	assert.Contains(t, assert.Must(bufio.NewReader(reply.Body).ReadString('\n')), "message_start")
	reply.Body.Close()
	close(left)
	assert.Equal(t, "charge", <-a.charges, meter.Charge{Model: "m", Tokens: meter.Tokens{Input: 1e6, Output: 1e6}, USD: 3})
}

func TestReplyThatIsCutOffIsEstimated(t *testing.T) {
	a := startAccount(t, 1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, firstEvent)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	assert.Must(readBytes(a.ask().Body, len(firstEvent)))
	a.cancel() // what Close does once its patience is over
	a.Close()
	assert.Equal(t, "charges at Close", len(a.charges), 1)
	charge := <-a.charges
	assert.Equal(t, "estimate", charge.Estimate && charge.USD >= 1, true)
}

func TestUnauthorizedIsReportedAndEndsRetries(t *testing.T) {
	status := make(chan int, 1)
	a := startAccount(t, 1, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "key real-secr***", <-status) })
	status <- http.StatusTooManyRequests
	assert.Equal(t, "a 429 passes", a.ask().StatusCode, 429)
	assert.Equal(t, "callbacks", len(a.charges)+len(a.unauthorized), 0)

	status <- http.StatusUnauthorized
	reply := a.ask()
	assert.Equal(t, "reply", fmt.Sprint(reply.StatusCode, reply.Header["X-Should-Retry"]), "401 [false]")
	assert.Equal(t, "the API's page is shown", strings.Contains(page(reply), "real-secr"), false)
	assert.Contains(t, (<-a.unauthorized).Error(), "example.org rejected")

	rewrite(t, a.model.Key.File, "")
	assert.Equal(t, "no key", a.ask().StatusCode, 401)
	assert.Contains(t, (<-a.unauthorized).Error(), "is empty")
}

func TestTroubleIsToldAndFree(t *testing.T) {
	type reply struct {
		status       int
		header, body string
	}
	next, inAnHour := make(chan reply, 1), fmt.Sprint(time.Now().Add(time.Hour).Unix())
	a := startAccount(t, 99, func(w http.ResponseWriter, _ *http.Request) {
		r := <-next
		if r.status == 0 {
			panic(http.ErrAbortHandler)
		}
		for name, value := range assert.Must(url.ParseQuery(r.header)) {
			w.Header().Set(name, value[0])
		}
		w.WriteHeader(r.status)
		fmt.Fprint(w, r.body)
	})
	spent := `{"error":{"message":"You have reached your specified API usage limits. You will regain access on ` +
		time.Now().Add(time.Hour).UTC().Format("2006-01-02 at 15:04 MST") + `."}}`
	const reset = "Anthropic-Ratelimit-Unified-Reset="
	for r, want := range map[reply]string{
		{}:                            "outage 0s",
		{400, "", spent}:              "usage-limit 1h0m0s",
		{529, "", "<html>"}:           "outage 0s",
		{503, reset + inAnHour, ""}:   "outage 0s",
		{429, "Retry-After=600", ""}:  "rate-limit 10m0s",
		{429, "Retry-After=1e99", ""}: "rate-limit 0s",
		{429, reset + inAnHour, ""}:   "usage-limit 1h0m0s",
		{429, reset + inAnHour + "&Anthropic-Ratelimit-Unified-Status=allowed", ""}:            "rate-limit 0s",
		{429, "", `{"error":{"type":"usage_limit_reached","resets_at":` + inAnHour + `}}`}:     "usage-limit 1h0m0s",
		{200, "", `data: {"type":"error","error":{"type":"overloaded_error"}}` + "\n\n"}:       "outage 0s",
		{400, "", `{"error":{"type":"invalid_request_error","message":"rate_limit timeout"}}`}: " 0s",
		{403, "", `{"error":{"type":"permission_error"}}`}:                                     " 0s",
	} {
		next <- r
		page(a.ask())
		trouble := a.TakeTrouble()
		assert.Equal(t, fmt.Sprint(r), fmt.Sprint(trouble.Kind, " ", max(0, time.Until(trouble.Until)).Round(10*time.Minute)), want)
	}
	assert.Equal(t, "callbacks", len(a.charges)+len(a.unauthorized), 0)
	for _, r := range []reply{{status: 500}, {200, "", firstEvent + lastEvents}} {
		next <- r
		page(a.ask())
	}
	assert.Equal(t, "after a success", a.TakeTrouble(), Trouble{})
}

func TestALoginWaitsForItsRenewal(t *testing.T) {
	a := startAccount(t, 99, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Authorization") {
		case "Bearer good":
		case "Bearer revoked":
			http.Error(w, `{"error":{"message":"OAuth token has been revoked."}}`, http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	a.model.ParseLogin = func(content []byte) (token Token, err error) {
		token.Login, err = true, json.Unmarshal(content, &token)
		return token, err
	}
	for _, stale := range []string{`{"Secret":"old"}`, `{"Secret":"good","Expires":"2020-01-01T00:00:00Z"}`} {
		rewrite(t, a.model.Key.File, stale)
		assert.Equal(t, stale, fmt.Sprint(a.ask().StatusCode, " ", a.TakeTrouble().Kind, " ", a.model.Renewed()), "401 login-expired false")
	}
	rewrite(t, a.model.Key.File, `{"Secret":"good"}`)
	assert.Equal(t, "renewed", fmt.Sprint(a.model.Renewed(), a.ask().StatusCode, len(a.unauthorized)), "true 200 0")
	rewrite(t, a.model.Key.File, `{"Secret":"revoked"}`)
	assert.Equal(t, "revoked", fmt.Sprint(a.ask().StatusCode, len(a.unauthorized)), "403 1")
}

func TestLargeRequestsWaitForRoom(t *testing.T) {
	a := startAccount(t, 1, func(http.ResponseWriter, *http.Request) {})
	_, release, err := a.readWhole(strings.NewReader("{}"), -1, maxHeld)
	assert.NoError(t, err)
	assert.Equal(t, "room beside it", a.held.TryAcquire(maxHeld-1), false)
	release()
	conn := dial(t, a.Gateway)
	fmt.Fprintf(conn, "POST /v1/messages HTTP/1.1\r\nHost: x\r\nX-Api-Key: stand-in\r\nContent-Length: %d\r\n\r\n", maxHeld+1)
	assert.Contains(t, assert.Must(bufio.NewReader(conn).ReadString('\n')), "413")
	assert.Equal(t, "room afterwards", a.held.TryAcquire(maxHeld), true)
}
