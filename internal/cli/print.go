package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/text"
)

const lineWidth = 80

// notice tells the user something on stderr, which leaves stdout to the job.
func notice(line string) { fmt.Fprintln(os.Stderr, "sylph-sbx: "+text.Plain(line)) }

// complain prints an error and its hints.
func complain(err error) {
	notice(err.Error())
	for _, hint := range text.Hints(err) {
		notice("hint: " + hint)
	}
}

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

func addJSON(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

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

// wrap breaks a line between words, for a place that starts with indent.
func wrap(line, indent string) string {
	var lines []string
	for word := range strings.FieldsSeq(line) {
		if last := len(lines) - 1; last >= 0 && len(indent)+len(lines[last])+1+len(word) <= lineWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+indent)
}
