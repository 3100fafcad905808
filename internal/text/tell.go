package text

import (
	"fmt"
	"io"
)

// Tell writes a line in sylph-sbx's own name.
func Tell(w io.Writer, line string) { fmt.Fprintln(w, "sylph-sbx: "+Plain(line)) }

// Complain writes an error and its hints.
func Complain(w io.Writer, err error) {
	Tell(w, err.Error())
	for _, hint := range Hints(err) {
		Tell(w, "hint: "+hint)
	}
}
