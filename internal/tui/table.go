package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	gap              = "  "
	askedWidth       = 70
	minName, maxName = 12, 48
)

// jobTable returns a heading and a line for each row. The name gets the room
// that is left, and a narrow screen loses columns from the right.
func jobTable(rows []row, width int) []string {
	cells := [][]string{{"NAME", "STATE", "MEMORY", "CPUS", "COST", "TIME"}}
	for _, r := range rows {
		cells = append(cells, []string{r.name(), r.state(), r.memory(), r.cpus(), r.cost(), r.time()})
	}
	// These hold the usual values, so that columns do not shift each second.
	widths, rest := []int{0, 7, 9, 5, 5, 6}, 0
	for column := 1; column < len(widths); column++ {
		for _, line := range cells {
			widths[column] = max(widths[column], ansi.StringWidth(line[column]))
		}
		rest += len(gap) + widths[column]
	}
	for ; width-rest < minName; widths = widths[:len(widths)-1] {
		rest -= len(gap) + widths[len(widths)-1]
	}
	widths[0] = min(max(width-rest, minName), maxName)
	return layOut(cells, widths, width)
}

func inboxTable(rows []row, width int) []string {
	var cells [][]string
	widths := []int{0, 0, width}
	for _, r := range rows {
		cells = append(cells, []string{r.name(), string(r.item.Kind), r.item.Detail})
		widths[0], widths[1] = max(widths[0], min(ansi.StringWidth(r.name()), width/4)), max(widths[1], len(r.item.Kind))
	}
	return layOut(cells, widths, width)
}

func layOut(cells [][]string, widths []int, width int) []string {
	lines := make([]string, len(cells))
	for i, line := range cells {
		for column := range widths {
			lines[i] += fit(line[column], widths[column]) + gap
		}
		lines[i] = text.Line(strings.TrimRight(lines[i], " "), width)
	}
	return lines
}

func (r row) queued() bool {
	return r.session != nil && r.session.State == store.Queued || r.job != nil && r.job.State == admit.Queued
}

func (r row) state() string {
	if r.session != nil {
		return r.session.Outcome()
	}
	return r.job.State
}

// against puts a running job's use beside its cap.
func (r row) against(used, limit string) string {
	switch {
	case r.queued():
		return "-/" + limit
	case r.job.EnforcedBy == string(config.EnforceOff):
		return "no cap"
	}
	return used + "/" + limit
}

func (r row) memory() string {
	if r.job == nil {
		return "-"
	}
	return r.against(size(r.job.Memory), size(r.job.MemoryCap))
}

func (r row) cpus() string {
	if r.job == nil {
		return "-"
	}
	return r.against(fmt.Sprintf("%.1f", r.job.CPUs), fmt.Sprintf("%g", r.job.CPUsCap))
}

func (r row) cost() string {
	s := r.session
	if s == nil || s.Requests == 0 && s.MaxCostUSD == 0 {
		return "-"
	}
	cost := session.USD(s.CostUSD)
	if s.CostEstimated || s.CostEquivalent {
		cost = "~" + cost
	}
	if s.MaxCostUSD > 0 {
		cost += fmt.Sprintf("/%g", s.MaxCostUSD)
	}
	return cost
}

// time is how long the row has run, or ran.
func (r row) time() string {
	var took time.Duration
	switch {
	case r.session == nil:
		took = time.Since(r.job.Since)
	case r.live():
		took = time.Since(r.session.StartedAt)
	case r.session.EndedAt.IsZero():
		return "-"
	default:
		took = r.session.EndedAt.Sub(r.session.StartedAt)
	}
	return text.Duration(max(took.Round(time.Second), time.Second))
}

// size is short, as --memory takes it: 1.5G.
func size(bytes int64) string {
	return strings.NewReplacer(" ", "", "iB", "").Replace(text.Bytes(bytes))
}

// facts says what the tables have no room for.
func facts(r row) []string {
	switch {
	case r.item != nil:
		return []string{r.item.Detail, "Next: " + r.item.Next}
	case r.session == nil:
		lines := []string{fmt.Sprintf("A command in %s, pid %d, with %d of %d tasks.", text.Path(r.job.Project), r.job.PID, r.job.Tasks, r.job.TasksCap)}
		if r.job.WaitingFor != "" {
			lines = append(lines, "It waits for "+r.job.WaitingFor+".")
		}
		return lines
	}
	parts := []string{r.session.Agent}
	for _, clone := range r.session.Clones {
		parts = append(parts, text.Path(clone.Source))
	}
	if r.session.Requests > 0 {
		parts = append(parts, session.CostText(r.session.Cost))
	}
	if r.session.BriefChanged {
		parts = append(parts, "its brief has changed")
	}
	if len(r.session.Tampered) > 0 {
		parts = append(parts, "it changed protected paths")
	}
	if r.session.Detail != "" {
		parts = append(parts, r.session.Detail)
	}
	if r.session.Asked == "" || agent.IsScript(r.session.Agent) {
		return []string{strings.Join(parts, " · ")}
	}
	return []string{strings.Join(parts, " · "), "Asked: " + text.Line(r.session.Asked, askedWidth)}
}
