package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func agentCommand() *cobra.Command {
	return family("agent", "Look closer at what agents did", compareCommand(), stepsCommand())
}

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare NAME",
		Short: "Show the sessions of one --count side by side, the best first",
		Long: `Shows the sessions of one spawn --count side by side. First come those that are
done, passed their check, left protected paths alone and changed something.
Among equals the cheaper wins, then the smaller diff, then the quicker.`,
	}
	arg, asJSON := addSessionArg(cmd, 0, 0, true), addJSON(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		m, err := openSessions()
		if err != nil {
			return err
		}
		names, err := m.Batch(arg.fill(args, 0)[0])
		if err == nil {
			_, err = printComparison(cmd.Context(), m, names, *asJSON)
		}
		return err
	}
	return cmd
}

func printComparison(ctx context.Context, m session.Manager, names []string, asJSON bool) (best session.Info, err error) {
	candidates, err := m.Compare(ctx, names)
	if err != nil {
		return best, err
	}
	if asJSON {
		return candidates[0].Info, printJSON(candidates)
	}
	var rows [][]string
	for _, c := range candidates {
		check, cost, took := c.Check, "-", "-"
		if len(c.Tampered) > 0 {
			check += ", tampered"
		}
		if c.Requests > 0 {
			cost = session.CostText(c.Cost)
		}
		if c.State.Ended() {
			took = text.Duration(time.Duration(c.WallSeconds * float64(time.Second)))
		}
		rows = append(rows, []string{c.Name, c.Outcome(), check, cost, took, fmt.Sprint(c.Files), fmt.Sprintf("+%d -%d", c.Added, c.Removed)})
	}
	return candidates[0].Info, printTable([]string{"NAME", "STATE", "CHECK", "COST", "TIME", "FILES", "LINES"}, rows, "")
}

// awaitBatch waits for the sessions of a --count, and exits with the status of the best.
func awaitBatch(ctx context.Context, names []string, quiet bool) error {
	m, err := openSessions()
	if err != nil {
		return err
	}
	if !quiet {
		notice(fmt.Sprintf("waiting for %s to %s; Ctrl-C stops them", names[0], names[len(names)-1]))
	}
	for _, name := range names {
		if _, err := m.Wait(ctx, name); err != nil {
			return err
		}
	}
	best, err := printComparison(ctx, m, names, false)
	if err != nil {
		return err
	}
	return exitStatus(best.Status())
}
