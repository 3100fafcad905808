package cli

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/text"
)

func configCommand() *cobra.Command {
	return family("config", "Show and check the config", configShowCommand(), configPathCommand(), configCheckCommand(), shimsCommand())
}

func configShowCommand() *cobra.Command {
	var request config.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Show each value in force, and where it comes from",
		Long: `Shows each value that a job started here would get, and where it comes from. It
takes the flags of a run and of a session. What may be secret is left out.`,
		Example: "  sylph-sbx config show --profile ci",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			settings, _, err := loadSettings(&request)
			if err != nil {
				return err
			}
			return printValues(settings.Values(), asJSON)
		},
	}
	config.AddRunFlags(cmd.Flags(), &request)
	config.AddSessionFlags(cmd.Flags(), &request)
	addJSONVar(cmd, &asJSON)
	return cmd
}

// printValues cuts nothing to fit, since a reader checks every word.
func printValues(values []config.Value, asJSON bool) error {
	if asJSON {
		return printJSON(values)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "KEY\tVALUE\tORIGIN")
	for _, v := range values {
		if v.Profile != "" {
			v.Origin += " (" + v.Profile + ")"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", text.Line(v.Key, 0), text.Line(v.Value, 0), v.Origin)
	}
	return out.Flush()
}

func configPathCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "path",
		Short:   "Print the path of the config file",
		Long:    "Prints the path of the config file, even if it is absent or has a fault.",
		Example: `  $EDITOR "$(sylph-sbx config path)"`,
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			path, err := config.MainFile()
			if err != nil {
				return err
			}
			return printPath(path, asJSON)
		},
	}
	addJSONVar(cmd, &asJSON)
	return cmd
}

func configCheckCommand() *cobra.Command {
	var request config.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the config files and every profile in them",
		Long: `Checks the config files and every profile in them, and lists the files. For the
paths and hosts that one profile names, use: sylph-sbx --profile NAME --dry-run`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			settings, _, err := loadSettings(&request)
			if err == nil {
				err = config.CheckProfiles(request, checkTargets)
			}
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(struct {
					Files    []config.File `json:"files"`
					Profiles []string      `json:"profiles"`
				}{settings.Files, append([]string{}, settings.Profiles...)})
			}
			for _, file := range settings.Files {
				fmt.Fprintf(stdout, "%-12s  %-9s  %s\n", file.Layer, file.State, text.Path(file.Path))
			}
			fmt.Fprintln(stdout, "no faults found")
			return nil
		},
	}
	config.AddFileFlags(cmd.Flags(), &request)
	addJSONVar(cmd, &asJSON)
	return cmd
}

// checkTargets judges the values whose form only their own package knows.
func checkTargets(settings *config.Settings) error {
	if err := (gateway.Policy{Hosts: settings.AllowHosts}).Check(); err != nil {
		return err
	}
	return notify.Check(settings.Session.Notify, "")
}
