package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/doctor"
	"sylph-sbx/packaging/apparmor"
)

func doctorCommand() *cobra.Command {
	var asJSON, profile bool
	var request config.Request
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Start a sandbox and a scope, and say how to fix what is wrong",
		Long: "Starts a sandbox and a scope, and says how to fix what is wrong.\n\n" +
			"The status is 1 if a check fails, which means that jobs cannot run. A warning\n" +
			"means that they run with less protection or without a feature.",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if profile {
				return printProfile()
			}
			settings, _, broken := loadSettings(&request)
			checks := doctor.Run(cmd.Context(), settings, broken)
			if asJSON {
				err = printJSON(checks)
			} else {
				err = doctor.Print(os.Stdout, checks)
			}
			if err == nil && slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.Fail }) {
				return exitStatus(1)
			}
			return err
		},
	}
	config.AddFileFlags(cmd.Flags(), &request)
	addJSONVar(cmd, &asJSON)
	cmd.Flags().BoolVar(&profile, "apparmor-profile", false, "print the AppArmor profile for this binary")
	eitherFlag(cmd, "json", "apparmor-profile")
	return cmd
}

func printProfile() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	profile, err := apparmor.Profile(self)
	fmt.Fprint(stdout, profile)
	return err
}
