package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func steerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "steer NAME TEXT",
		Short: "Send a message to a running agent",
		Long: `Sends a message to a running agent, which gets it after its present step. A TEXT
of - is read from stdin. The timeline shows when it was delivered.`,
		Example: `  sylph-sbx steer fix-login "Leave the schema alone"
  git diff | sylph-sbx steer --now fix-login -`,
	}
	now := cmd.Flags().Bool("now", false, "interrupt what it is doing, or end its wait")
	return onSession(cmd, 1, func(m session.Manager, info session.Info, words []string) error {
		if len(words) == 0 {
			return text.Hint(errors.New("there is no message"), "put it in quotes after the name, or pass - to read stdin")
		}
		if words[0] == "-" {
			message, err := text.Read(os.Stdin, 4*session.MaxSteer) // UTF-16 shrinks
			if err != nil {
				return err
			}
			words[0] = string(message)
		}
		steered, err := m.Steer(info.Name, words[0], *now)
		if err == nil {
			notice(fmt.Sprintf("%s gets it %s", info.Name, steered.When))
		}
		return err
	})
}

func peekCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "peek NAME", Short: "Show what an agent is doing: its screen, or its last steps"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		glimpse, err := m.Peek(info.Name)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(glimpse)
		}
		notice(strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", info.Name, glimpse.Outcome(), glimpse.Detail), ": "))
		printMessage(glimpse.Text)
		return nil
	})
}
