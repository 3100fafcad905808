package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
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
		m, err := openSessions()
		if err == nil && *all {
			names, err = m.Changeable(op)
		}
		if err == nil && len(names) == 0 {
			notice("no job is " + state)
		}
		for _, name := range names {
			err = errors.Join(err, m.Change(cmd.Context(), name, control.Request{Op: op}))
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
			"below present use, is refused and nothing changes.\n" + jobHelp,
		DisableFlagsInUseLine: true,
		Args:                  takes(1, 1),
		PreRunE:               onHostOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := openSessions()
			if err != nil {
				return err
			}
			return m.Resize(cmd.Context(), args[0], request.Flags)
		},
	}
	config.AddResizeFlags(cmd.Flags(), &request)
	return cmd
}
