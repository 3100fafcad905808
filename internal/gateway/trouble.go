package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TroubleKind is a reason for a model's request to fail that time may mend.
type TroubleKind string

// The kinds of trouble.
const (
	Outage       TroubleKind = "outage" // also an overload or a dead connection
	RateLimit    TroubleKind = "rate-limit"
	UsageLimit   TroubleKind = "usage-limit"
	LoginExpired TroubleKind = "login-expired"
)

// Trouble says why a model's request failed. The zero value is none.
type Trouble struct {
	Kind   TroubleKind
	Detail string    // in our own words
	Until  time.Time // zero unless the reply says when it ends
}

// TakeTrouble returns what kept the last metered request from its reply, and forgets it.
func (g *Gateway) TakeTrouble() Trouble { return g.swapTrouble(Trouble{}) }

func (g *Gateway) swapTrouble(next Trouble) (last Trouble) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, g.trouble = g.trouble, next
	return last
}

// apiFault is the error in a refusal's page or event, in the shape of either API.
type apiFault struct {
	Type, Message string
	Code          json.RawMessage // a word, or another provider's number
	ResetsAt      float64         `json:"resets_at"`
	ResetsIn      float64         `json:"resets_in_seconds"`
}

func parseFault(document []byte) apiFault {
	var page struct {
		apiFault
		Error    *apiFault
		Response struct{ Error *apiFault }
	}
	_ = json.Unmarshal(document, &page) // a proxy's page is HTML, and has only its status to tell
	return *cmp.Or(page.Error, page.Response.Error, &page.apiFault)
}

func (f apiFault) says(words ...string) bool {
	said := strings.ToLower(f.Type + " " + string(f.Code) + " " + f.Message)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
}

// TroubleOf judges what a CLI says of a reply that the gateway did not see. The
// status is 0 if it names none.
func TroubleOf(status int, message string) Trouble {
	fault := apiFault{Message: message}
	switch {
	case status != 0:
	case fault.says("usage limit", "rate limit"):
		status = http.StatusTooManyRequests
	case fault.says("connection error", "unable to connect", "request timed out", "stream disconnected", "high demand", "at capacity"):
		return Trouble{Kind: Outage, Detail: "there is no answer from the API"}
	}
	return judge("the API", status, nil, fault, time.Time{})
}

// judge reads a refusal. Its status is 200 if it came as an event of a stream.
func judge(host string, status int, header http.Header, fault apiFault, now time.Time) Trouble {
	streamed := status == http.StatusOK
	limited := status == http.StatusTooManyRequests || streamed && fault.says("rate_limit", "usage_limit", "slow_down", "insufficient_quota")
	// Anthropic's spending limits come as a bad request, which tells the reset in words.
	if _, reset, capped := strings.Cut(fault.Message, "You will regain access on "); capped && status == http.StatusBadRequest {
		until, _ := time.Parse("2006-01-02 at 15:04 MST", strings.TrimSuffix(reset, "."))
		limited, fault.ResetsAt = true, float64(until.Unix())
	}
	subscriptionReset, _ := strconv.ParseFloat(header.Get("Anthropic-Ratelimit-Unified-Reset"), 64)
	if state := header.Get("Anthropic-Ratelimit-Unified-Status"); !limited || strings.HasPrefix(state, "allowed") {
		subscriptionReset = 0 // every reply tells when the window ends
	}
	var t Trouble
	switch {
	case limited && (subscriptionReset > 0 || fault.says("usage_limit", "usage limit", "insufficient_quota")):
		t = Trouble{Kind: UsageLimit, Detail: "the usage limit at " + host + " is reached"}
	case limited:
		t = Trouble{Kind: RateLimit, Detail: "the rate limit at " + host + " is reached"}
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		t = Trouble{Kind: Outage, Detail: fmt.Sprintf("%s is down or overloaded (%d)", host, status)}
	case streamed && fault.says("overloaded", "server_error", "api_error", "timeout"):
		t = Trouble{Kind: Outage, Detail: host + " is down or overloaded"}
	default:
		return Trouble{}
	}
	t.Until = resetTime(cmp.Or(fault.ResetsAt, subscriptionReset), fault.ResetsIn, header.Get("Retry-After"), now)
	return t
}

// maxReset is longer than any plan's window. A later time is a mistake.
const maxReset = 32 * 24 * time.Hour

func resetTime(unix, seconds float64, retryAfter string, now time.Time) time.Time {
	if date, err := http.ParseTime(retryAfter); err == nil {
		unix = cmp.Or(unix, float64(date.Unix()))
	}
	after, _ := strconv.ParseFloat(retryAfter, 64)
	for _, wait := range []float64{unix - float64(now.UnixMilli())/1e3, seconds, after} {
		if wait > 0 && wait < maxReset.Seconds() {
			return now.Add(time.Duration(wait * float64(time.Second)))
		}
	}
	return time.Time{}
}
