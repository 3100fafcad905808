package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

func discardCommand() *cobra.Command {
	return onTrees(&cobra.Command{
		Use:   "discard [NAME...]",
		Short: "Drop the changes of a copy-on-write run",
		Long:  "Drops the changes of copy-on-write runs; by default, of this project's latest.",
	}, discardRuns)
}

func discardRuns(all trees, names []string) (failures error) {
	if len(names) == 0 {
		latest, err := work.LatestLayer(all.Dirs, all.dir)
		if err != nil {
			return err
		}
		names = []string{latest.Name()}
	}
	for _, name := range names {
		layer, _ := work.FindLayer(all.Dirs, name)
		err := layer.Remove()
		if err == nil {
			notice("discarded " + name)
		} else if errors.Is(err, changes.ErrNotFound) {
			err = text.Hint(fmt.Errorf("%w%s", err, text.Suggest(name, all.runNames())), "sylph-sbx diff --list shows them all")
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
