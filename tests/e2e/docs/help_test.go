package docs

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"sylph-sbx/tests/harness"
)

var subcommandList = regexp.MustCompile(`(?m)^Subcommands:\n((?:  .*\n)+)`)

func TestUsageErrors(t *testing.T) {
	e := harness.New(t)
	for line, want := range map[string]string{
		"volume rm":          "too few arguments: rm takes NAME...",
		"list extra":         `too many arguments, from "extra" on`,
		"image build .":      "pass -t NAME",
		"timeline --lines x": `--lines: "x" is not a whole number`,
		"list --json=maybe":  `--json: "maybe" is neither true nor false`,
		"list --jsno":        `did you mean "--json"?`,
	} {
		e.Sbx(strings.Fields(line)...).Exits(125).Says(want, "--help")
	}
}

func TestHelpFits(t *testing.T) {
	e := harness.New(t)
	seen := 0
	var check func(words ...string)
	check = func(words ...string) {
		seen++
		help := e.Sbx(append(words, "--help")...).OK().Prints("Usage:").Omits("\x1b").Stdout
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(strings.ReplaceAll(line, "\t", "        ")) > 80 {
				t.Errorf("sylph-sbx %s --help is over 80 columns:\n%s", strings.Join(words, " "), line)
			}
		}
		if list := subcommandList.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				if name := strings.Fields(line)[0]; name != "help" {
					check(append(words, name)...)
				}
			}
		}
	}
	check()
	if seen < 10 {
		t.Errorf("found only %d commands", seen)
	}
}
