package tui

import (
	"fmt"
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// binding is a row of the table that both handles keys and is the help.
type binding struct {
	keys []string
	help string
	run  func(*dashboard, row) tea.Cmd
}

func bindings() []binding {
	return []binding{
		{[]string{"tab"}, "switch between the jobs and the inbox", (*dashboard).switchList},
		{[]string{"enter", "l"}, "read the log; at its end it follows", onSession((*dashboard).openLog)},
		{[]string{"d"}, "read the diff", onSession((*dashboard).openDiff)},
		{[]string{"t"}, "list the session's steps", onSession((*dashboard).steps)},
		{[]string{"D"}, "read the diff as of a step", onSession((*dashboard).diffOfStep)},
		{[]string{"R"}, "resume it, from where it is or from a step", onSession((*dashboard).resume)},
		{[]string{"A"}, "apply its work, if it has --here", onSession(deliver("apply", "Apply the work of"))},
		{[]string{"H"}, "hand it off into this checkout", onSession(deliver("handoff", "Hand off"))},
		{[]string{"P"}, "push it and open a pull request", onSession(deliver("pr", "Open a pull request for"))},
		{[]string{"a"}, "attach; Ctrl-b d, or exit in a shell, comes back", onSession((*dashboard).attach)},
		{[]string{"v"}, "peek: its screen, or its last steps", onSession((*dashboard).peek)},
		{[]string{"m"}, "send the agent a message", onSession(steer(false))},
		{[]string{"M"}, "the same, and interrupt its step", onSession(steer(true))},
		{[]string{"!"}, "run a command beside the agent", onSession((*dashboard).runBeside)},
		{[]string{"c"}, "compare the sessions of its --count", onSession((*dashboard).compare)},
		{[]string{"p"}, "pause or unpause the session or command", (*dashboard).pause},
		{[]string{"z"}, "resize it: 4G, or --cpus 2 --tasks 500", (*dashboard).resize},
		{[]string{"s"}, "stop the session or command", (*dashboard).stop},
		{[]string{"r"}, "retry from the beginning, as a new session", onSession((*dashboard).retry)},
		{[]string{"x"}, "acknowledge: take it out of the inbox", (*dashboard).acknowledge},
		{[]string{"?"}, "show this help", (*dashboard).openHelp},
		{[]string{"q"}, "close a page, else quit; jobs go on", func(*dashboard, row) tea.Cmd { return tea.Quit }},
	}
}

// onSession is for keys that mean nothing for a plain command.
func onSession(run func(*dashboard, row) tea.Cmd) func(*dashboard, row) tea.Cmd {
	return func(d *dashboard, r row) tea.Cmd {
		if r.session == nil {
			d.status = "That key needs a session."
			return nil
		}
		return run(d, r)
	}
}

// distance is how many lines a key moves, in a list or on a page.
func distance(key string, page int) int {
	const all = math.MaxInt32
	return map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "b": -page, "pgdown": page, "space": page,
		"home": -all, "g": -all, "end": all, "G": all,
	}[key]
}

func (d *dashboard) press(key string) tea.Cmd {
	asked := d.question
	d.question, d.status = nil, ""
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case asked != nil:
		if key == "y" || key == "Y" {
			d.status = asked.meanwhile
			return asked.yes
		}
	case d.pager != nil && (key == "q" || key == "esc" || key == "?"):
		d.pager = nil
	case d.pager != nil:
		d.pager.scroll(distance(key, d.pageHeight()), d.pageHeight())
	default:
		d.move(distance(key, d.height/2))
		if at := slices.IndexFunc(bindings(), func(b binding) bool { return slices.Contains(b.keys, key) }); at >= 0 {
			return bindings()[at].run(d, d.selected())
		}
	}
	return nil
}

// move steps from the end of one list into the other.
func (d *dashboard) move(by int) {
	switch {
	case by == 1 && !d.onInbox && d.jobs.cursor == len(d.jobs.rows)-1 && len(d.inbox.rows) > 0:
		d.onInbox, d.inbox.cursor = true, 0
	case by == -1 && d.onInbox && d.inbox.cursor == 0 && len(d.jobs.rows) > 0:
		d.onInbox = false
	default:
		d.focused().move(by)
	}
}

func (d *dashboard) switchList(row) tea.Cmd {
	if len(d.inbox.rows) == 0 {
		d.status = "The inbox is empty."
	} else if len(d.jobs.rows) > 0 {
		d.onInbox = !d.onInbox
	}
	return nil
}

func (d *dashboard) openHelp(row) tea.Cmd {
	lines := []string{""}
	add := func(keys, help string) { lines = append(lines, fmt.Sprintf("  %-14s %s", keys, help)) }
	add("up down k j", "move or scroll by a line")
	add("b space", "by a page; also PgUp and PgDn")
	add("g G", "to the start or the end; also Home and End")
	for _, b := range bindings() {
		add(strings.Join(b.keys, " "), b.help)
	}
	d.pager = &pager{title: "Keys", lines: append(lines, "",
		"  MEMORY, CPUS and COST read use/cap. A cost with ~ is an estimate, or the",
		"  equivalent of what a subscription paid for.")}
	return nil
}
