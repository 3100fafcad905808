package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove ended sessions, with their clones and logs",
		Long: `Removes ended sessions, with their clones and logs; volumes stay. It refuses to
lose work that was neither pushed nor handed off, and takes no prefix of a name.`,
	}
	const most = 10000
	arg := addSessionArg(cmd, 0, most, true)
	force := cmd.Flags().BoolP("force", "f", false, "stop the session if it runs, and drop unsaved work")
	remove := func(m session.Manager, name string) error {
		info, err := m.Find(name)
		if errors.Is(err, session.ErrNotFound) {
			return asProgram(err, "rm")
		}
		if err != nil {
			return err
		}
		if info.Name != name && name != session.Latest {
			return text.Hint(fmt.Errorf("no session is called %q", name), "rm takes the whole name: %s", info.Name)
		}
		if *force {
			if _, err := m.Stop(cmd.Context(), info.Name); err != nil {
				return err
			}
		}
		return m.Remove(cmd.Context(), info.Name, *force)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		m, err := openSessions()
		if err != nil {
			return err
		}
		for _, name := range arg.fill(args, 0) {
			if failed := remove(m, name); failed != nil {
				complain(failed)
				err = exitStatus(job.ExitRefused)
			}
		}
		return err
	}
	return cmd
}
