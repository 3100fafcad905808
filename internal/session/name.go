package session

import (
	"crypto/rand"
	"strings"

	"sylph-sbx/internal/text"
)

// newName makes a name from some words and a random ending: "claude-api-k3xq".
func newName(words ...string) string {
	const longestStem = 24
	stem := strings.Join(strings.FieldsFunc(strings.Join(words, "-"), text.NotInName), "-")
	stem = strings.Trim(stem[:min(len(stem), longestStem)], "._-")
	return strings.TrimPrefix(stem+"-"+strings.ToLower(rand.Text()[:4]), "-")
}
