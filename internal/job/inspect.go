package job

import (
	"os"
	"slices"

	"sylph-sbx/internal/plan"
)

// inspect runs the plan's inspections while the sandbox still stands. What they
// find is told with the audits.
func (j *Job) inspect(inspections []plan.Inspection) error {
	if len(inspections) == 0 {
		return nil
	}
	root, err := os.OpenRoot(j.sandbox.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	for _, inspection := range inspections {
		notes := inspection(plan.Outcome{View: j.config.View, Failed: j.failed, Made: j.made.list()}, root)
		j.audits = append(slices.Clip(j.audits), func(plan.Outcome) []plan.Note { return notes })
	}
	return nil
}
