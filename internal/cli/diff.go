package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

type diffFlags struct {
	changes.DiffOptions
	list, latest, asJSON bool
}

func diffCommand() *cobra.Command {
	var flags diffFlags
	cmd := &cobra.Command{
		Use:   "diff [NAME]",
		Short: "Show the changes of a copy-on-write run or a session",
		Long: `Prints a patch that git apply takes: of a copy-on-write run, or of all that a
session did since its base commit. With no name, of this project's latest run.`,
		Args: takes(0, 1),
	}
	cmd.Flags().BoolVar(&flags.Stat, "stat", false, "print a line for each file in place of the patch")
	cmd.Flags().BoolVar(&flags.Ignored, "ignored", false, "include a run's git-ignored files")
	cmd.Flags().BoolVar(&flags.list, "list", false, "list this project's copy-on-write runs")
	cmd.Flags().BoolVar(&flags.latest, "latest", false, "show the most recently started session")
	addJSONVar(cmd, &flags.asJSON)
	return onCowRuns(cmd, func(runs cowRuns, args []string) error {
		switch {
		case (flags.list || flags.latest) && len(args) > 0:
			return errors.New("--list and --latest take no name")
		case flags.list:
			return listRuns(runs, flags.asJSON)
		case flags.latest:
			return showSessionDiff(cmd, session.Latest, flags.Stat, flags.asJSON)
		}
		run, err := runs.open(args)
		if errors.Is(err, changes.ErrNotFound) && len(args) > 0 {
			other := showSessionDiff(cmd, args[0], flags.Stat, flags.asJSON)
			if !errors.Is(other, session.ErrNotFound) {
				return other
			}
			sessions, _ := runs.dirs.SessionNames()
			err = fmt.Errorf("no copy-on-write run or session is called %q%s",
				args[0], text.Suggest(args[0], append(runs.names(), sessions...)))
			return text.Hint(err, "see sylph-sbx diff --list, or sylph-sbx list")
		}
		if err != nil {
			return err
		}
		defer run.Close()
		return showRunDiff(cmd.Context(), run, flags)
	})
}

func showRunDiff(ctx context.Context, run *changes.Run, flags diffFlags) error {
	var patch strings.Builder
	var out io.Writer = &patch
	if !flags.asJSON && !term.IsTerminal(1) {
		out = struct{ io.Writer }{os.Stdout} // through a pipe: the job gets no file of the host
	}
	notes, err := run.Diff(ctx, flags.DiffOptions, out)
	if err != nil {
		return err
	}
	if flags.asJSON {
		err = printJSON(session.Diff{Name: run.Name, Patch: patch.String()})
	} else {
		_, err = fmt.Print(text.Plain(patch.String()))
	}
	for _, line := range notes {
		notice(line)
	}
	return err
}

func listRuns(runs cowRuns, asJSON bool) error {
	list, err := changes.List(runs.dirs, runs.dir)
	if err != nil {
		return err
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

// showSessionDiff is diff for a session. Only in a pipe or file is the patch exact.
func showSessionDiff(cmd *cobra.Command, target string, stat, asJSON bool) error {
	m, info, err := findSession(target)
	if err != nil {
		return err
	}
	if len(info.Clones) == 0 {
		notice(fmt.Sprintf("%s has no clone; its files are in %s", info.Name, text.Path(info.Workspace.Path)))
	}
	if !asJSON && !term.IsTerminal(1) {
		return m.WriteDiff(cmd.Context(), info.Name, stat, struct{ io.Writer }{os.Stdout})
	}
	diff, err := m.Diff(cmd.Context(), info.Name, stat)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(diff)
	}
	printMessage(diff.Patch)
	if diff.Truncated {
		notice("the patch is cut short here; send it to a file to get all of it")
	}
	return nil
}
