package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/text"
)

// stdout keeps its first error for main, so that output which was cut off is no success.
var stdout = &checkedOutput{}

type checkedOutput struct{ err error }

func (o *checkedOutput) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	o.err = cmp.Or(o.err, err)
	return n, err
}

// notice tells the user something on stderr, which leaves stdout to the job.
func notice(line string) { text.Tell(os.Stderr, line) }

// complain prints an error and its hints.
func complain(err error) { text.Complain(os.Stderr, err) }

// printJSON answers a query's --json.
func printJSON[T any](value T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// printTable prints rows, or else tells why there are none.
func printTable(header []string, rows [][]string, ifEmpty string) error {
	if len(rows) == 0 {
		notice(ifEmpty)
		return nil
	}
	return text.Table(os.Stdout, header, rows)
}

func addJSON(cmd *cobra.Command) *bool {
	asJSON := new(bool)
	addJSONVar(cmd, asJSON)
	return asJSON
}

func addJSONVar(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

func printPath(path string, asJSON bool) error {
	if asJSON {
		return printJSON(struct {
			Path string `json:"path"`
		}{path})
	}
	_, err := fmt.Println(path)
	return err
}

func clock(t time.Time) string { return t.Local().Format("Jan 02 15:04:05") }

func ago(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return text.Duration(max(time.Since(t).Truncate(time.Second), time.Second)) + " ago"
}
