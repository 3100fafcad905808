package image

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"pgregory.net/rapid"
)

func TestNoExpansionIsLongerThanForetold(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	env := variables{"A=xxxxxxxxxxxxxxxxxxxx", "B=xyxy", "1=xxxxxxxxx"}
	word := rapid.SampledFrom([]string{"$A", "${B}", "$1x", `\$$A`, "x", `"}"`, `\}`, "yyyyyyyy"})
	for range 3 {
		word = rapid.OneOf(word, wrapping(word, "%s%s"), wrapping(word, "${A//x/%s%s}"), wrapping(word, "${B//?/%s}%s"), wrapping(word, "${C:-%s%s}"))
	}
	rapid.Check(t, func(r *rapid.T) {
		drawn := word.Draw(r, "word")
		if got, _, _ := shell.NewLex('\\').ProcessWord(drawn, env); float64(len(got)) > longestExpansion(drawn, env) {
			r.Fatalf("it has %d bytes, and %v were foretold", len(got), longestExpansion(drawn, env))
		}
	})
}

func wrapping(inner *rapid.Generator[string], format string) *rapid.Generator[string] {
	return rapid.Custom(func(r *rapid.T) string { return fmt.Sprintf(format, inner.Draw(r, "one"), inner.Draw(r, "two")) })
}

func TestLimitsOfExpansion(t *testing.T) {
	env := variables{"A=" + strings.Repeat("x", 100_000), "V=1.2.3"}
	for word, want := range map[string]string{
		"${V//./_}-${V//./$V}":       "1_2_3-11.2.321.2.33",
		"${A//x/$A}":                 "over 2 MiB",
		strings.Repeat("$A", 30):     "over 2 MiB",
		strings.Repeat("${N:-", 1e5): "over 5000 times",
	} {
		if got, err := (&expander{escape: '\\'}).word(word, env); !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%.30s: got %.30q, %v; want %q", word, got, err, want)
		}
	}
	if _, err := (&expander{escape: '\\', spent: maxExpansions - 10}).word("$A", env); !strings.Contains(fmt.Sprint(err), "in all") {
		t.Errorf("past the file's limit: got %v", err)
	}
}
