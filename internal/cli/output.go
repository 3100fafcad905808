package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
)

func outputCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "output NAME", Short: "Print the agent's final message"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		output, err := m.Output(info.Name)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(output)
		case output.Message == "":
			notice(fmt.Sprintf("%s has no final message; it is %s", info.Name, info.Outcome()))
		}
		printMessage(output.Message)
		return nil
	})
}
