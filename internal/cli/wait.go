package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait NAME...",
		Short: "Wait for sessions and their hooks, and exit with their status",
		Long: `Waits for sessions, their hooks and their notifiers. It exits with the status of
the first that did not succeed. For several, --json prints a list.`,
	}
	asJSON := addJSON(cmd)
	return onSessions(cmd, "every session that runs, or whose failure is still in the inbox", unsettled, func(m session.Manager, picked picked) (err error) {
		status := 0
		for i, info := range picked.list {
			if info, err = m.Wait(cmd.Context(), info.Name); err != nil {
				return err
			}
			if picked.list[i], status = info, cmp.Or(status, info.Status()); endedBadly(info) && !*asJSON {
				notice(info.Headline())
			}
		}
		if *asJSON && picked.several {
			err = printJSON(picked.list)
		} else if *asJSON {
			err = printJSON(picked.list[0])
		}
		return cmp.Or(err, error(exitStatus(status)))
	})
}

// unsettled counts a failure that came before the wait, which would else pass for success.
func unsettled(m session.Manager, info session.Info) bool {
	return !info.State.Ended() || info.State != store.Stopped && endedBadly(info) &&
		slices.ContainsFunc(m.Items(info), func(item session.Item) bool { return !item.Acked })
}
