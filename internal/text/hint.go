package text

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// Hint attaches a way out to err, leaving its message as it is. It returns
// nil for nil.
func Hint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Hints returns the hints in err's tree, in the order they were attached.
func Hints(err error) []string {
	var hints []string
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As would do
	case hinted:
		hints = append(Hints(err.error), err.hint)
	case interface{ Unwrap() error }:
		hints = Hints(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			hints = append(hints, Hints(inner)...)
		}
	}
	return hints
}

// Suggest returns `; did you mean "memory"?` for the known word that is
// nearest to a mistyped one, or "" if none is near.
func Suggest(word string, known []string) string {
	const longestWord = 256 // the distance costs the product of the lengths
	if len(word) > longestWord {
		return ""
	}
	// Two edits are one swap of neighbours, the commonest slip.
	best, limit := "", min(len(word)/2, 2+len(word)/10)
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
