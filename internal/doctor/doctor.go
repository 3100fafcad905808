// Package doctor finds out by trying what this machine can do for a job, and
// gives the fix for each thing that it cannot.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Status is the outcome of a Check.
type Status string

// The outcomes.
const (
	OK   Status = "ok"
	Warn Status = "warn" // jobs run, with less protection or without a feature
	Fail Status = "fail" // jobs do not run
)

// Check is one finding.
type Check struct {
	Name   string   `json:"name"`
	Status Status   `json:"status"`
	Detail string   `json:"detail"`
	Fix    []string `json:"fix"` // steps, in order; a command is a step of its own
}

func check(name string, status Status, detail string, fix ...string) Check {
	return Check{Name: name, Status: status, Detail: detail, Fix: append([]string{}, fix...)}
}

func failure(name string, err error) Check { return check(name, Fail, err.Error(), text.Hints(err)...) }

// Run makes every check that the earlier ones leave possible. It takes the
// result of loading the settings, since a failure there is a finding too.
func Run(ctx context.Context, settings *config.Settings, loading error) []Check {
	if _, inside := job.Inside(); inside {
		return []Check{check("sandbox", Warn, "this is the inside of a sandbox, which hides the machine",
			"run sylph-sbx doctor outside it")}
	}
	checks := []Check{check("config", OK, "it loads, and the state folder opens")}
	if loading != nil {
		checks, settings = []Check{failure("config", loading)}, &config.Settings{}
	}
	// If the folders do not open, that is the failure above, or will be once the config loads.
	if dirs, err := store.Open(settings.DataDir); err == nil {
		checks = append(checks, sandboxChecks(ctx, dirs)...)
	}
	checks = append(checks, abstractSockets(landlockABI()))
	checks = append(checks, scopeChecks(ctx, settings.Enforce)...)
	return append(checks, program("git", "sessions cannot clone"), program("tmux", "sessions cannot be interactive"))
}

// Print lists checks for a terminal. A fix stays on one line, to be copied.
func Print(w io.Writer, checks []Check) error {
	indent := strings.Repeat(" ", 24)
	var out strings.Builder
	for _, c := range checks {
		fmt.Fprintf(&out, "%-6s%-17s %s\n", c.Status, c.Name, text.Wrap(text.Plain(c.Detail), indent))
		for _, step := range c.Fix {
			fmt.Fprintf(&out, "  fix: %s\n", text.Line(step, 0))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
