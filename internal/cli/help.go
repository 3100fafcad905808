package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/text"
)

const rootHelp = `Examples:
  sylph-sbx cargo build                    sandboxed and capped, home hidden
  sylph-sbx --memory 4G --cpus 2 npm ci    with caps of your own
  sylph-sbx --net none go test ./...       with no network
  sylph-sbx --env GITHUB_TOKEN ./release   with one variable let in
  sylph-sbx --dry-run make                 show the caps and the mounts
  sylph-sbx -- diff a b                    a program named like a subcommand

Runs a command in a sandbox, with its memory, CPU and tasks capped. It can
write the project (the enclosing git checkout, else this folder) and nothing
else. Flags end at the first word that is no flag.`

// printUsage wraps the flags to fit. It uses no cobra template, because
// text/template stops the linker from dropping unused methods.
func printUsage(cmd *cobra.Command) error {
	out := cmd.OutOrStderr()
	fmt.Fprintln(out, "Usage:")
	if cmd.Runnable() {
		fmt.Fprintf(out, "  %s\n", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(out, "  %s SUBCOMMAND\n\nSubcommands:\n", cmd.CommandPath())
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(out, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(out, "\nExamples:\n%s\n", cmd.Example)
	}
	if cmd.HasAvailableFlags() {
		fmt.Fprintf(out, "\nFlags:\n%s", cmd.Flags().FlagUsagesWrapped(text.Width))
	}
	return nil
}
