package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func init() {
	register("logs", logsCommand)
	register("output", outputCommand)
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Show what a session's agent, checks and hooks printed",
		Long: `Shows what a session's agent, checks and hooks printed, as plain text. A log
keeps at least its last 32 MiB, and takes at most about twice that.`,
	}
	var query session.LogQuery
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on until the session has ended")
	cmd.Flags().BoolVar(&query.Raw, "raw", false, "only the agent's stdout and stderr, untouched")
	cmd.Flags().IntVarP(&query.Lines, "lines", "n", 0, "only the last `N` lines")
	asJSON := cmd.Flags().Bool("json", false, "print JSON: a list, or with -f one object a line")
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		if query.Lines < 0 {
			return errors.New("--lines takes a number above 0")
		}
		var out io.Writer = os.Stdout
		if !query.Follow {
			buffered := bufio.NewWriter(out)
			defer buffered.Flush() //nolint:errcheck // as with any print
			out = buffered
		}
		list := []session.LogLine{}
		err := m.ReadLog(cmd.Context(), info.Name, query, func(line session.LogLine) error {
			switch {
			case *asJSON && query.Follow:
				return json.NewEncoder(out).Encode(line)
			case *asJSON:
				list = append(list, line)
				return nil
			case query.Raw && line.Source == session.FromStderr:
				return printLogLine(os.Stderr, line)
			}
			return printLogLine(out, line)
		})
		if err == nil && *asJSON && !query.Follow {
			return printJSON(list)
		}
		return err
	})
}

func printLogLine(w io.Writer, line session.LogLine) error {
	_, err := fmt.Fprintln(w, line)
	return err
}

func outputCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "output NAME", Short: "Print the agent's final message"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		output, err := m.Output(info.Name)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(output)
		case output.Message == "":
			notice(fmt.Sprintf("%s has no final message; it is %s", info.Name, info.Outcome()))
		}
		printMessage(output.Message)
		return nil
	})
}

// showSessionDiff is diff for a session. Only in a pipe or file is the patch exact.
func showSessionDiff(cmd *cobra.Command, target string, stat, asJSON bool) error {
	m, info, err := findSession(target)
	if err != nil {
		return err
	}
	if len(info.Clones) == 0 {
		notice(fmt.Sprintf("%s has no clone; its files are in %s", info.Name, text.Path(info.Workspace.Path)))
	}
	if !asJSON && !term.IsTerminal(1) {
		return m.WriteDiff(cmd.Context(), info.Name, stat, struct{ io.Writer }{os.Stdout})
	}
	diff, err := m.Diff(cmd.Context(), info.Name, stat)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(diff)
	}
	printMessage(diff.Patch)
	if diff.Truncated {
		notice("the patch is cut short here; send it to a file to get all of it")
	}
	return nil
}
