package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/text"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [NAME] [--] [PATH...]",
		Short: "Bring the changes of a copy-on-write run into the project",
		Long: `Brings the changes of a copy-on-write run into the project; by default, all of
this project's latest run, git-ignored files too. If the host has changed any
of the same files, nothing is applied.`,
		Example: `  sylph-sbx apply
  sylph-sbx apply -- src README.md
  sylph-sbx apply upgrade package.json`,
	}
	return onCowRuns(cmd, func(runs cowRuns, args []string) error {
		named := min(len(args), 1)
		if cmd.ArgsLenAtDash() == 0 {
			named = 0
		}
		return applyRun(runs, args[:named], args[named:])
	})
}

func applyRun(runs cowRuns, name, paths []string) error {
	run, err := runs.open(name)
	if errors.Is(err, changes.ErrNotFound) && len(name) > 0 {
		return text.Hint(err, "if that is a path, type: sylph-sbx apply -- %s", text.Line(text.Quote(name[0]), 0))
	}
	if err != nil {
		return err
	}
	defer run.Close()
	for i, path := range paths {
		if paths[i] = filepath.Clean(path); !filepath.IsAbs(path) {
			paths[i] = filepath.Join(runs.dir, path)
		}
	}
	applied, err := run.Apply(paths, notice)
	if err != nil && applied.Summary.String() == "" {
		return err
	}
	notice(fmt.Sprintf("applied %s: %s", run.Name, cmp.Or(applied.Summary.String(), "no change")))
	for _, line := range applied.Warnings {
		notice(line)
	}
	if left := applied.Left.String(); left != "" {
		notice(fmt.Sprintf("still in %s: %s", run.Name, left))
	}
	return err
}
