package cli

import (
	"os"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
)

func actionCommand() *cobra.Command {
	return family("action", "Run a named command from the config in a session's sandbox",
		actionListCommand(), actionRunCommand())
}

func actionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the actions", Args: takes(0, 0)}
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	asJSON := addJSON(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		settings, _, err := loadSettings(&request)
		if err != nil {
			return err
		}
		actions := session.Actions(settings)
		if *asJSON {
			return printJSON(actions)
		}
		var rows [][]string
		for _, action := range actions {
			rows = append(rows, []string{action.Name, action.Description, action.Command})
		}
		return printTable([]string{"NAME", "DESCRIPTION", "COMMAND"}, rows, "no actions; give [actions.NAME] a command in the config")
	}
	return cmd
}

func actionRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run ACTION NAME",
		Short:   "Run an action in a session, during it or after it",
		Example: "  sylph-sbx action run test --latest",
	}
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	arg := addSessionArg(cmd, 1, 0, true)
	dryRun := cmd.Flags().Bool("dry-run", false, "print the sandbox that it gets once the session has ended, and run nothing")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		settings, _, err := loadSettings(&request)
		if err != nil {
			return err
		}
		m, info, err := findSession(arg.fill(args, 1)[1])
		if err != nil {
			return err
		}
		if *dryRun {
			planned, own, err := m.PlanAction(info.Name, args[0], settings)
			if err != nil {
				return err
			}
			return printPlan(planned, own)
		}
		status, err := m.RunAction(cmd.Context(), info.Name, args[0], settings, os.Stdout, os.Stderr)
		if err != nil {
			return err
		}
		return exitStatus(status)
	}
	return cmd
}
