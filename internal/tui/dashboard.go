// Package tui is the live dashboard. It uses no colour, and shows what jobs
// wrote only as plain text.
package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

const (
	refreshEvery = time.Second
	// The renderer wakes this often even when nothing has changed.
	framesPerSecond = 25
)

// Run shows the dashboard until the user quits. Program is sylph-sbx itself,
// which does whatever needs a sandbox.
func Run(dirs store.Dirs, program string) error {
	d := &dashboard{sessions: session.Manager{Dirs: dirs}, program: program}
	d.show(takeSnapshot(d.sessions))
	_, err := tea.NewProgram(d, tea.WithFPS(framesPerSecond), tea.WithColorProfile(colorprofile.ASCII)).Run()
	return err
}

type dashboard struct {
	sessions      session.Manager
	program       string
	width, height int

	jobs, inbox list
	onInbox     bool
	log         []string // the end of the selected session's
	logOf       endedLog
	trouble     error

	pager    *pager    // covers the rest when open
	question *question // takes the next key
	input    *input    // takes keys until Enter or Esc
	status   string    // shown until the next key
}

// The messages that the dashboard sends itself.
type (
	tick    snapshot
	outcome string // of something that the user asked for
)

func (d *dashboard) Init() tea.Cmd { return d.nextTick() }

func (d *dashboard) nextTick() tea.Cmd {
	return tea.Tick(refreshEvery, func(time.Time) tea.Msg { return tick(takeSnapshot(d.sessions)) })
}

func (d *dashboard) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		d.width, d.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		if d.input == nil || msg.String() == "ctrl+c" {
			next = d.press(msg.String())
		} else {
			next = d.edit(msg.String(), msg.Text)
		}
	case tea.PasteMsg:
		if d.input != nil {
			d.input.text += msg.Content
		}
	case tick:
		d.show(snapshot(msg))
		d.followLog()
		next = d.nextTick()
	case outcome:
		d.status = string(msg)
		d.show(takeSnapshot(d.sessions))
	case *pager:
		d.pager, d.status = msg, ""
	}
	if d.pager == nil {
		d.refreshLog()
	}
	return d, next
}

// refreshLog leaves alone the log of a session that had ended when it was read.
func (d *dashboard) refreshLog() {
	var ended endedLog
	r := d.selected()
	// The last lines are written just after the record.
	if r.session != nil && !r.live() && time.Since(r.session.EndedAt) > 2*refreshEvery {
		ended = endedLog{r.session.Name, r.session.EndedAt.UnixNano(), d.height}
	}
	if ended == (endedLog{}) || ended != d.logOf {
		d.log, d.logOf = d.readLog(r, d.height), ended
	}
}

// endedLog names lines that will not change.
type endedLog struct {
	session string
	endedAt int64
	lines   int
}

func (d *dashboard) show(s snapshot) {
	d.jobs.replace(s.jobs)
	d.inbox.replace(s.inbox)
	d.trouble = s.err
	d.onInbox = len(s.inbox) > 0 && (d.onInbox || len(s.jobs) == 0)
}

func (d *dashboard) focused() *list {
	if d.onInbox {
		return &d.inbox
	}
	return &d.jobs
}

// selected is the zero row when there is nothing to show.
func (d *dashboard) selected() row {
	if l := d.focused(); len(l.rows) > 0 {
		return l.rows[l.cursor]
	}
	return row{}
}

func (d *dashboard) readLog(r row, count int) []string {
	if r.session == nil {
		return nil
	}
	log, err := d.sessions.Logs(r.session.Name, max(count, 1))
	if err != nil {
		return []string{err.Error()}
	}
	lines := make([]string, len(log))
	for i, line := range log {
		lines[i] = line.String()
	}
	return lines
}

// list is rows with a cursor, of which a part is on the screen.
type list struct {
	rows        []row
	cursor, top int
}

func (l *list) replace(rows []row) {
	if len(l.rows) > 0 {
		was := l.rows[l.cursor].identity()
		if at := slices.IndexFunc(rows, func(r row) bool { return r.identity() == was }); at >= 0 {
			l.cursor = at
		}
	}
	l.rows = rows
	l.move(0)
}

func (l *list) move(by int) { l.cursor = max(0, min(l.cursor+by, len(l.rows)-1)) }

// window scrolls as little as will show the cursor.
func (l *list) window(height int) []row {
	l.top = max(0, min(max(l.top, l.cursor-height+1), l.cursor, len(l.rows)-height))
	return l.rows[l.top:min(l.top+height, len(l.rows))]
}
