package meter

import (
	"strings"
	"time"
)

// Price is in USD per million tokens.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// rate is a model's list price. A prompt of more than longOver tokens
// multiplies the rates of the whole request.
type rate struct {
	Price
	longOver              int64
	longInput, longOutput float64
	guessed               bool // no source gives it
}

// listPrices follows copies of price lists as of 2026-12-25. docs/agents.md names
// the rates that are in none: keep it in step. Opus and Sonnet 5.6 are among them,
// yet no guess: they give the cost that Claude Code reports, as the tests check.
func listPrices() map[string]rate {
	flat := func(input, output, read, write float64) rate {
		return rate{Price: Price{input, output, read, write}}
	}
	tiered := func(input, output, read, write float64) rate {
		return rate{Price: Price{input, output, read, write}, longOver: 272_000, longInput: 2, longOutput: 1.5}
	}
	guess := func(predecessor rate) rate {
		predecessor.guessed = true
		return predecessor
	}
	return map[string]rate{
		"claude-fable-5-2":  flat(8, 40, 0.2, 10),
		"claude-fable-5-1":  flat(10, 50, 0.25, 12.5),
		"claude-fable-5":    flat(10, 50, 1, 12.5),
		"claude-mythos-5-1": flat(10, 50, 0.25, 12.5),
		"claude-mythos-5":   flat(10, 50, 1, 12.5),
		"claude-opus-5-6":   flat(4, 20, 0.2, 5),
		"claude-opus-5-5":   flat(4, 20, 0.2, 5),
		"claude-opus-5":     flat(5, 25, 0.5, 6.25),
		"claude-opus-4-8":   flat(5, 25, 0.5, 6.25),
		"claude-opus-4-7":   flat(5, 25, 0.5, 6.25),
		"claude-opus-4-6":   flat(5, 25, 0.5, 6.25),
		"claude-opus-4-5":   flat(5, 25, 0.5, 6.25),
		"claude-opus-4-1":   flat(15, 75, 1.5, 18.75),
		"claude-sonnet-5-6": flat(2, 10, 0.1, 2.5),
		"claude-sonnet-5-5": flat(2, 10, 0.1, 2.5),
		"claude-sonnet-5":   flat(2, 10, 0.2, 2.5),
		"claude-sonnet-4-6": flat(3, 15, 0.3, 3.75),
		"claude-sonnet-4-5": {Price: Price{3, 15, 0.3, 3.75}, longOver: 200_000, longInput: 2, longOutput: 1.5},
		"claude-haiku-5-5":  {Price: Price{0.1, 0.5, 0.01, 0.125}, longOver: 100_000, longInput: 5, longOutput: 5},
		"claude-haiku-4-5":  flat(1, 5, 0.1, 1.25),

		"gpt-6.3-astra": guess(tiered(8, 40, 0.4, 10)),
		"gpt-6.2-astra": tiered(8, 40, 0.4, 10),
		"gpt-6.2-sol":   tiered(2, 10, 0.1, 2.5),
		"gpt-6.1-sol":   tiered(2, 10, 0.1, 2.5),
		"gpt-6.1-terra": tiered(1, 5, 0.05, 1.25),
		"gpt-6-astra":   tiered(10, 50, 1, 12.5),
		"gpt-6-sol":     tiered(2, 10, 0.2, 2.5),
		"gpt-6-luna":    tiered(0.1, 0.5, 0.01, 0.125),
		"gpt-5.6-sol":   tiered(4, 20, 0.4, 5),
		"gpt-5.6-terra": tiered(2, 12, 0.2, 2.5),
		"gpt-5.6-luna":  tiered(0.2, 1.2, 0.02, 0.25),
		"gpt-5.5-pro":   tiered(30, 180, 3, 30), // it lists no cache rates; these serve unknown models
		"gpt-5.5":       tiered(5, 30, 0.5, 5),
		"gpt-5.4":       tiered(2.5, 15, 0.25, 2.5),
		"gpt-5.4-mini":  flat(0.75, 4.5, 0.075, 0.75),
		"gpt-5":         flat(1.25, 10, 0.125, 1.25),
		"gpt-5-mini":    flat(0.25, 2, 0.025, 0.25),
	}
}

// Table holds the price of each known model.
type Table struct{ rates map[string]rate }

// NewTable returns the built-in prices.
func NewTable() Table { return Table{listPrices()} }

// Set adds a model or replaces its price. A cache rate of zero was left out,
// and is taken to be the input rate.
func (t Table) Set(model string, price Price) {
	if price.CacheRead == 0 {
		price.CacheRead = price.Input
	}
	if price.CacheWrite == 0 {
		price.CacheWrite = price.Input
	}
	t.rates[model] = rate{Price: price}
}

// lookup gives a model with no price the highest rate of each class, so that
// a budget is never spent unnoticed.
func (t Table) lookup(model string) rate {
	for _, name := range []string{model, undated(model)} {
		if r, ok := t.rates[name]; ok {
			return r
		}
	}
	r := rate{guessed: true}
	for _, other := range t.rates {
		r.Input, r.Output = max(r.Input, other.Input), max(r.Output, other.Output)
		r.CacheRead, r.CacheWrite = max(r.CacheRead, other.CacheRead), max(r.CacheWrite, other.CacheWrite)
	}
	return r
}

// undated strips a snapshot's date, and nothing else: a later version of a
// model may have another price.
func undated(model string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		suffix := model[max(0, len(model)-len(layout)):]
		if _, err := time.Parse(layout, suffix); err == nil {
			return strings.TrimSuffix(model, suffix)
		}
	}
	return model
}

const (
	webSearchUSD    = 0.01
	hourCacheFactor = 2 // of the input rate
)

// premium multiplies the rates of a reply from a faster tier. Models differ,
// so it is an estimate. It is 0 for the standard tier.
func premium(tier string) float64 {
	switch tier {
	case "fast", "priority":
		return 2
	case "ultrafast":
		return 6
	}
	return 0
}

func (t Table) charge(u usage) Charge {
	r := t.lookup(u.model)
	prompt := float64(u.Input)*r.Input + float64(u.CacheRead)*r.CacheRead + float64(u.CacheWrite)*r.CacheWrite +
		float64(u.hourCacheWrite)*max(0, hourCacheFactor*r.Input-r.CacheWrite)
	output := float64(u.Output) * r.Output
	if r.longOver > 0 && u.Input+u.CacheRead+u.CacheWrite > r.longOver {
		prompt, output = prompt*r.longInput, output*r.longOutput
	}
	usd := (prompt+output)/1e6*max(1, u.premium) + float64(u.webSearches)*webSearchUSD
	return Charge{Model: u.model, Tokens: u.Tokens, USD: usd, Estimate: r.guessed || !u.final || u.premium > 0}
}
