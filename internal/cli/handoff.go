package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func handoffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "handoff NAME [DIR]",
		Short: "Bring a session's work into your checkout, as a branch",
		Long: `Brings a session's work into the checkout at DIR, or this one, as the branch
sylph/NAME, and prints the branch. Uncommitted changes come as a last commit.
The checkout's files and its current branch stay as they are.`,
	}
	to := addDestination(cmd)
	return onSession(cmd, 1, func(m session.Manager, info session.Info, rest []string) (err error) {
		if to.Dir, err = filepath.Abs(append(rest, ".")[0]); err != nil {
			return err
		}
		done, err := m.Handoff(cmd.Context(), info.Name, *to)
		for _, branch := range done.Branches {
			fmt.Fprintln(stdout, text.Line(branch, 0))
		}
		if err == nil && len(done.Branches) == 0 {
			notice(info.Name + " has nothing that this checkout lacks")
		}
		if err == nil {
			tellLeft(info, done.Left)
		}
		return err
	})
}
