package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/text"
)

func tuiCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tui",
		Short: "Watch sessions, commands and the inbox on a live dashboard",
		Long: `Shows sessions and running commands against their caps, the inbox, and the log
of the selected session. Press ? for the keys, and q to quit.`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if !hasTerminal() {
				return text.Hint(errors.New("tui needs a terminal"), "in a script, use list, ps and inbox, with --json")
			}
			return execSide("tui", nil)
		},
	}
}
