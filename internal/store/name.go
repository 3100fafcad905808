package store

import (
	"crypto/rand"
	"fmt"
	"strings"

	"sylph-sbx/internal/text"
)

// MaxName is the most bytes that a name may have.
const MaxName = 64

// CheckName accepts a name that is safe as a file's name and as an argument.
func CheckName(name string) error {
	if name == "" || len(name) > MaxName || name[0] == '.' || name[0] == '-' || strings.ContainsFunc(name, text.NotInName) {
		return fmt.Errorf("%q is not a name; use up to %d letters, digits, _ . and -, with no . or - first",
			text.Line(name, 40), MaxName)
	}
	return nil
}

// NewName makes a name from some words and a random ending: "claude-api-k3xq7".
func NewName(words ...string) string {
	const longestStem, ending = 20, 5
	stem := strings.Join(strings.FieldsFunc(strings.Join(words, "-"), text.NotInName), "-")
	stem = strings.Trim(stem[:min(len(stem), longestStem)], "._-")
	return strings.TrimPrefix(stem+"-"+strings.ToLower(rand.Text()[:ending]), "-")
}
