package tui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/session"
)

// question guards what costs work or money.
type question struct {
	text, meanwhile string
	yes             tea.Cmd
}

func report(err error, done string) tea.Msg {
	if err != nil {
		return outcome(err.Error())
	}
	return outcome(done)
}

func (d *dashboard) stop(r row) tea.Cmd {
	if !r.live() {
		d.status = "That is not running."
		return nil
	}
	d.question = &question{"Stop " + r.name(), "Stopping " + r.name() + "...", func() tea.Msg {
		if r.session == nil {
			return report(d.terminate(r.job.PID), "Asked "+r.name()+" to end.")
		}
		info, err := d.sessions.Stop(context.Background(), r.session.Name)
		return report(err, info.Headline())
	}}
	return nil
}

// terminate looks again, since the number may be another process's by now.
func (d *dashboard) terminate(pid int) error {
	jobs, err := admit.List(d.sessions.Dirs)
	if err != nil || !slices.ContainsFunc(jobs, func(job admit.Job) bool { return job.PID == pid }) {
		return cmp.Or(err, errors.New("it has ended meanwhile"))
	}
	return syscall.Kill(pid, syscall.SIGTERM)
}

func (d *dashboard) retry(r row) tea.Cmd {
	if r.live() {
		d.status = r.name() + " has not ended; s stops it."
		return nil
	}
	d.question = &question{"Retry " + r.name(), "Starting...", func() tea.Msg {
		name, err := d.output("retry", r.session.Name)
		return report(err, "Started "+string(bytes.TrimSpace(name))+".")
	}}
	return nil
}

func (d *dashboard) acknowledge(r row) tea.Cmd {
	if !slices.ContainsFunc(d.inbox.rows, func(item row) bool { return item.name() == r.name() }) {
		d.status = "That has nothing in the inbox."
		return nil
	}
	return func() tea.Msg { return report(d.sessions.Ack(r.name()), "Acknowledged "+r.name()+".") }
}

func (d *dashboard) attach(r row) tea.Cmd {
	if !r.live() {
		d.status = r.name() + " has ended; enter shows its log."
		return nil
	}
	// Its status is the session's or the shell's, and what it says stays on the terminal's own screen.
	return tea.ExecProcess(exec.Command(d.program, "attach", r.session.Name), func(err error) tea.Msg {
		if err != nil {
			return outcome("Back from " + r.name() + ": " + err.Error())
		}
		return outcome("Back from " + r.name() + ".")
	})
}

func (d *dashboard) openLog(r row) tea.Cmd {
	d.pager = &pager{title: "Log of " + r.name(), follows: r, lines: d.readLog(r, pagerLogLines), atEnd: true}
	return nil
}

func (d *dashboard) followLog() {
	if p := d.pager; p != nil && p.atEnd && p.follows.live() {
		p.setLines(d.readLog(p.follows, pagerLogLines))
	}
}

func (d *dashboard) openDiff(r row) tea.Cmd {
	d.status = "Reading the diff..."
	return func() tea.Msg { return d.readDiff(r) }
}

func (d *dashboard) readDiff(r row, flags ...string) tea.Msg {
	var diff session.Diff
	out, err := d.output(append([]string{"diff", "--json", r.session.Name}, flags...)...)
	if err == nil {
		err = json.Unmarshal(out, &diff)
	}
	if err != nil || diff.Patch == "" {
		return report(err, r.name()+" has changed nothing.")
	}
	if diff.Truncated {
		diff.Patch += "\n(cut here; sylph-sbx diff prints it all)"
	}
	return page("Diff of "+r.name(), diff.Patch, nil)
}

// output runs a command of sylph-sbx. Its last message stands for its failure.
func (d *dashboard) output(args ...string) ([]byte, error) {
	out, err := exec.Command(d.program, args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		for line := range strings.Lines(string(failed.Stderr)) {
			if message, ours := strings.CutPrefix(line, "sylph-sbx: "); ours && !strings.HasPrefix(message, "hint: ") {
				err = errors.New(message)
			}
		}
	}
	return out, err
}
