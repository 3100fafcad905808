package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

func diffCommand() *cobra.Command {
	var options work.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff [NAME]",
		Short: "Show the changes of a copy-on-write run or a session",
		Long: `Prints a patch that git apply takes: of a copy-on-write run, or of a session's
work as a pull request shows it. With no name, of this project's latest run.`,
		Args: takes(0, 1),
	}
	cmd.Flags().BoolVar(&options.Stat, "stat", false, "print a line for each file in place of the patch")
	cmd.Flags().BoolVar(&options.Ignored, "ignored", false, "include the files that git ignores")
	addStep(cmd, &options.Step, "show a session's work as of step `N`")
	list := cmd.Flags().Bool("list", false, "list this project's copy-on-write runs")
	latest := cmd.Flags().Bool("latest", false, "show the most recently started session")
	asJSON := addJSON(cmd)
	return onTrees(cmd, func(all trees, args []string) error {
		switch {
		case (*list || *latest) && len(args) > 0:
			return errors.New("--list and --latest take no name")
		case *list:
			return listRuns(all, *asJSON)
		case *latest:
			args = []string{session.Latest}
		}
		tree, err := all.find(args)
		if err != nil {
			return err
		}
		notes, err := showDiff(cmd.Context(), tree, options, *asJSON)
		for _, line := range notes {
			notice(line)
		}
		return err
	})
}

// showDiff gives the exact and whole patch only to a pipe or file.
func showDiff(ctx context.Context, tree work.Tree, options work.DiffOptions, asJSON bool) (notes []string, err error) {
	if !asJSON && !term.IsTerminal(1) {
		return tree.Diff(ctx, options, struct{ io.Writer }{os.Stdout}) // through a pipe: the job gets no file of the host
	}
	patch, notes, err := work.ReadPatch(ctx, tree, options)
	switch {
	case err != nil:
		return notes, err
	case asJSON:
		return notes, printJSON(patch)
	case patch.Truncated:
		notes = append(notes, "the patch is cut short here; send it to a file to get all of it")
	}
	_, err = io.WriteString(os.Stdout, text.Plain(patch.Patch))
	return notes, err
}

func listRuns(all trees, asJSON bool) error {
	list, damaged, err := changes.List(all.Dirs, all.dir)
	if err != nil {
		return err
	}
	for _, err := range damaged {
		complain(err)
	}
	if asJSON {
		return printJSON(list)
	}
	var rows [][]string
	for _, run := range list {
		rows = append(rows, []string{run.Name, ago(run.StartedAt), text.Path(run.Project)})
	}
	return printTable([]string{"NAME", "STARTED", "PROJECT"}, rows, "no copy-on-write runs here; start one with sylph-sbx --cow COMMAND")
}
