package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/text"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [NAME] [--] [PATH...]",
		Short: "Bring the changes of --cow or --here into the project",
		Long: `Brings the changes of a copy-on-write run into the project; by default, all of
this project's latest run, git-ignored files too. Of a session that was spawned
with --here, it brings what diff shows and nothing else. If the host has changed
any of the same files, nothing is applied.`,
		Example: `  sylph-sbx apply
  sylph-sbx apply -- src README.md
  sylph-sbx apply upgrade package.json`,
	}
	return onTrees(cmd, func(all trees, args []string) error {
		named := min(len(args), 1)
		if cmd.ArgsLenAtDash() == 0 {
			named = 0
		}
		return applyTree(cmd.Context(), all, args[:named], args[named:])
	})
}

func applyTree(ctx context.Context, all trees, name, paths []string) error {
	tree, err := all.find(name)
	if errors.Is(err, errNoTree) {
		return text.Hint(err, "if that is a path, type: sylph-sbx apply -- %s", text.Line(text.Quote(name[0]), 0))
	}
	if err != nil {
		return err
	}
	for i, path := range paths {
		if paths[i] = filepath.Clean(path); !filepath.IsAbs(path) {
			paths[i] = filepath.Join(all.dir, path)
		}
	}
	applied, err := all.Apply(ctx, tree, paths, notice)
	if err != nil && applied.Summary.String() == "" {
		return err
	}
	notice(fmt.Sprintf("applied %s: %s", tree.Name(), cmp.Or(applied.Summary.String(), "no change")))
	for _, line := range applied.Warnings {
		notice(line)
	}
	if left := applied.Left.String(); left != "" {
		notice(fmt.Sprintf("still in %s: %s", tree.Name(), left))
	}
	return err
}
