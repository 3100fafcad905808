package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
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
		if output.Truncated {
			notice(fmt.Sprintf("the start is cut off, since a message keeps its last %s; see sylph-sbx logs --raw %s",
				text.Bytes(agent.MaxMessage), info.Name))
		}
		printMessage(output.Message)
		return nil
	})
}
