package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
)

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
		buffered := bufio.NewWriter(out)
		if !query.Follow {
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
			case query.Raw && line.Source != session.FromStdout:
				return printLogLine(os.Stderr, line)
			}
			return printLogLine(out, line)
		})
		if err == nil && *asJSON && !query.Follow {
			return printJSON(list)
		}
		return errors.Join(err, buffered.Flush())
	})
}

func printLogLine(w io.Writer, line session.LogLine) error {
	_, err := fmt.Fprintln(w, line)
	return err
}
