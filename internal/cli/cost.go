package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func costCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost [NAME]",
		Short: "Show what sessions have spent on their models",
		Long: `Shows what sessions have spent on their models. "est." marks a model with no
price, counted at the highest known rate. "equiv." marks what a subscription's
requests would have cost with an API key.`,
	}
	arg, asJSON := addSessionArg(cmd, 0, 0, false), addJSON(cmd)
	history := cmd.Flags().String("history", "", "count the last `TIME`, such as 24h or 7d, removed sessions too")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		var past time.Duration
		if cmd.Flags().Changed("history") {
			if past, err = config.ParseDuration(*history); err != nil || past <= 0 {
				return fmt.Errorf("--history: %q is no length of time; write one such as 24h or 7d", *history)
			}
		}
		m, name, err := pastName(arg.fill(args, 0))
		if err != nil {
			return err
		}
		costs, err := m.Costs(name, past)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(costs)
		}
		var rows [][]string
		for _, part := range append(costs.Sessions, session.Spender{Name: "total", Cost: costs.Cost}) {
			rows = append(rows, []string{part.Name, part.Agent, fmt.Sprint(part.Requests),
				fmt.Sprint(part.InputTokens), fmt.Sprint(part.OutputTokens), session.CostText(part.Cost)})
		}
		return text.Table(os.Stdout, []string{"NAME", "AGENT", "REQUESTS", "TOKENS IN", "OUT", "COST"}, rows)
	}
	return cmd
}
