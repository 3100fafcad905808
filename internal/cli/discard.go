package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
)

func discardCommand() *cobra.Command {
	return onCowRuns(&cobra.Command{
		Use:   "discard [NAME...]",
		Short: "Drop the changes of a copy-on-write run",
		Long:  "Drops the changes of copy-on-write runs; by default, of this project's latest.",
	}, discardRuns)
}

func discardRuns(runs cowRuns, names []string) error {
	if len(names) == 0 {
		latest, err := runs.choose(nil)
		if err != nil {
			return err
		}
		names = []string{latest}
	}
	var failures []error
	for _, name := range names {
		err := changes.Discard(runs.dirs, name)
		if err == nil {
			notice("discarded " + name)
		}
		failures = append(failures, runs.suggest(err, name))
	}
	return errors.Join(failures...)
}
