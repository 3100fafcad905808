// Package text turns values into words for people, and keeps other people's
// words from acting on a terminal or a shell.
package text

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

// escapeSequence matches ECMA-48 control strings (OSC, DCS and their kin),
// control sequences and two-character escapes. A control string ends at a
// newline at the latest, so that an open one cannot hide the lines after it.
var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:[\]PX^_][^\a\x1b\n]*|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])`)
})

// Plain returns s as valid UTF-8 without escape sequences or control
// characters. Newlines and tabs stay.
func Plain(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapeSequence().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if isControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

// isControl counts the marks that reorder text, which can disguise a name.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// Line returns Plain(s) on one line of at most width columns. A width of 0
// cuts nothing.
func Line(s string, width int) string {
	s = strings.Join(strings.FieldsFunc(Plain(s), breaksLine), " ")
	if width <= 0 {
		return s
	}
	return displaywidth.TruncateString(s, width, "…")
}

func breaksLine(r rune) bool {
	return r == '\n' || r == '\t' || r == '\u2028' || r == '\u2029'
}
