package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop NAME...",
		Short: "End sessions, and wait for their hooks",
		Long: `Ends a session and waits for its hooks. Its clone and its conversation stay.
A second stop ends a hook that hangs.`,
	}
	live := func(_ session.Manager, info session.Info) bool { return !info.State.Ended() }
	return onSessions(cmd, "every session that has not ended", live, func(m session.Manager, picked picked) error {
		// All at once, or one from the queue would start as another ends.
		stops := map[string]chan error{}
		for _, info := range picked.list {
			stopped := make(chan error, 1)
			stops[info.Name] = stopped
			go func() {
				var err error
				if info.State.Ended() {
					notice(fmt.Sprintf("%s had already ended: %s", info.Name, info.Outcome()))
				} else {
					_, err = m.Stop(cmd.Context(), info.Name)
				}
				stopped <- err
			}()
		}
		return picked.each(func(info session.Info) error { return <-stops[info.Name] })
	})
}
