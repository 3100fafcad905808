package session

import (
	"regexp"
	"strings"

	"sylph-sbx/internal/notify"
)

// Redact returns a word of a command line as it may be shown: without a webhook,
// the login in a URL, or the value of a variable. Flag names the flag whose value
// the word is, if that is known.
func Redact(flag, word string) string {
	if name, _, literal := strings.Cut(word, "="); flag == "env" && literal {
		return name + "=[redacted]"
	}
	login := regexp.MustCompile(`(?i)(https?://)[^/?#\s]+@`)
	return login.ReplaceAllString(notify.Redact(word), "${1}[redacted]@")
}
