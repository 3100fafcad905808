package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// family returns a command that only holds others. Left to cobra, a mistyped
// one would print the help and succeed.
func family(word, short string, members ...*cobra.Command) *cobra.Command {
	var names []string
	for _, member := range members {
		names = append(names, member.Name())
	}
	cmd := &cobra.Command{
		Use:   word,
		Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%s has no subcommand %q%s", word, args[0], text.Suggest(args[0], names))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(members...)
	return cmd
}

// onDirs makes cmd work on the folders that the config chooses.
func onDirs(cmd *cobra.Command, run func(store.Dirs, []string) error) *cobra.Command {
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	cmd.PreRunE = onHostOnly
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		_, dirs, err := loadSettings(&request)
		if err != nil {
			return err
		}
		return run(dirs, args)
	}
	return cmd
}

// removeEach is an rm for onDirs.
func removeEach(remove func(store.Dirs, string) error) func(store.Dirs, []string) error {
	return func(dirs store.Dirs, names []string) error {
		return forEach(names, func(name string) error { return remove(dirs, name) })
	}
}

// forEach goes on past a name that fails.
func forEach(names []string, act func(string) error) (status error) {
	for _, name := range names {
		if err := act(name); err != nil {
			complain(err)
			status = exitStatus(job.ExitRefused)
		}
	}
	return status
}
