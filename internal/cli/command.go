package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
)

// commandRun is a run of a command in the foreground.
type commandRun struct {
	request config.Request
	dryRun  bool
	report  string
}

func rootCommand() *cobra.Command {
	var run commandRun
	root := &cobra.Command{
		Use:                   "sylph-sbx [FLAGS] [--] COMMAND [ARG...]",
		Short:                 "Run a command in a rootless sandbox, with its memory and CPU capped",
		Long:                  rootHelp,
		Version:               version,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, argv []string) error {
			if len(argv) == 0 && !run.dryRun {
				return errors.New("no command to run")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, argv []string) error { return run.run(cmd.Context(), argv) },
	}
	flags := root.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	config.AddRunFlags(flags, &run.request)
	flags.BoolVar(&run.dryRun, "dry-run", false, "print the caps and the mounts, and run nothing")
	flags.StringVar(&run.report, "report", "", "write the result to `FILE` as JSON")
	return root
}

func (r *commandRun) run(ctx context.Context, argv []string) error {
	if held, inside := job.Inside(); inside {
		return r.runNested(held, argv)
	}
	c, err := planCommand(&r.request, argv, r.dryRun)
	if err != nil {
		return r.refuse(err)
	}
	if r.dryRun {
		return printPlan(c.plan, c.settings)
	}
	report, err := openReport(r.report, c.plan.Spec.Untrusted()...)
	if err != nil {
		return err
	}
	result, err := c.run(ctx)
	if err != nil {
		complain(err)
	}
	if result.Cause == "" { // it never started
		result = job.Refusal()
	} else if err == nil {
		tellEnd(&c.plan.Spec, result, c.settings.Quiet)
	}
	if err := errors.Join(finishCow(c.layer, c.settings), report(result)); err != nil {
		return err
	}
	if result.Cause == job.Signal && result.Signal == syscall.SIGINT {
		dieOfInterrupt()
	}
	return exitStatus(result.ExitCode)
}

func (r *commandRun) refuse(err error) error {
	if !r.dryRun {
		reportRefusal(r.report)
	}
	return err
}

// plannedCommand is a job in the caller's folder.
type plannedCommand struct {
	plan     *plan.Plan
	settings *config.Settings
	layer    *changes.Layer // under --cow
}

func planCommand(request *config.Request, argv []string, dryRun bool) (c plannedCommand, err error) {
	asked := policy.Request{Purpose: policy.Command, Host: host.Read(), Argv: argv}
	if asked.Settings, asked.Dirs, err = loadSettingsFor(request, dryRun); err != nil {
		return c, err
	}
	asked.Dir, c.settings = request.Dir, asked.Settings
	if cow := c.settings.Cow; cow.Enabled {
		c.layer = changes.NewLayer(asked.Dirs, cow.Name)
		asked.Layer = c.layer
	}
	c.plan, err = policy.Resolve(asked)
	return c, err
}

// observer prints a job's notes; under --quiet, only its warnings.
func observer(settings *config.Settings) job.Tell { return job.Print(os.Stderr, settings.Quiet) }

// dieOfInterrupt ends us as the job ended. A shell's loop goes on after exit 130,
// and stops only if we die of the signal.
func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(time.Second) // any thread may be the one to take it
}
