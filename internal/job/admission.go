package job

import "context"

// admission is a job's hold on its locks and its share of the budget.
type admission struct{}

// admit waits for the job's turn. It may add to j.mounts.
func (j *Job) admit(context.Context) error {
	j.admission = admission{}
	return nil
}
