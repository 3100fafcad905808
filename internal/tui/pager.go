package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"sylph-sbx/internal/text"
)

const pagerLogLines = 2000

// pager is a page of text that fills the screen.
type pager struct {
	title   string
	lines   []string
	follows row  // the session whose log this is
	atEnd   bool // stay there as lines come

	wrapped []string // lines as they fit width
	width   int
	top     int
}

func (p *pager) setLines(lines []string) {
	if !slices.Equal(lines, p.lines) {
		p.lines, p.width = lines, 0
	}
}

func (p *pager) scroll(by, height int) {
	last := max(0, len(p.wrapped)-height)
	p.top = max(0, min(p.top+by, last))
	p.atEnd = p.top == last
}

func (d *dashboard) pageHeight() int { return d.height - 2 }

// view returns a heading and at most height lines.
func (p *pager) view(width, height int) []string {
	if p.width != width {
		p.wrapped, p.width = wrap(p.lines, width), width
	}
	if p.atEnd {
		p.top = len(p.wrapped)
	}
	p.scroll(0, height)
	shown := p.wrapped[p.top:min(p.top+height, len(p.wrapped))]
	position := fmt.Sprintf("%d-%d of %d", min(p.top+1, len(p.wrapped)), p.top+len(shown), len(p.wrapped))
	return append([]string{rule(p.title, position, width)}, shown...)
}

// wrap makes untrusted lines safe to show, and breaks them to fit.
func wrap(lines []string, width int) []string {
	var wrapped []string
	for _, line := range lines {
		line = strings.ReplaceAll(text.Plain(line), "\t", "    ")
		if len(line) > width {
			// Wrap leaves a long run of spaces whole, and what follows it would be off the screen.
			line = ansi.Hardwrap(ansi.Wrap(line, width, ""), width, true)
		}
		wrapped = append(wrapped, strings.Split(line, "\n")...)
	}
	return wrapped
}
