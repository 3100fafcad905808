package session

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// stuckAfter is how long an unattended agent may print nothing, or its clones may take.
const stuckAfter = 30 * time.Minute

// Kind says why something is in the inbox.
type Kind string

// The kinds of inbox items.
const (
	NeedsAuth      Kind = "needs-auth"
	FailedTests    Kind = "failed-tests"
	Blocked        Kind = "blocked"
	Stuck          Kind = "stuck"
	Failed         Kind = "failed"
	ReadyForReview Kind = "ready-for-review"
)

// Item is something that needs a person.
type Item struct {
	Name   string    `json:"name"`
	Kind   Kind      `json:"kind"`
	Detail string    `json:"detail"`
	Next   string    `json:"next"` // the command to type
	Time   time.Time `json:"time"`
	Acked  bool      `json:"acked"`
}

// Inbox returns what needs a person, the most urgent kind first; with all, what
// was acknowledged too.
func (m Manager) Inbox(all bool) ([]Item, error) {
	list, err := m.List()
	if err != nil {
		return nil, err
	}
	return m.InboxOf(list, all)
}

// InboxOf is Inbox for a caller that already has the result of List.
func (m Manager) InboxOf(list []Info, all bool) ([]Item, error) {
	alerts, err := m.Dirs.Alerts()
	items := []Item{}
	for _, alert := range alerts {
		items = append(items, Item{alert.Name, Failed, alert.Detail, alert.Next, alert.Time, alert.Acked})
	}
	for _, info := range list {
		items = append(items, m.items(info)...)
	}
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Acked && !all })
	urgency := []Kind{NeedsAuth, FailedTests, Blocked, Stuck, Failed, ReadyForReview}
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(slices.Index(urgency, a.Kind)-slices.Index(urgency, b.Kind), b.Time.Compare(a.Time))
	})
	return items, err
}

// items derives a session's items from the facts in its record, never from text.
func (m Manager) items(info Info) []Item {
	var items []Item
	add := func(kind Kind, at time.Time, detail string, next ...string) {
		acked := !info.AckedAt.IsZero() && !at.After(info.AckedAt)
		items = append(items, Item{info.Name, kind, text.Line(detail, maxDetail), command(next...), at, acked})
	}
	switch info.State {
	case store.Stopped:
	case store.Queued:
		if took := time.Since(info.StartedAt); info.Phase == store.PhaseClone && took > stuckAfter {
			add(Stuck, info.StartedAt.Add(stuckAfter), "it is still "+info.Detail+" after "+text.Duration(took), "stop", info.Name)
		}
	case store.Running:
		if n := len(info.Refused); n > 0 {
			add(Blocked, info.Refused[n-1].Time, refusedText(info.Refused), "allow", info.Name, info.Refused[n-1].Host)
		}
		if last := m.lastOutput(info); time.Since(last) > stuckAfter {
			add(Stuck, last.Add(stuckAfter), "it has printed nothing for "+text.Duration(time.Since(last)), "logs", info.Name)
		}
		if info.Phase == store.PhasePause && info.Status() != 0 {
			kind := Failed
			if job.Cause(info.Cause) == causeVerify {
				kind = FailedTests
			}
			add(kind, m.lastRecorded(info), info.Detail+"; the loop goes on", "logs", info.Name)
		}
	case store.Done:
		if info.Changed {
			add(ReadyForReview, info.EndedAt, "it is done and has changes", "diff", info.Name)
		} else if info.Requests > 0 && !info.Interactive {
			add(ReadyForReview, info.EndedAt, "it is done and has a final message", "output", info.Name)
		}
	case store.Lost:
		next := "resume"
		if info.Agent == "" { // its record is damaged
			next = "rm"
		}
		add(Failed, m.lastRecorded(info), "lost: "+info.Detail, next, info.Name)
	case store.Failed:
		kind, next := remedy(info)
		add(kind, info.EndedAt, info.Detail, next...)
	}
	for _, failure := range info.Failures {
		add(Failed, failure.Time, failure.Detail, "logs", info.Name)
	}
	return items
}

// remedy gives the kind of a failed session, and the way on from it.
func remedy(info Info) (Kind, []string) {
	switch cause := job.Cause(info.Cause); {
	case cause == causeAuth:
		return NeedsAuth, []string{"resume", info.Name}
	case cause == causeVerify:
		return FailedTests, []string{"logs", info.Name}
	case cause == job.Budget && info.MaxCostUSD > 0:
		return Failed, []string{"resume", "--max-cost", fmt.Sprintf("%.2f", info.CostUSD+max(info.MaxCostUSD, 0.01)), info.Name}
	case cause == job.Exit && len(info.Refused) > 0:
		return Blocked, []string{"resume", "--allow-host", info.Refused[len(info.Refused)-1].Host, info.Name}
	}
	return Failed, []string{"logs", info.Name}
}

func command(args ...string) string { return "sylph-sbx " + text.Quote(args...) }

func refusedText(refused []store.Refusal) string {
	last := "it was refused " + refused[len(refused)-1].Host
	if len(refused) > 1 {
		return fmt.Sprintf("%s and %d more", last, len(refused)-1)
	}
	return last
}

// lastOutput is now for a session from which no output is due.
func (m Manager) lastOutput(info Info) time.Time {
	log, err := os.Stat(logLines(m.Dirs.Session(info.Name)).Path)
	if err != nil || info.Interactive || info.Phase == store.PhasePause {
		return now()
	}
	return log.ModTime().UTC()
}

// lastRecorded dates what has no date in the record by the log's last line.
func (m Manager) lastRecorded(info Info) time.Time {
	log, err := os.Stat(logLines(m.Dirs.Session(info.Name)).Path)
	if err != nil || log.ModTime().Before(info.StartedAt) {
		return info.StartedAt
	}
	return log.ModTime().UTC()
}

// Report puts a failure that belongs to no session in the inbox and the
// timeline. The name has a colon, as in "cron:nightly"; next is a command line.
func (m Manager) Report(name, detail, next string) error {
	if err := m.Dirs.SaveAlert(store.Alert{Name: name, Detail: text.Line(detail, maxDetail), Next: next, Time: now()}); err != nil {
		return err
	}
	return m.Note(name, string(Failed), detail)
}

// Ack takes the present items of target out of the inbox. Target is the name of
// a Report, or what Find takes.
func (m Manager) Ack(target string) error {
	alerts, err := m.Dirs.Alerts()
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		if alert.Name == target {
			alert.Acked = true
			return m.Dirs.SaveAlert(alert)
		}
	}
	info, err := m.Find(target)
	if err != nil {
		return err
	}
	_, err = m.Dirs.Session(info.Name).Update(func(record *store.Session) { record.AckedAt = now() })
	return err
}
