package gateway

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxReported = 1000 // in each list
	maxNamed    = 5    // in the line after a run
)

// Report lists where a job connected and where it was not let, each as
// HOST:PORT, once, in the order of first use. A refused lookup is a HOST alone.
type Report struct {
	Reached []string `json:"reached"`
	Refused []string `json:"refused"`
}

// Refusals returns one line that lists what was refused, or "".
func (r Report) Refusals() string {
	if len(r.Refused) == 0 {
		return ""
	}
	named := strings.Join(r.Refused[:min(len(r.Refused), maxNamed)], ", ")
	if more := len(r.Refused) - maxNamed; more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return "the gateway refused " + named + "; allow a host with --allow-host"
}

// Report returns what has happened so far.
func (g *Gateway) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Report{append([]string{}, g.report.Reached...), append([]string{}, g.report.Refused...)}
}

func (g *Gateway) reach(d destination) { g.record(&g.report.Reached, d) }

// reachBy leaves the job's own servers out.
func (g *Gateway) reachBy(way route) {
	if !way.own.IsValid() {
		g.reach(way.destination)
	}
}

func (g *Gateway) refuse(d destination, why string) error {
	if g.record(&g.report.Refused, d) && g.options.Refused != nil {
		g.callback(func() { g.options.Refused(d.String()) })
	}
	return &refusal{d, why}
}

func (g *Gateway) record(list *[]string, d destination) (added bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(*list) >= maxReported || slices.Contains(*list, d.String()) {
		return false
	}
	*list = append(*list, d.String())
	return true
}

// callback keeps the caller's functions from running at once.
func (g *Gateway) callback(f func()) {
	g.callbacks.Lock()
	defer g.callbacks.Unlock()
	f()
}
