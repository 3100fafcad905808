package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

const minWidth, minHeight = 40, 10

const nothingYet = `
  Nothing is running, and there are no sessions yet. Try one of these:

    sylph-sbx cargo build                 a command, sandboxed and capped
    sylph-sbx run REPO "Fix the tests"    an agent, in the background

  It will show up here by itself.`

func (d *dashboard) View() tea.View {
	view := tea.NewView(strings.Join(d.screen(), "\n"))
	view.AltScreen = true
	return view
}

func (d *dashboard) screen() []string {
	var lines []string
	switch {
	case d.width < minWidth || d.height < minHeight:
		return wrap([]string{fmt.Sprintf("The dashboard needs %d by %d characters.", minWidth, minHeight)}, max(d.width, 1))
	case d.pager != nil:
		lines = d.pager.view(d.width, d.pageHeight())
	case len(d.jobs.rows)+len(d.inbox.rows) == 0:
		lines = append([]string{d.header()}, wrap([]string{nothingYet}, d.width)...)
	default:
		lines = d.overview(d.height - 1)
	}
	lines = append(lines, make([]string, d.height)...)[:d.height-1]
	return append(lines, text.Line(d.footer(), d.width))
}

// overview leaves at least a third of the height to the selected row's details.
func (d *dashboard) overview(height int) []string {
	const headings = 4
	forLists := height - headings - (height-headings)/3
	inboxRows := min(len(d.inbox.rows), max(forLists/3, forLists-len(d.jobs.rows)))
	lines := []string{d.header()}
	if len(d.jobs.rows) > 0 {
		table := jobTable(d.jobs.window(forLists-inboxRows), d.width-len(cursor))
		lines = append(lines, bold(noCursor+table[0]))
		lines = append(lines, d.withCursor(&d.jobs, table[1:])...)
	}
	if inboxRows > 0 {
		table := inboxTable(d.inbox.window(inboxRows), d.width-len(cursor))
		lines = append(lines, rule("Inbox", fmt.Sprint(len(d.inbox.rows)), d.width))
		lines = append(lines, d.withCursor(&d.inbox, table)...)
	}
	position := fmt.Sprintf("%d of %d", d.focused().cursor+1, len(d.focused().rows))
	lines = append(lines, rule(d.selected().name(), position, d.width))
	return append(lines, d.details(height-len(lines))...)
}

// The cursor is a character too, for terminals and captures without reverse video.
const cursor, noCursor = "> ", "  "

func (d *dashboard) withCursor(l *list, lines []string) []string {
	for i, line := range lines {
		if l == d.focused() && l.top+i == l.cursor {
			lines[i] = ansi.Style{}.Reverse(true).Styled(fit(cursor+line, d.width))
		} else {
			lines[i] = noCursor + line
		}
	}
	return lines
}

// details returns the facts about the selected row, then the end of its log.
func (d *dashboard) details(height int) []string {
	facts := wrap(facts(d.selected()), d.width)
	facts = facts[:min(len(facts), height)]
	log := wrap(tail(d.log, height, height*d.width*utf8.UTFMax), d.width)
	return slices.Concat(facts, log[max(0, len(log)-(height-len(facts))):])
}

// tail returns the end of the last lines, so that a line of several MiB is not
// wrapped for each frame.
func tail(lines []string, count, bytes int) []string {
	lines = slices.Clone(lines[max(0, len(lines)-count):])
	for i, line := range lines {
		lines[i] = strings.ToValidUTF8(line[max(0, len(line)-bytes):], "")
	}
	return lines
}

func (d *dashboard) header() string {
	var running, queued, ended int
	var memory, budget int64
	var cost float64
	for _, r := range d.jobs.rows {
		switch {
		case !r.live():
			ended++
		case r.queued():
			queued++
		default:
			running++
		}
		if r.job != nil {
			memory, budget = memory+r.job.Memory, cmp.Or(r.job.Budget, budget)
		}
		if r.session != nil {
			cost += r.session.CostUSD
		}
	}
	line := fmt.Sprintf("sylph-sbx   %d running, %d queued, %d ended", running, queued, ended)
	if budget > 0 {
		line += "   memory " + size(memory) + "/" + size(budget)
	}
	if cost > 0 {
		line += "   " + session.USD(cost)
	}
	return bold(text.Line(line, d.width))
}

func (d *dashboard) footer() string {
	switch {
	case d.input != nil:
		return d.input.view(d.width)
	case d.question != nil:
		const choice = "? (y/n)"
		return text.Line(d.question.text, d.width-len(choice)) + choice
	case d.status != "":
		return d.status
	case d.trouble != nil:
		return d.trouble.Error()
	case d.pager != nil:
		return "q back  j/k line  space/b page  g/G start/end"
	case d.selected() == row{}:
		return "? help  q quit"
	}
	return "? help  q quit  enter log  d diff  a attach  s stop  r retry  x ack  tab inbox"
}

func bold(line string) string { return ansi.Style{}.Bold().Styled(line) }

// rule is a line across the screen, with a title and a note at its right end.
func rule(title, note string, width int) string {
	right := " " + note + " ──"
	left := "── " + text.Line(title, width-ansi.StringWidth(right)-len("-- --")) + " "
	return left + strings.Repeat("─", max(0, width-ansi.StringWidth(left+right))) + right
}

// fit cuts or pads untrusted text to exactly width columns.
func fit(s string, width int) string {
	s = text.Line(s, width)
	return s + strings.Repeat(" ", max(0, width-ansi.StringWidth(s)))
}
