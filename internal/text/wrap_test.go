package text

import (
	"strings"
	"testing"
)

func TestWrapCountsTheIndentAndSplitsNoWord(t *testing.T) {
	fits := strings.Repeat("x", Width-4)
	for line, want := range map[string]string{
		"":              "",
		fits + " a b":   fits + " a\n  b",
		fits + " ab":    fits + "\n  ab",
		fits + "longer": fits + "longer",
	} {
		if got := Wrap(line, "  "); got != want {
			t.Errorf("Wrap(%q) = %q, want %q", line, got, want)
		}
	}
}
