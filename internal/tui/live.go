package tui

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// input is a line that the user types in the footer.
type input struct {
	label, text string
	enter       func(typed string) tea.Msg
}

// view shows the end of what does not fit.
func (i *input) view(width int) string {
	line := text.Line(i.label+": "+i.text+"_", 0)
	return ansi.TruncateLeft(line, max(0, ansi.StringWidth(line)-width+1), "")
}

func (d *dashboard) edit(key, typed string) tea.Cmd {
	switch line := d.input; key {
	case "esc":
		d.input = nil
	case "enter":
		if d.input = nil; strings.TrimSpace(line.text) != "" {
			d.status = "Working..."
			return func() tea.Msg { return line.enter(strings.TrimSpace(line.text)) }
		}
	case "backspace":
		runes := []rune(line.text)
		line.text = string(runes[:max(0, len(runes)-1)])
	default:
		line.text += typed
	}
	return nil
}

// askFor takes a line for a row that must be running.
func (d *dashboard) askFor(r row, label string, enter func(string) tea.Msg) tea.Cmd {
	if r.live() {
		d.input = &input{label: label + " " + r.name(), enter: enter}
	} else {
		d.status = "That is not running."
	}
	return nil
}

func page(title, content string, err error) tea.Msg {
	if err != nil {
		return outcome(err.Error())
	}
	return &pager{title: title, lines: strings.Split(strings.TrimSuffix(content, "\n"), "\n")}
}

func steer(now bool) func(*dashboard, row) tea.Cmd {
	return func(d *dashboard, r row) tea.Cmd {
		return d.askFor(r, "Tell", func(message string) tea.Msg {
			steered, err := d.sessions.Steer(r.session.Name, message, now)
			return report(err, r.name()+" gets it "+steered.When+".")
		})
	}
}

func (d *dashboard) peek(r row) tea.Cmd {
	return func() tea.Msg {
		glimpse, err := d.sessions.Peek(r.session.Name)
		return page(r.name()+": "+glimpse.Outcome(), glimpse.Text, err)
	}
}

func (d *dashboard) runBeside(r row) tea.Cmd {
	return d.askFor(r, "Run in", func(script string) tea.Msg {
		const limit = 1 << 20
		out := &text.Tail{Limit: limit}
		cmd := exec.Command(d.program, "attach", r.session.Name, "--", "sh")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(script), out, out
		if err := cmd.Run(); err != nil {
			fmt.Fprintf(out, "(%v)", err)
		}
		return page(script, out.String(), nil)
	})
}

func (d *dashboard) compare(r row) tea.Cmd {
	d.status = "Comparing..."
	return func() tea.Msg {
		table, err := d.output("agent", "compare", r.session.Name)
		return page("The best first", string(table), err)
	}
}

// target is what pause and resize call a row.
func (r row) target() string {
	if r.session != nil {
		return r.session.Name
	}
	return strconv.Itoa(r.job.PID)
}

func (d *dashboard) pause(r row) tea.Cmd {
	if !r.live() {
		d.status = "That is not running."
		return nil
	}
	op, done := control.Pause, "Paused "
	if r.session != nil && r.session.State == store.Paused || r.job != nil && r.job.State == admit.Paused {
		op, done = control.Unpause, "Unpaused "
	}
	return func() tea.Msg {
		return report(d.sessions.Change(context.Background(), r.target(), control.Request{Op: op}), done+r.name()+".")
	}
}

func (d *dashboard) resize(r row) tea.Cmd {
	return d.askFor(r, "Resize", func(caps string) tea.Msg {
		flags := strings.Fields(caps)
		if !strings.HasPrefix(flags[0], "-") {
			flags = []string{"--memory", caps}
		}
		_, err := d.output(append([]string{"resize", r.target()}, flags...)...)
		return report(err, "Resized "+r.name()+".")
	})
}
