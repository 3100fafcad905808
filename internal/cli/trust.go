package cli

import (
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func trustCommand() *cobra.Command {
	var revoke, asJSON bool
	cmd := &cobra.Command{
		Use:   "trust [DIR]",
		Short: "Let a project's .sylph-sbx.toml count",
		Long: `Lets a project's .sylph-sbx.toml count, until its content changes, and shows
what it sets. Read the file first: it can open any of your files to a job, and
run commands on the host. DIR is the project; by default, the current one.`,
		Args:    takes(0, 1),
		PreRunE: onHostOnly,
		RunE: func(_ *cobra.Command, args []string) error {
			project, err := projectToTrust(args)
			if err != nil {
				return err
			}
			dirs, err := store.Open("")
			if err != nil {
				return err
			}
			file := filepath.Join(project, config.ProjectFile)
			if revoke {
				if err := dirs.Distrust(file); err != nil {
					return fmt.Errorf("%s: %w", text.Path(file), err)
				}
				notice(text.Path(file) + " is no longer trusted")
				return nil
			}
			values, err := config.Trust(dirs, project)
			if err != nil {
				return err
			}
			notice(text.Path(file) + " is trusted until it changes")
			return printValues(values, asJSON)
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "stop trusting the file")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what the file sets as JSON")
	return cmd
}

func projectToTrust(args []string) (string, error) {
	if len(args) > 0 {
		dir, err := filepath.Abs(args[0])
		if filepath.Base(dir) == config.ProjectFile {
			dir = filepath.Dir(dir)
		}
		return dir, err
	}
	dir, err := syscall.Getwd()
	project, _ := host.Project(dir)
	return project, err
}
