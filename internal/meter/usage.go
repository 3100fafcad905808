// Package meter reads token counts from a model API's replies and prices them.
package meter

// Format is the shape of an API's replies.
type Format string

// The APIs that can be metered.
const (
	Anthropic Format = "anthropic" // Messages
	OpenAI    Format = "openai"    // Responses and Chat Completions
)

// Tokens counts by price class. No token is in two classes.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Add returns the sum of both counts.
func (t Tokens) Add(more Tokens) Tokens {
	return Tokens{t.Input + more.Input, t.Output + more.Output, t.CacheRead + more.CacheRead, t.CacheWrite + more.CacheWrite}
}

// Charge is what one reply cost.
type Charge struct {
	Model  string  `json:"model"` // as the reply or the request names it: untrusted text
	Tokens Tokens  `json:"tokens"`
	USD    float64 `json:"cost_usd"`
	// Estimate is set when the rate is a guess, or the reply ended without its counts.
	Estimate bool `json:"estimate"`
}
