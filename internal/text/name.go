package text

import "strings"

// NotInName reports whether r is none of the ASCII letters, digits, ".", "_" and "-".
func NotInName(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("._-", r) }

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
