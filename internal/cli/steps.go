package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

func stepsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "steps NAME",
		Short: "List a session's checkpoints",
		Long: `Lists a session's steps: its work at each request to the model that followed a
change. diff, handoff, pr and resume take one with --step.`,
	}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		steps, err := m.Steps(cmd.Context(), info.Name)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(steps)
		}
		var rows [][]string
		for _, step := range steps {
			files, what := fmt.Sprint(step.Files), cmp.Or(step.Did, work.Some(step.Paths))
			if step.Missing != "" {
				files, what = "-", "missing: "+step.Missing
			}
			rows = append(rows, []string{fmt.Sprint(step.Number), clock(step.Time), session.USD(step.CostUSD), files, text.Line(what, 100)})
		}
		return printTable([]string{"STEP", "TIME", "COST", "FILES", "DID"}, rows,
			info.Name+" has no steps: one is a change to a clone, followed by a request to the model")
	})
}

// addStep leaves step nil without the flag.
func addStep(cmd *cobra.Command, step **int, usage string) {
	cmd.Flags().Func("step", usage+"; see agent steps", func(value string) error {
		number, err := strconv.Atoi(value)
		if *step = &number; err != nil {
			return errors.New("a step is a number, from 1")
		}
		return nil
	})
}
