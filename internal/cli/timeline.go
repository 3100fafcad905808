package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func init() {
	register("timeline", timelineCommand)
	register("cost", costCommand)
}

func timelineCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "timeline [NAME]", Short: "Show the latest events, of all sessions or of one"}
	arg, asJSON := addSessionArg(cmd, 0, 0, false), addJSON(cmd)
	lines := cmd.Flags().IntP("lines", "n", 50, "show the last `N` events")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *lines <= 0 {
			return errors.New("--lines takes a number above 0")
		}
		m, name, err := pastName(arg.fill(args, 0))
		if err != nil {
			return err
		}
		events, err := m.Timeline(name, *lines)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(events)
		case len(events) == 0:
			notice("nothing has happened yet")
		}
		return printEvents(events, name == "")
	}
	return cmd
}

func printEvents(events []store.Event, named bool) error {
	rows := make([][]string, len(events))
	for i, event := range events {
		what := event.Kind
		if event.Detail != "" {
			what += ": " + event.Detail
		}
		if rows[i] = []string{clock(event.Time), what}; named {
			rows[i] = []string{clock(event.Time), event.Session, what}
		}
	}
	return text.Table(os.Stdout, nil, rows)
}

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
