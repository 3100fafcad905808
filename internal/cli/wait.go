package cli

import (
	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait NAME", Short: "Wait for a session and its hooks, and exit with its status"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		if !*asJSON {
			return awaitEnd(cmd.Context(), m, info.Name, endedBadly)
		}
		info, err := m.Wait(cmd.Context(), info.Name)
		if err == nil {
			err = printJSON(info)
		}
		if err != nil {
			return err
		}
		return exitStatus(info.Status())
	})
}
