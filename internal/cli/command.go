package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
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
	plan, settings, err := planCommand(&r.request, argv)
	if err != nil {
		return r.refuse(err)
	}
	options := job.Options{Model: plan.Model}
	if !settings.Quiet {
		options.Notice = notice
		for _, line := range plan.Notices {
			notice(line)
		}
	}
	if r.dryRun {
		if err := previewCow(settings, &plan.Spec); err != nil {
			return err
		}
		return printPlan(&plan.Spec, settings)
	}
	if plan.Prepare != nil {
		if err := plan.Prepare(); err != nil {
			return r.refuse(err)
		}
	}
	report, err := openReport(r.report, plan.Spec.Untrusted()...)
	if err != nil {
		return err
	}
	finishCow, err := beginCow(settings, &plan.Spec, &options)
	if err != nil {
		return errors.Join(err, report(job.Refusal()))
	}

	result, err := job.Run(ctx, plan.Spec, options, job.Command{Foreground: true})
	if err != nil {
		complain(err)
	}
	if result.Cause == "" { // it never started
		result = job.Refusal()
	} else if err == nil {
		tellEnd(plan, result, settings.Quiet)
	}
	if err := errors.Join(finishCow(), report(result)); err != nil {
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

// planCommand plans a job in the caller's folder.
func planCommand(request *config.Request, argv []string) (*policy.Plan, *config.Settings, error) {
	settings, dirs, err := loadSettings(request)
	if err != nil {
		return nil, nil, err
	}
	plan, err := policy.Resolve(policy.Request{Settings: settings, Dirs: dirs, Argv: argv, Dir: request.Dir})
	return plan, settings, err
}

// dieOfInterrupt ends us as the job ended. A shell's loop goes on after exit 130,
// and stops only if we die of the signal.
func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(time.Second) // any thread may be the one to take it
}
