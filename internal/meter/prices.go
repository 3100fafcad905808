package meter

import (
	"cmp"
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

// listPrices follows copies of price lists as of 2026-12-25. docs/cost.md names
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
		"claude-opus-4":     flat(15, 75, 1.5, 18.75),
		"claude-sonnet-5-6": flat(2, 10, 0.1, 2.5),
		"claude-sonnet-5-5": flat(2, 10, 0.1, 2.5),
		"claude-sonnet-5":   flat(2, 10, 0.2, 2.5),
		"claude-sonnet-4-6": flat(3, 15, 0.3, 3.75),
		"claude-sonnet-4-5": {Price: Price{3, 15, 0.3, 3.75}, longOver: 200_000, longInput: 2, longOutput: 1.5},
		"claude-sonnet-4":   flat(3, 15, 0.3, 3.75),
		"claude-3-7-sonnet": flat(3, 15, 0.3, 3.75),
		"claude-3-5-haiku":  flat(0.8, 4, 0.08, 1),
		"claude-haiku-5-5":  {Price: Price{0.1, 0.5, 0.01, 0.125}, longOver: 100_000, longInput: 5, longOutput: 5},
		"claude-haiku-4-5":  flat(1, 5, 0.1, 1.25),

		"gpt-6.3-astra":      guess(tiered(8, 40, 0.4, 10)),
		"gpt-6.2-astra":      tiered(8, 40, 0.4, 10),
		"gpt-6.2-sol":        tiered(2, 10, 0.1, 2.5),
		"gpt-6.1-sol":        tiered(2, 10, 0.1, 2.5),
		"gpt-6.1-terra":      tiered(1, 5, 0.05, 1.25),
		"gpt-6-astra":        tiered(10, 50, 1, 12.5),
		"gpt-6-sol":          tiered(2, 10, 0.2, 2.5),
		"gpt-6-luna":         tiered(0.1, 0.5, 0.01, 0.125),
		"gpt-5.6-sol":        tiered(4, 20, 0.4, 5),
		"gpt-5.6-terra":      tiered(2, 12, 0.2, 2.5),
		"gpt-5.6-luna":       tiered(0.2, 1.2, 0.02, 0.25),
		"gpt-5.5-pro":        tiered(30, 180, 3, 30), // it lists no cache rates; these serve unknown models
		"gpt-5.5":            tiered(5, 30, 0.5, 5),
		"gpt-5.4":            tiered(2.5, 15, 0.25, 2.5),
		"gpt-5.4-mini":       flat(0.75, 4.5, 0.075, 0.75),
		"gpt-5.4-pro":        tiered(30, 180, 3, 30),
		"gpt-5.4-nano":       flat(0.2, 1.25, 0.02, 0.2),
		"gpt-5.3-codex":      flat(1.75, 14, 0.175, 1.75),
		"gpt-5.3":            flat(1.75, 14, 0.175, 1.75),
		"gpt-5.2-pro":        flat(21, 168, 2.1, 21),
		"gpt-5.2-codex":      flat(1.75, 14, 0.175, 1.75),
		"gpt-5.2":            flat(1.75, 14, 0.175, 1.75),
		"gpt-5.1-codex-max":  flat(1.25, 10, 0.125, 1.25),
		"gpt-5.1-codex-mini": flat(0.25, 2, 0.025, 0.25),
		"gpt-5.1-codex":      flat(1.25, 10, 0.125, 1.25),
		"gpt-5.1":            flat(1.25, 10, 0.125, 1.25),
		"gpt-5-pro":          flat(15, 120, 1.5, 15),
		"gpt-5-codex":        flat(1.25, 10, 0.125, 1.25),
		"gpt-5":              flat(1.25, 10, 0.125, 1.25),
		"gpt-5-mini":         flat(0.25, 2, 0.025, 0.25),
		"gpt-5-nano":         flat(0.05, 0.4, 0.005, 0.05),
		"gpt-4.1":            flat(2, 8, 0.5, 2),
		"gpt-4.1-mini":       flat(0.4, 1.6, 0.1, 0.4),
		"gpt-4.1-nano":       flat(0.1, 0.4, 0.025, 0.1),
		"gpt-4o":             flat(2.5, 10, 1.25, 2.5),
		"gpt-4o-mini":        flat(0.15, 0.6, 0.075, 0.15),
		"codex-mini-latest":  flat(1.5, 6, 0.375, 1.5),
		"o3":                 flat(2, 8, 0.5, 2),
		"o3-mini":            flat(1.1, 4.4, 0.55, 1.1),
		"o4-mini":            flat(1.1, 4.4, 0.275, 1.1),
	}
}

// Table holds the price of each known model.
type Table struct{ rates map[string]rate }

// NewTable returns the built-in prices.
func NewTable() Table { return Table{listPrices()} }

// Set adds a model or replaces its price.
func (t Table) Set(model string, price Price) { t.rates[model] = rate{Price: price} }

// lookup gives a model with no price that of its family, else the highest rate
// of each class, so that a budget is never spent unnoticed.
func (t Table) lookup(model string) rate {
	for _, name := range []string{model, undated(model)} {
		if r, ok := t.rates[name]; ok {
			return r
		}
	}
	if r, ok := t.rates[family(model)]; ok {
		r.guessed = true
		return r
	}
	r := rate{guessed: true}
	for _, other := range t.rates {
		r.Input, r.Output = max(r.Input, other.Input), max(r.Output, other.Output)
		r.CacheRead, r.CacheWrite = max(r.CacheRead, other.CacheRead), max(r.CacheWrite, other.CacheWrite)
	}
	return r
}

// family returns the vendor's name for a model that another provider calls
// anthropic/claude-opus-4.5 or us.anthropic.claude-opus-4-5-20251101-v1:0.
func family(model string) string {
	model = strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	if _, version, ok := strings.Cut(model, "claude-"); ok {
		version, _, _ = strings.Cut(strings.NewReplacer("-v1", "@", "[", "@", ".", "-").Replace(version), "@")
		model = "claude-" + version
	}
	return undated(model)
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

// tierFactor multiplies the rates of a reply from another tier or from one
// region. Models differ, so it is an estimate. It is 0 for the standard tier.
func tierFactor(tier string) float64 {
	return map[string]float64{"flex": 0.5, "us": 1.1, "fast": 2, "priority": 2, "ultrafast": 6}[tier]
}

func (t Table) charge(u usage) Charge {
	c := Charge{Model: u.model, Estimate: !u.final || u.tier > 0}
	if !u.itemized {
		u.passes = append([]pass{u.pass}, u.passes...)
	}
	for _, p := range u.passes {
		r := t.lookup(p.model)
		c.USD += r.cost(p) * cmp.Or(u.tier, 1)
		c.Tokens = Tokens{c.Tokens.Input + p.Input, c.Tokens.Output + p.Output, c.Tokens.CacheRead + p.CacheRead, c.Tokens.CacheWrite + p.CacheWrite}
		if r.guessed {
			c.Model, c.Estimate = p.model, true
		}
	}
	c.USD += float64(u.webSearches) * webSearchUSD
	return c
}

func (r rate) cost(p pass) float64 {
	prompt := float64(p.Input)*r.Input + float64(p.CacheRead)*r.CacheRead + float64(p.CacheWrite)*r.CacheWrite
	if r.CacheWrite > 0 {
		prompt += float64(p.hourCacheWrite) * max(0, hourCacheFactor*r.Input-r.CacheWrite)
	}
	output := float64(p.Output) * r.Output
	if r.longOver > 0 && p.Input+p.CacheRead+p.CacheWrite > r.longOver {
		prompt, output = prompt*r.longInput, output*r.longOutput
	}
	return (prompt + output) / 1e6
}
