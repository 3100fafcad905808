// Package workspace clones repositories for agents and gets their work back out.
//
// An agent may rewrite anything in its clone, so git reads one only inside a
// job, and commits leave that job as a bundle.
package workspace

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	// cloneDest is where the scripts find the clone.
	cloneDest = "/clone"
	// inspectLimit ends a git that waits on something that an agent left.
	inspectLimit = 10 * time.Minute
	// maxMessage bounds what is kept of a job's errors, maxAnswer of its lists.
	maxMessage = 4 << 10
	maxAnswer  = 1 << 20
)

//go:embed scripts
var scripts embed.FS

// Checkout is an agent's clone.
type Checkout struct {
	Dir       string   // its folder on the host
	Base      string   // the commit that the session started from; empty if there was none
	HandedOff []string // the commits that Handoff has brought to the host
	Notices   []string // what Clone has to tell the user
}

// inspect runs a script on a snapshot of the clone, which it cannot change. No
// config applies, so that work can be saved even when that no longer loads.
func (c Checkout) inspect(ctx context.Context, dirs store.Dirs, stdout io.Writer, script string, args ...string) error {
	help := policy.Help{Timeout: inspectLimit, Env: []config.EnvVar{
		variable("BASE", c.Base), variable("HANDED_OFF", strings.Join(c.HandedOff, " ")),
	}}
	clone := overlay.Mount{Kind: overlay.ReadOnly, Source: c.Dir}
	return run(ctx, policy.Request{Dirs: dirs, Help: help, Argv: append(shell("snapshot.sh", script), args...)}, clone, stdout)
}

func variable(name, value string) config.EnvVar {
	return config.EnvVar{Name: name, Value: config.Secret(value), Literal: true}
}

// shell returns a command that runs the named scripts as one.
func shell(names ...string) []string {
	var source []byte
	for _, name := range names {
		script, _ := scripts.ReadFile("scripts/" + name) // embedded, so it is there
		source = append(source, script...)
	}
	return []string{"sh", "-euc", string(source), "git"}
}

func run(ctx context.Context, request policy.Request, clone overlay.Mount, stdout io.Writer) error {
	clone.Phase, clone.Dest, clone.Rule = overlay.Work, cloneDest, "the session's clone"
	request.Purpose, request.Host, request.Own = policy.Helper, host.Read(), []overlay.Mount{clone}
	planned, err := policy.Resolve(request)
	if err != nil {
		return err
	}
	stderr := text.Head{Limit: maxMessage}
	result, err := job.Run(ctx, planned, job.Print(os.Stderr, true), job.Command{Stdout: stdout, Stderr: &stderr})
	if err != nil || result.ExitCode == 0 {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if message := text.Line(strings.TrimSpace(stderr.String()), 0); message != "" {
		return errors.New(message)
	}
	return fmt.Errorf("git ended with status %d (%s)", result.ExitCode, result.Cause)
}
