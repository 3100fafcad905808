package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop NAME",
		Short: "End a session, and wait for its hooks",
		Long: `Ends a session and waits for its hooks. Its clone and its conversation stay.
A second stop ends a hook that hangs.`,
	}
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		if info.State.Ended() {
			notice(fmt.Sprintf("%s had already ended: %s", info.Name, info.Outcome()))
			return nil
		}
		_, err := m.Stop(cmd.Context(), info.Name)
		return err
	})
}
