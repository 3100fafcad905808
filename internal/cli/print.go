package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"sylph-sbx/internal/text"
)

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
