package docs

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"sylph-sbx/internal/cli"
	"sylph-sbx/tests/harness"
)

var (
	subcommandList = regexp.MustCompile(`(?m)^Subcommands:\n((?:  .*\n)+)`)
	flagLine       = regexp.MustCompile(`(?m)^  (?:-\w, |    )--([\w-]+)`)
)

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

// eachHelp calls check with the words and the help of every command.
func eachHelp(t *testing.T, check func(words []string, help string)) {
	e := harness.New(t)
	seen := 0
	var visit func(words ...string)
	visit = func(words ...string) {
		seen++
		help := e.Sbx(append(words, "--help")...).OK().Prints("Usage:").Omits("\x1b").Stdout
		check(words, help)
		if list := subcommandList.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				if name := strings.Fields(line)[0]; name != "help" {
					visit(append(words, name)...)
				}
			}
		}
	}
	visit()
	if seen < 10 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestHelpFits(t *testing.T) {
	eachHelp(t, func(words []string, help string) {
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(strings.ReplaceAll(line, "\t", "        ")) > 80 {
				t.Errorf("sylph-sbx %s --help is over 80 columns:\n%s", strings.Join(words, " "), line)
			}
		}
	})
}

// The man pages and the completions are made from cli.Tree, but a side program prints its own help.
func TestTheTreeHasEveryCommandAndFlag(t *testing.T) {
	root := cli.Tree()
	root.InitDefaultVersionFlag()
	eachHelp(t, func(words []string, help string) {
		cmd, rest, err := root.Find(words)
		if err != nil || len(rest) > 0 {
			t.Errorf("the tree lacks the command %v", words)
			return
		}
		cmd.InitDefaultHelpFlag()
		for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
			if cmd.Flags().Lookup(flag[1]) == nil {
				t.Errorf("the tree lacks --%s of %v", flag[1], words)
			}
		}
	})
}
