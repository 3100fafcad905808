package session

import (
	"crypto/rand"
	"fmt"
	"strings"

	"sylph-sbx/internal/text"
)

const maxName = 64

func checkName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsAny(name[:1], "._-") || strings.ContainsFunc(name, notInName) {
		return text.Hint(fmt.Errorf("%q cannot name a session", text.Line(name, maxName+2)),
			"use up to %d letters, digits, dots, dashes and underscores, starting with a letter or digit", maxName)
	}
	return nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}

// newName makes a name from some words and a random ending: "claude-api-k3xq".
func newName(words ...string) string {
	const longestStem = 24
	stem := strings.Join(strings.FieldsFunc(strings.Join(words, "-"), notInName), "-")
	stem = strings.Trim(stem[:min(len(stem), longestStem)], "._-")
	return strings.TrimPrefix(stem+"-"+strings.ToLower(rand.Text()[:4]), "-")
}
