package admit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The states of a Job.
const (
	Running = "running"
	Paused  = "paused"
	Queued  = "queued"
)

// Job is a running or queued job. Its use is as old as the last sample, and a cap of 0 is none.
type Job struct {
	PID        int       `json:"pid"` // of its supervisor
	Command    string    `json:"command"`
	Project    string    `json:"project"`
	Session    string    `json:"session"`
	State      string    `json:"state"`
	Since      time.Time `json:"since"` // when it entered that state
	WaitingFor string    `json:"waiting_for"`
	EnforcedBy string    `json:"enforced_by"`
	Locks      []string  `json:"locks"`
	CapsOnly   bool      `json:"caps_only,omitempty"`

	Memory     int64   `json:"memory_bytes"`
	MemoryCap  int64   `json:"memory_cap_bytes"`
	Budget     int64   `json:"memory_budget_bytes"`
	CPUs       float64 `json:"cpus"`
	CPUsCap    float64 `json:"cpus_cap"`
	CPUSeconds float64 `json:"cpu_seconds"`
	Tasks      int     `json:"tasks"`
	TasksCap   int     `json:"tasks_cap"`

	Folder string `json:"-"` // its own, with the socket of a job that is no session's
}

// List returns the running jobs and then the queued ones, each in order of arrival.
func List(dirs store.Dirs) ([]Job, error) {
	table, err := openTable(dirs)
	if err != nil {
		return nil, err
	}
	defer table.close()
	entries, err := table.live()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(min(a.State, awaitsMemory), min(b.State, awaitsMemory)), cmp.Compare(a.Arrived, b.Arrived))
	})
	jobs := make([]Job, 0, len(entries))
	for _, entry := range entries {
		details, err := table.readDetails(entry.slot)
		if err != nil {
			return nil, err
		}
		job := newJob(entry.header, details)
		job.Folder = folderPath(dirs.JobFolders(), entry.slot, entry.PID)
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func newJob(h header, d details) Job {
	job := Job{
		PID: int(h.PID), Command: d.command, Project: d.project, Session: d.session,
		State: Queued, Since: time.Unix(0, h.Since).UTC(), WaitingFor: d.waitingFor,
		EnforcedBy: d.enforcedBy, Locks: d.locks, CapsOnly: h.Flags&capsOnly != 0,
		Memory: h.UsedMemory, MemoryCap: h.Memory, Budget: h.Budget,
		CPUs: math.Round(h.UsedCPUs*100) / 100, CPUsCap: h.CPUs, CPUSeconds: h.UsedTime.Seconds(),
		Tasks: int(h.UsedTasks), TasksCap: int(h.Tasks),
	}
	if h.Flags&paused != 0 {
		job.State = Paused
	} else if h.State == running {
		job.State = Running
	}
	return job
}

// Name is the job's session, or else its command.
func (j Job) Name() string {
	if j.CapsOnly {
		return text.Line(j.Command, 0) + " (caps-only)"
	}
	return text.Line(cmp.Or(j.Session, j.Command), 0)
}

func (j Job) describe() string { return fmt.Sprintf("%s (pid %d)", j.Name(), j.PID) }
