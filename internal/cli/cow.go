package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// finishCow says what a job changed in its layer, if it opened one.
func finishCow(layer *changes.Layer, settings *config.Settings) error {
	if !layer.Opened() {
		return nil
	}
	summary, err := layer.Finish()
	switch {
	case err != nil || settings.Quiet:
	case summary.String() == "":
		notice("the job changed nothing in the project")
	default:
		notice(fmt.Sprintf("run %s: %s; see: sylph-sbx diff", layer.Name, summary))
	}
	return err
}

// cowRuns are the copy-on-write runs as seen from the caller's folder.
type cowRuns struct {
	dirs store.Dirs
	dir  string
}

// onCowRuns makes cmd work on the runs in the folders that the config chooses.
func onCowRuns(cmd *cobra.Command, run func(cowRuns, []string) error) *cobra.Command {
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	load := func() (cowRuns, error) {
		_, dirs, err := loadSettings(&request)
		return cowRuns{dirs, request.Dir}, err
	}
	cmd.PreRunE = onHostOnly
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		runs, err := load()
		if err != nil {
			return err
		}
		return run(runs, args)
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		runs, err := load()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		names := runs.names()
		if cmd.Name() == "diff" {
			sessions, _ := runs.dirs.SessionNames()
			names = append(names, sessions...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func (c cowRuns) names() []string {
	list, _ := changes.List(c.dirs, c.dir)
	var names []string
	for _, run := range list {
		names = append(names, run.Name)
	}
	return names
}

// choose returns the first of args, or else the name of this project's latest run.
func (c cowRuns) choose(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	list, err := changes.List(c.dirs, c.dir)
	if err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", text.Hint(fmt.Errorf("%w has changes for %s", changes.ErrNotFound, text.Path(c.dir)),
			"start one with: sylph-sbx --cow COMMAND")
	}
	return list[0].Name, nil
}

func (c cowRuns) open(args []string) (*changes.Run, error) {
	name, err := c.choose(args)
	if err != nil {
		return nil, err
	}
	run, err := changes.Open(c.dirs, name)
	return run, c.suggest(err, name)
}

func (c cowRuns) suggest(err error, name string) error {
	if !errors.Is(err, changes.ErrNotFound) {
		return err
	}
	return text.Hint(fmt.Errorf("%w%s", err, text.Suggest(name, c.names())), "sylph-sbx diff --list shows them all")
}
