package tui

import (
	"errors"
	"slices"
	"strconv"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/session"
)

// row is a line that can be selected: a session, a command, or an inbox item.
type row struct {
	session *session.Info
	job     *admit.Job // while the session or the command has one
	item    *session.Item
}

func (r row) name() string {
	switch {
	case r.item != nil:
		return r.item.Name
	case r.session != nil:
		return r.session.Name
	case r.job != nil:
		return r.job.Name()
	}
	return ""
}

// identity lets the selection stay with a row that moves.
func (r row) identity() string {
	switch {
	case r.item != nil:
		return r.item.Name + " " + string(r.item.Kind) + " " + r.item.Time.String()
	case r.session == nil && r.job != nil:
		return "pid " + strconv.Itoa(r.job.PID)
	}
	return r.name()
}

func (r row) live() bool {
	if r.session != nil {
		return !r.session.State.Ended()
	}
	return r.job != nil
}

// snapshot is the state of the machine at one moment.
type snapshot struct {
	jobs  []row // live sessions, commands, then ended sessions
	inbox []row
	err   error // beside what could be read
}

func takeSnapshot(sessions session.Manager) snapshot {
	infos, listErr := sessions.List()
	items, inboxErr := sessions.InboxOf(infos, false)
	jobs, jobsErr := admit.List(sessions.Dirs)
	s := snapshot{err: errors.Join(listErr, inboxErr, jobsErr)}
	position := map[string]int{}
	for i := range infos {
		position[infos[i].Name], s.jobs = i, append(s.jobs, row{session: &infos[i]})
	}
	for i, job := range jobs {
		if at, known := position[job.Session]; known && s.jobs[at].live() && s.jobs[at].job == nil {
			s.jobs[at].job = &jobs[i]
		} else {
			s.jobs = append(s.jobs, row{job: &jobs[i]})
		}
	}
	for i, item := range items {
		var r row
		if at, known := position[item.Name]; known {
			r = s.jobs[at]
		}
		r.item = &items[i]
		s.inbox = append(s.inbox, r)
	}
	ended := slices.DeleteFunc(slices.Clone(s.jobs), row.live)
	s.jobs = append(slices.DeleteFunc(s.jobs, func(r row) bool { return !r.live() }), ended...)
	return s
}
