package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func psCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "Show running jobs against their caps, and what others wait for",
		Args:    takes(0, 0),
		PreRunE: onHostOnly,
		RunE: func(*cobra.Command, []string) error {
			dirs, err := store.Open("") // so that a broken config does not hide the jobs
			if err != nil {
				return err
			}
			jobs, err := admit.List(dirs)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(jobs)
			}
			return printJobs(jobs)
		},
	}
	addJSONVar(cmd, &asJSON)
	return cmd
}

func printJobs(jobs []admit.Job) error {
	if len(jobs) == 0 {
		notice("no job is running")
		return nil
	}
	var rows [][]string
	var notes []string
	var taken, budget int64
	for _, job := range jobs {
		rows = append(rows, jobRow(job))
		budget = cmp.Or(job.Budget, budget)
		if job.State != admit.Queued {
			taken += job.MemoryCap
			if len(job.Locks) > 0 {
				notes = append(notes, fmt.Sprintf("%d holds lock %s", job.PID, strings.Join(job.Locks, ", ")))
			}
		} else if job.WaitingFor != "" {
			notes = append(notes, fmt.Sprintf("%d waits for %s", job.PID, job.WaitingFor))
		}
	}
	if err := text.Table(os.Stdout, []string{"PID", "STATE", "MEMORY", "CPUS", "TASKS", "TIME", "JOB"}, rows); err != nil {
		return err
	}
	if budget > 0 { // the git behind diff and handoff brings none
		fmt.Fprintf(stdout, "\nThe caps of running jobs take %s of the %s budget.\n", text.Bytes(taken), text.Bytes(budget))
	}
	for _, note := range notes {
		fmt.Fprintln(stdout, text.Line(note, 0))
	}
	return nil
}

func jobRow(job admit.Job) []string {
	against := func(used, limit string) string {
		switch {
		case job.State == admit.Queued:
			return "-/" + limit
		case job.EnforcedBy == "off":
			return "uncapped"
		}
		return used + "/" + limit
	}
	return []string{
		strconv.Itoa(job.PID),
		job.State,
		against(text.Bytes(job.Memory), text.Bytes(job.MemoryCap)),
		against(fmt.Sprintf("%.1f", job.CPUs), fmt.Sprintf("%g", job.CPUsCap)),
		against(strconv.Itoa(job.Tasks), strconv.Itoa(job.TasksCap)),
		text.Duration(time.Since(job.Since).Round(time.Second)),
		job.Name(),
	}
}
