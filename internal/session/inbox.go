package session

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// stuckAfter is how long an unattended agent may print nothing, and a session may be queued.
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
	Idle           Kind = "idle"
	Waiting        Kind = "waiting"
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
		items = append(items, m.Items(info)...)
	}
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Acked && !all })
	urgency := []Kind{NeedsAuth, FailedTests, Blocked, Stuck, Failed, Idle, Waiting, ReadyForReview}
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(slices.Index(urgency, a.Kind)-slices.Index(urgency, b.Kind), b.Time.Compare(a.Time))
	})
	return items, err
}

// Items derives a session's part of the inbox from the facts in its record, never from text.
func (m Manager) Items(info Info) []Item {
	var items []Item
	add := func(kind Kind, at time.Time, detail string, next ...string) {
		acked := !info.AckedAt.IsZero() && !at.After(info.AckedAt)
		items = append(items, Item{info.Name, kind, text.Line(detail, MaxDetail), command(next...), at, acked})
	}
	switch info.State {
	case store.Stopped, store.Paused:
	case store.Queued:
		since := info.StartedAt
		if info.Phase != store.PhaseClone && !info.Since.IsZero() {
			since = info.Since // it has been out of the queue before
		}
		if took := time.Since(since); took > stuckAfter {
			next := []string{"ps"}
			if info.Phase == store.PhaseClone {
				next = []string{"stop", info.Name}
			}
			add(Stuck, since.Add(stuckAfter), "it is still "+cmp.Or(info.Detail, "queued")+" after "+text.Duration(took), next...)
		}
	case store.Running:
		if n := len(info.Refused); n > 0 {
			add(Blocked, info.Refused[n-1].Time, refusedText(info.Refused), "allow", info.Name, info.Refused[n-1].Host)
		}
		switch info.Phase {
		case store.PhaseAgent, store.PhaseSetup, store.PhaseVerify, store.PhaseHooks:
			if last := m.lastRecorded(info); !info.Interactive && time.Since(last) > stuckAfter {
				add(Stuck, last.Add(stuckAfter), "it has printed nothing for "+text.Duration(time.Since(last)), "logs", info.Name)
			}
		case store.PhaseWaiting:
			add(Waiting, info.Since, info.Detail, "status", info.Name)
		case store.PhaseIdle:
			add(Idle, info.Since, info.Detail, "attach", info.Name)
		case store.PhaseClone, store.PhasePause:
		}
	case store.Done:
		if len(info.Tampered) > 0 {
			add(ReadyForReview, info.EndedAt, "it is done, but changed protected "+strings.Join(info.Tampered, ", "), "diff", info.Name)
		} else if info.Changed {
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
	if round := info.Round; round.Cause != "" && !info.State.Ended() {
		kind := Failed
		if job.Cause(round.Cause) == job.Verify {
			kind = FailedTests
		}
		add(kind, round.FailedAt, round.Detail+"; the loop goes on", "logs", info.Name)
	}
	if info.Round.Work != "" && info.State != store.Done {
		add(ReadyForReview, info.Round.WorkAt, "its loop has new work", "diff", info.Name)
	}
	for _, failure := range info.Failures {
		add(Failed, failure.Time, failure.Detail, "logs", info.Name)
	}
	return items
}

// remedy gives the kind of a failed session, and the way on from it.
func remedy(info Info) (Kind, []string) {
	switch cause := job.Cause(info.Cause); {
	case cause == job.NeedsAuth:
		return NeedsAuth, []string{"resume", info.Name}
	case cause == job.Verify:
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

// lastRecorded dates what has no date in the record by the log's last line.
func (m Manager) lastRecorded(info Info) time.Time {
	log, err := os.Stat(logLines(m.Dirs.Session(info.Name)).Path)
	if err != nil || info.State == store.Lost && log.ModTime().Before(info.StartedAt) {
		return info.StartedAt
	}
	return log.ModTime().UTC()
}

// Report puts a failure that belongs to no session in the inbox and the
// timeline. The name has a colon, as in "cron:nightly"; next is a command line.
func (m Manager) Report(name, detail, next string) error {
	if err := m.Dirs.SaveAlert(store.Alert{Name: name, Detail: text.Line(detail, MaxDetail), Next: next, Time: now()}); err != nil {
		return err
	}
	return m.Note(name, string(Failed), detail)
}

// Ack takes the present items of targets out of the inbox, or none if a target is
// wrong. Each is the name of a Report, or what Find takes.
func (m Manager) Ack(targets ...string) error {
	alerts, err := m.Dirs.Alerts()
	if err != nil {
		return err
	}
	var acks []func() error
	for _, target := range targets {
		if at := slices.IndexFunc(alerts, func(alert store.Alert) bool { return alert.Name == target }); at >= 0 {
			alerts[at].Acked = true
			acks = append(acks, func() error { return m.Dirs.SaveAlert(alerts[at]) })
			continue
		}
		info, err := m.Find(target)
		if err != nil {
			return err
		}
		acks = append(acks, func() error {
			_, err := m.Dirs.Session(info.Name).Update(func(record *store.Session) { record.AckedAt = now() })
			return err
		})
	}
	for _, ack := range acks {
		err = errors.Join(err, ack())
	}
	return err
}
