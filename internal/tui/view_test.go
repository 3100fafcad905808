package tui

import (
	"flag"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

func TestEveryScreenFitsAndIsPlain(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	words := rapid.Custom(func(t *rapid.T) string {
		pieces := []string{"word", "a-b", " ", strings.Repeat(" ", 90), strings.Repeat("x", 90), "日本語", "\n", "\t", "\r", "\x1b[2J", "\x1b]0;t\a"}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 9).Draw(t, "pieces"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		text := words.Draw(t, "text")
		d := &dashboard{width: rapid.IntRange(minWidth, 130).Draw(t, "width"), height: rapid.IntRange(minHeight, 40).Draw(t, "height")}
		info := &session.Info{Session: store.Session{Name: text, State: store.Failed, Cause: text, Detail: text}}
		var s snapshot
		for range rapid.IntRange(0, 20).Draw(t, "jobs") {
			s.jobs = append(s.jobs, row{session: info}, row{job: &admit.Job{Command: text, WaitingFor: text}})
		}
		for range rapid.IntRange(0, 20).Draw(t, "items") {
			s.inbox = append(s.inbox, row{item: &session.Item{Name: text, Kind: session.Failed, Detail: text, Next: text}})
		}
		d.show(s)
		d.log = []string{text, text}
		if rapid.Bool().Draw(t, "pager") {
			d.pager = &pager{title: text, lines: d.log}
		}
		for _, key := range rapid.SliceOf(rapid.SampledFrom([]string{"j", "k", "G", "g", "tab", "space", "?", "s"})).Draw(t, "keys") {
			d.press(key)
		}
		screen := d.screen()
		if len(screen) != d.height {
			t.Fatalf("%d lines", len(screen))
		}
		for _, line := range screen {
			line = strings.NewReplacer("\x1b[1m", "", "\x1b[7m", "", "\x1b[m", "").Replace(line)
			if ansi.StringWidth(line) > d.width || strings.ContainsAny(line, "\x1b\a\r\n\t") {
				t.Fatalf("%q", line)
			}
		}
	})
}

func TestDetailsShowTheEndOfAHugeLine(t *testing.T) {
	d := &dashboard{width: 80, height: 24, log: []string{"first", strings.Repeat("語", 2<<20) + "end"}}
	d.show(snapshot{jobs: []row{{session: &session.Info{}}}})
	screen := d.screen()
	if shown := strings.Join(screen, ""); !strings.Contains(shown, "語end") || strings.Contains(shown, "first") || screen[22] == "" {
		t.Fatalf("%q", screen)
	}
}
