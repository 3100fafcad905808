package cli

import "github.com/spf13/cobra"

func agentCommand() *cobra.Command {
	return family("agent", "Look into the work of sessions", stepsCommand())
}
