package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

// trees are the copy-on-write runs and the sessions, as seen from the caller's folder.
type trees struct {
	session.Manager
	dir string
}

var errNoTree = errors.New("no copy-on-write run or session")

// onTrees makes cmd work on the trees in the folders that the config chooses.
func onTrees(cmd *cobra.Command, run func(trees, []string) error) *cobra.Command {
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	load := func() (trees, error) {
		_, dirs, err := loadSettings(&request)
		return trees{session.Manager{Dirs: dirs}, request.Dir}, err
	}
	cmd.PreRunE = onHostOnly
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		all, err := load()
		if err != nil {
			return err
		}
		return run(all, args)
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		all, err := load()
		switch {
		case err != nil || len(args) > 0:
			return nil, cobra.ShellCompDirectiveDefault
		case cmd.Name() == "discard":
			return all.runNames(), cobra.ShellCompDirectiveNoFileComp
		}
		return all.names(), cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func (t trees) runNames() (names []string) {
	list, _, _ := changes.List(t.Dirs, t.dir)
	for _, run := range list {
		names = append(names, run.Name)
	}
	return names
}

func (t trees) names() []string {
	sessions, _ := t.Dirs.SessionNames()
	return append(t.runNames(), sessions...)
}

// find returns the tree that the first of args names, or else this project's latest run.
func (t trees) find(args []string) (work.Tree, error) {
	if len(args) == 0 {
		return work.LatestLayer(t.Dirs, t.dir)
	}
	if layer, found := work.FindLayer(t.Dirs, args[0]); found {
		return layer, nil
	}
	info, err := t.Find(args[0])
	if errors.Is(err, session.ErrNotFound) && args[0] != session.Latest {
		err = text.Hint(fmt.Errorf("%w is called %q%s", errNoTree, text.Line(args[0], 80), text.Suggest(args[0], t.names())),
			"see sylph-sbx diff --list, or sylph-sbx list")
	}
	return work.Of(t.Dirs, info.Session), err
}
