package cli

import (
	"bufio"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func inboxCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inbox", Short: "Show what needs a person, and what to type next", Args: takes(0, 0)}
	all, asJSON := cmd.Flags().Bool("all", false, "show what was acknowledged too"), addJSON(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		m, err := openSessions()
		if err != nil {
			return err
		}
		items, err := m.Inbox(*all)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(items)
		case len(items) == 0:
			notice("nothing needs you")
		}
		return printItems(items)
	}
	cmd.AddCommand(ackCommand())
	return cmd
}

// printItems gives each command a line, since one cut to fit a table would not run.
func printItems(items []session.Item) error {
	out := bufio.NewWriter(os.Stdout)
	for _, item := range items {
		when := ago(item.Time)
		if item.Acked {
			when += ", acknowledged"
		}
		fmt.Fprintf(out, "%s  %s  (%s)\n    %s\n    next: %s\n",
			item.Kind, text.Line(item.Name, 0), when, text.Wrap(text.Line(item.Detail, 0), "    "), text.Line(item.Next, 0))
	}
	return out.Flush()
}

func ackCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ack NAME...", Short: "Take the present items of sessions out of the inbox"}
	all, targets := addTargets(cmd, "all that is in the inbox")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		m, err := openSessions()
		if err != nil {
			return err
		}
		names := targets(args)
		if *all {
			items, err := m.Inbox(false)
			if err != nil {
				return err
			}
			for _, item := range items {
				names = append(names, item.Name)
			}
		}
		return m.Ack(names...)
	}
	return cmd
}
