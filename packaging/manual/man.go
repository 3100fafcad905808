package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// writePages writes the page of cmd and of each command below it. Cobra's own
// generator drops the names of flags' arguments and reflows the examples.
func writePages(dir string, cmd *cobra.Command, version string) error {
	for _, child := range subcommands(cmd) {
		if err := writePages(dir, child, version); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, pageName(cmd)+".1"), []byte(page(cmd, version)), 0o644)
}

func page(cmd *cobra.Command, version string) string {
	var options, related string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			options += option(flag)
		}
	})
	for _, other := range append(subcommands(cmd), cmd.Parent()) {
		if other != nil {
			related += fmt.Sprintf(".TP\n.BR %s (1)\n%s\n", roff(pageName(other)), roff(other.Short))
		}
	}
	return fmt.Sprintf(".TH %s 1 \"\" \"sylph-sbx %s\"\n", strings.ToUpper(pageName(cmd)), version) +
		section("NAME", roff(pageName(cmd))+` \- `+roff(cmd.Short)+"\n") +
		section("SYNOPSIS", roff(cmd.UseLine())+"\n") +
		section("DESCRIPTION", prose(cmp.Or(cmd.Long, cmd.Short+"."))) +
		section("OPTIONS", options) +
		section("EXAMPLES", prose(cmd.Example)) +
		section("SEE ALSO", related)
}

func option(flag *pflag.Flag) string {
	names := "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	argument, usage := pflag.UnquoteUsage(flag)
	if flag.NoOptDefVal != "" {
		argument = ""
	}
	return fmt.Sprintf(".TP\n\\fB%s\\fP \\fI%s\\fP\n%s\n", roff(names), roff(argument), roff(usage))
}

// prose keeps the lines of a paragraph that has indented ones, and lets the others flow.
func prose(help string) (out string) {
	for paragraph := range strings.SplitSeq(strings.TrimRight(help, "\n"), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			out += ".nf\n" + roff(paragraph) + "\n.fi\n.PP\n"
		} else if paragraph != "" {
			out += roff(paragraph) + "\n.PP\n"
		}
	}
	return strings.TrimSuffix(out, ".PP\n")
}

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return ".SH " + title + "\n" + body
}

// roff escapes text. No escaped line starts with a request's dot or quote.
func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`, "\n.", "\n\\&.").Replace("\n" + text)[1:]
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func subcommands(cmd *cobra.Command) (available []*cobra.Command) {
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			available = append(available, child)
		}
	}
	return available
}
