// Package meter reads token counts from a model API's replies and prices them.
package meter

// Format is the shape of an API's replies.
type Format string

// The APIs that can be metered.
const (
	Anthropic Format = "anthropic" // Messages
	OpenAI    Format = "openai"    // Responses
	Search    Format = "search"    // OpenAI's web search, which has a price for each call
)

// Tokens counts by price class. No token is in two classes.
type Tokens struct {
	Input      int64
	Output     int64
	CacheRead  int64
	CacheWrite int64
}

// Charge is what one reply cost.
type Charge struct {
	Model  string // as the reply or the request names it: untrusted text
	Tokens Tokens
	USD    float64
	// Estimate is set when the rate is a guess, or the reply ended without its counts.
	Estimate bool
}
