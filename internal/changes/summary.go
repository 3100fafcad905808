package changes

import (
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

// namesInSummary is how many top-level names a summary gives.
const namesInSummary = 3

// Summary counts changes. A folder counts only where nothing in it does, and
// git's own files do not.
type Summary struct {
	Added   int      `json:"added"`
	Changed int      `json:"changed"`
	Deleted int      `json:"deleted"`
	Places  []string `json:"places"` // the top-level files and folders that have changes
}

// Summary counts the run's changes.
func (r *Run) Summary() Summary { return summarize(r.Entries) }

func summarize(entries []entry) Summary {
	var s Summary
	hasContent, places := map[name]bool{}, map[string]bool{}
	for _, e := range entries {
		hasContent[e.Path.parent()] = true
	}
	for _, e := range entries {
		if !e.isChange() {
			continue
		}
		top, _, _ := strings.Cut(string(e.Path), "/")
		if !places[top] {
			places[top], s.Places = true, append(s.Places, top)
		}
		switch {
		case e.Path.inGit() || hasContent[e.Path] && (e.Mode == 0 || e.Host.Mode == 0):
		case e.Mode == 0:
			s.Deleted++
		case e.Host.Mode == 0:
			s.Added++
		default:
			s.Changed++
		}
	}
	return s
}

// String gives "2 changed, 1 added (README, src)", or "" for no change.
func (s Summary) String() string {
	if len(s.Places) == 0 {
		return ""
	}
	counts := slices.DeleteFunc([]string{
		fmt.Sprint(s.Changed, " changed"), fmt.Sprint(s.Added, " added"), fmt.Sprint(s.Deleted, " deleted"),
	}, func(count string) bool { return count[0] == '0' })
	if len(counts) == 0 {
		counts = []string{"only git's files changed"}
	}
	return fmt.Sprintf("%s (%s)", strings.Join(counts, ", "), text.Some(s.Places, namesInSummary, text.Path, ", "))
}
