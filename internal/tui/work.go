package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

func (d *dashboard) steps(r row) tea.Cmd {
	return func() tea.Msg {
		table, err := d.output("agent", "steps", r.session.Name)
		if err == nil && len(table) == 0 {
			return outcome(r.name() + " has no steps.")
		}
		return page("The steps of "+r.name(), string(table), err)
	}
}

// deliver asks first, and then runs a command that takes a session's work.
func deliver(word, asking string) func(*dashboard, row) tea.Cmd {
	return func(d *dashboard, r row) tea.Cmd {
		d.question = &question{asking + " " + r.name(), "Working...", func() tea.Msg {
			said, err := d.output(word, r.session.Name)
			return report(err, strings.Join(append([]string{"Done."}, strings.Fields(string(said))...), " "))
		}}
		return nil
	}
}
