package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

const jobHelp = "JOB is a session's name, or a PID that ps shows."

func pauseCommand() *cobra.Command {
	return onJobs(control.Pause, admit.Running, &cobra.Command{
		Use:   "pause JOB...",
		Short: "Stop a job's processes and its time limit, until unpause",
		Long:  "Stops a job's processes and its time limit. It keeps its memory and its locks.\n" + jobHelp,
	})
}

func unpauseCommand() *cobra.Command {
	return onJobs(control.Unpause, admit.Paused, &cobra.Command{
		Use:   "unpause JOB...",
		Short: "Let a paused job go on",
		Long:  "Lets a paused job go on. " + jobHelp,
	})
}

// onJobs makes cmd send op to the jobs that it names, or with --all to each in that state.
func onJobs(op control.Op, state string, cmd *cobra.Command) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every job that is "+state)
	cmd.PreRunE = onHostOnly
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("name a session or a PID of ps, or else pass --all")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		jobs, err := listJobs()
		for _, listed := range jobs {
			if *all && listed.State == state {
				names = append(names, strconv.Itoa(listed.PID))
			}
		}
		if err == nil && len(names) == 0 {
			notice("no job is " + state)
		}
		for _, name := range names {
			err = errors.Join(err, changeJob(cmd.Context(), jobs, name, control.Request{Op: op}))
		}
		return err
	}
	return cmd
}

func resizeCommand() *cobra.Command {
	var request config.Request
	cmd := &cobra.Command{
		Use:   "resize [--memory SIZE] [--cpus N] [--tasks N] JOB",
		Short: "Change the caps of a running job",
		Long: "Changes the caps of a running job. A cap that the budget cannot give, or that is\n" +
			"below present use, is refused and nothing changes. " + jobHelp,
		DisableFlagsInUseLine: true,
		Args:                  takes(1, 1),
		PreRunE:               onHostOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(request.Flags) == 0 {
				return errors.New("nothing to change: give --memory, --cpus or --tasks")
			}
			request.Flags = append(request.Flags, config.Flag{Name: "no-config", Value: "true"})
			asked, err := config.Load(request)
			if err != nil {
				return err
			}
			jobs, err := listJobs()
			if err != nil {
				return err
			}
			limits := scope.Limits{Memory: asked.Memory.Of(host.Read().Memory), CPUs: asked.CPUs, Tasks: asked.Tasks}
			return changeJob(cmd.Context(), jobs, args[0], control.Request{Op: control.Resize, Limits: limits})
		},
	}
	config.AddResizeFlags(cmd.Flags(), &request)
	return cmd
}

// listJobs does not depend on the config, so a broken one does not hide the jobs.
func listJobs() ([]admit.Job, error) {
	dirs, err := store.Open("")
	if err != nil {
		return nil, err
	}
	return admit.List(dirs)
}

func changeJob(ctx context.Context, jobs []admit.Job, name string, request control.Request) error {
	at := slices.IndexFunc(jobs, func(listed admit.Job) bool { return strconv.Itoa(listed.PID) == name })
	if at < 0 || jobs[at].Session != "" {
		return text.Hint(fmt.Errorf("no running command has the PID %s", text.Quote(name)), "sylph-sbx ps lists the jobs")
	}
	return job.Ask(ctx, jobs[at], request)
}
