package cli

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/term"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/why"
)

// run runs the command in the foreground. Under --why it then lists what the
// sandbox kept from it; otherwise it offers that after a failure of unknown cause.
func (c *plannedCommand) run(ctx context.Context) (job.Result, error) {
	command, tell := job.Command{Foreground: true}, observer(c.settings)
	if c.plan.Spec.Syscalls.Watched {
		trace := why.New(&c.plan.Spec, policy.SecretPlaces(&c.plan.Spec))
		command.Before = trace.Watch
		result, err := job.Run(ctx, c.plan, tell, command)
		if result.Cause != "" {
			fmt.Fprint(os.Stderr, trace.Report(result.HostsRefused))
		}
		return result, err
	}
	var hinted atomic.Bool
	result, err := job.Run(ctx, c.plan, job.Tell(func(note plan.Note) {
		hinted.CompareAndSwap(false, note.Level == plan.Hint)
		tell(note)
	}), command)
	if err == nil && result.Cause == job.Exit && result.ExitCode != 0 && !hinted.Load() && len(result.HostsRefused) == 0 &&
		!c.plan.Spec.CapsOnly && term.IsTerminal(int(os.Stderr.Fd())) {
		tell(plan.Hintf("if this works outside, --why lists what the sandbox kept from it"))
	}
	return result, err
}
