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

func (d *dashboard) diffOfStep(r row) tea.Cmd {
	d.input = &input{label: "Diff of " + r.name() + " at step", enter: func(step string) tea.Msg { return d.readDiff(r, "--step="+step) }}
	return nil
}

func (d *dashboard) resume(r row) tea.Cmd {
	if r.live() {
		d.status = r.name() + " has not ended; s stops it."
		return nil
	}
	d.input = &input{label: "Resume " + r.name() + " from (now, or a step)", text: "now", enter: func(from string) tea.Msg {
		args := []string{"resume", "--background", r.session.Name}
		if from != "now" {
			args = append(args, "--step="+from)
		}
		_, err := d.output(args...)
		return report(err, "Resumed "+r.name()+".")
	}}
	return nil
}
