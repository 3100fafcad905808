package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the sessions, the latest first", Args: takes(0, 0)}
	asJSON := addJSON(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		list, err := listSessions()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(list)
		}
		rows := make([][]string, len(list))
		for i, info := range list {
			cost := "-"
			if info.Requests > 0 {
				cost = session.CostText(info.Cost)
			}
			rows[i] = []string{info.Name, info.Agent, info.Outcome(), cost, ago(info.StartedAt)}
		}
		if len(list) == 0 {
			return printTable(nil, nil, "no sessions; start one with sylph-sbx spawn")
		}
		return printWithBriefs([]string{"NAME", "AGENT", "STATE", "COST", "STARTED", "ASKED"}, rows, list)
	}
	return cmd
}

// printWithBriefs adds each session's brief once the table is laid out, so that no name is cut for it.
func printWithBriefs(header []string, rows [][]string, list []session.Info) error {
	var table, out strings.Builder
	if err := text.Table(&table, header[:len(header)-1], rows); err != nil {
		return err
	}
	lines, width := strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n"), 0
	for _, line := range lines {
		width = max(width, utf8.RuneCountInString(line))
	}
	room := 60
	if columns, _, err := term.GetSize(1); err == nil {
		room = max(columns-width-2, 12)
	}
	for i, line := range lines {
		brief := header[len(header)-1]
		if i > 0 {
			brief = list[i-1].Asked
		}
		fmt.Fprintln(&out, strings.TrimRight(fmt.Sprintf("%-*s  %s", width, line, text.Line(brief, room)), " "))
	}
	_, err := fmt.Print(out.String())
	return err
}

func listSessions() ([]session.Info, error) {
	m, err := openSessions()
	if err != nil {
		return nil, err
	}
	return m.List()
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NAME | --all]", Short: "Show how a session stands, or all that have not ended"}
	arg, asJSON := addSessionArg(cmd, 0, 0, false), addJSON(cmd)
	all := cmd.Flags().Bool("all", false, "show ended sessions too")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if args = arg.fill(args, 0); len(args) == 0 {
			return printStatuses(*all, *asJSON)
		}
		if *all {
			return errors.New("name a session or pass --all, but not both")
		}
		_, info, err := findSession(args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(info)
		}
		printStatus(info)
		return nil
	}
	return cmd
}

func printStatuses(all, asJSON bool) error {
	list, err := listSessions()
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(info session.Info) bool { return info.State.Ended() && !all })
	if asJSON {
		return printJSON(list)
	}
	if len(list) == 0 {
		notice("no session is running; sylph-sbx list shows those that have ended")
	}
	for i, info := range list {
		if i > 0 {
			fmt.Fprintln(stdout)
		}
		printStatus(info)
	}
	return nil
}

// printStatus cuts nothing: its paths and reasons are there to be copied and read.
func printStatus(info session.Info) {
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(stdout, "%-10s %s\n", name, text.Wrap(text.Line(value, 0), strings.Repeat(" ", 11)))
		}
	}
	row("name", info.Name)
	row("agent", info.Agent)
	row("asked", info.Asked)
	row("profile", info.Profile)
	row("state", info.Outcome())
	row("detail", info.Detail)
	row("started", clock(info.StartedAt)+", "+ago(info.StartedAt))
	if !info.EndedAt.IsZero() {
		row("took", text.Duration(info.EndedAt.Sub(info.StartedAt)))
	}
	if info.Phase == store.PhaseWaiting {
		row("next", "a new try at "+clock(info.NextAt))
	} else if !info.NextAt.IsZero() {
		row("next", fmt.Sprintf("iteration %d at %s", info.Iteration+1, clock(info.NextAt)))
	}
	if info.PeakMemoryBytes > 0 {
		cpu := time.Duration(info.CPUSeconds * float64(time.Second))
		row("used", fmt.Sprintf("%s of CPU, at most %s", text.Duration(cpu), text.Bytes(info.PeakMemoryBytes)))
	}
	row("cost", costAgainstBudget(info))
	if info.BriefChanged {
		row("brief", text.Path(info.PromptFile)+" has changed since the agent read it")
	} else if info.PromptFile != "" {
		row("brief", text.Path(info.PromptFile))
	}
	if check := info.Verify; check != nil {
		row("verify", fmt.Sprintf("exited with status %d at %s", check.ExitCode, clock(check.Time)))
	}
	if len(info.Tampered) > 0 {
		row("tampered", "it tried to change protected "+strings.Join(info.Tampered, ", "))
	}
	for _, clone := range info.Clones {
		row("repo", text.Path(clone.Source))
	}
	row("workspace", text.Path(info.Workspace.Path))
	for _, refusal := range info.Refused {
		row("refused", refusal.Host)
	}
	for _, failure := range info.Failures {
		row("failure", failure.Detail)
	}
}

func costAgainstBudget(info session.Info) string {
	switch {
	case info.MaxCostUSD > 0:
		return session.CostText(info.Cost) + " of " + session.USD(info.MaxCostUSD)
	case info.Requests > 0:
		return session.CostText(info.Cost)
	}
	return ""
}

func summaryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "summary NAME", Short: "Show a session's state, changes, last events and final message"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		summary, err := m.Summary(cmd.Context(), info.Name)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(summary)
		}
		printStatus(summary.Info)
		fmt.Fprintln(stdout)
		if err := printEvents(summary.Events, false); err != nil {
			return err
		}
		for _, part := range []string{summary.Changes, summary.Message} {
			if part != "" {
				fmt.Fprintln(stdout)
				printMessage(part)
			}
		}
		if len(summary.Inbox) > 0 {
			fmt.Fprintln(stdout, "\nnext: "+text.Line(summary.Inbox[0].Next, 0))
		}
		return nil
	})
}

// printMessage prints an agent's words as text alone.
func printMessage(message string) {
	if message = strings.TrimRight(text.Plain(message), "\n"); message != "" {
		fmt.Fprintln(stdout, message)
	}
}
