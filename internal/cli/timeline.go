package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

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

// printEvents cuts nothing: the end of a detail is often its reason.
func printEvents(events []store.Event, named bool) error {
	const widestColumn = 28 // a longer name pushes only its own events aside
	width := 0
	for _, event := range events {
		width = max(width, min(len(event.Session), widestColumn))
	}
	out := bufio.NewWriter(os.Stdout)
	for _, event := range events {
		start := clock(event.Time) + "  "
		if named {
			start += fmt.Sprintf("%-*s  ", width, text.Line(event.Session, 0))
		}
		what := strings.TrimSuffix(event.Kind+": "+event.Detail, ": ")
		fmt.Fprintln(out, start+text.Wrap(text.Line(what, 0), strings.Repeat(" ", len(start))))
	}
	return out.Flush()
}
