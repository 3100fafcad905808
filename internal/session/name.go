package session

import (
	"crypto/rand"
	"strings"
)

const maxName = 64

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
