package text

import "strings"

// Width is the number of columns that text for a terminal is fitted to.
const Width = 80

// Wrap breaks a line between words, for a place that starts with indent.
func Wrap(line, indent string) string {
	var lines []string
	for word := range strings.FieldsSeq(line) {
		if last := len(lines) - 1; last >= 0 && len(indent)+len(lines[last])+1+len(word) <= Width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+indent)
}
