package session

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sylph-sbx/internal/store"
)

func TestBackoffDoublesUpToAnHour(t *testing.T) {
	var pauses []time.Duration
	for _, failures := range []int{0, 1, 2, 3, 1000} {
		pauses = append(pauses, backoff(10*time.Minute, failures))
	}
	same(t, pauses, []time.Duration{10 * time.Minute, 20 * time.Minute, 40 * time.Minute, time.Hour, time.Hour})
	same(t, backoff(6*time.Hour, 3), 6*time.Hour)
}

func TestMadeUpNamesAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := newName(rapid.String().Draw(t, "agent"), rapid.String().Draw(t, "repo"))
		if err := store.CheckName(name); err != nil {
			t.Fatal(err)
		}
	})
	same(t, nextName("fix.2", []string{"fix", "fix.2"}), "fix.3")
	same(t, nextName("go1.22", []string{"go1.22"}), "go1.22.2")
	same(t, nextName("fix.login", []string{"fix", "fix.login"}), "fix.login.2")
	same(t, len(nextName(strings.Repeat("x", maxName), nil)), maxName)
}

func TestAllowedEntryClearsOnlyItsRefusals(t *testing.T) {
	for entry, want := range map[string]bool{
		"api.example.org": true, "API.example.org:443": true, "*.example.org": true,
		"example.org": false, "api.example.org:22": false, "*.example.net": false,
	} {
		same(t, fmt.Sprint(entry, covers(entry, "api.example.org:443")), fmt.Sprint(entry, want))
	}
}

// running returns a session whose lock this test holds.
func running(t *testing.T) (Manager, store.SessionDir, store.SessionLock) {
	m := Manager{store.Dirs{State: t.TempDir()}}
	dir := m.Dirs.Session("a")
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		t.Fatal(err)
	}
	must(dir.Update(func(record *store.Session) { *record = store.Session{Name: "a", Agent: "shell", State: store.Running} }))
	lock := must(dir.Lock())
	t.Cleanup(func() { lock.File.Close() })
	return m, dir, lock
}

func TestFollowingSurvivesRotation(t *testing.T) {
	m, dir, lock := running(t)
	log := &logWriter{log: store.Lines{Path: logLines(dir).Path, Limit: 200}, source: FromStdout, failed: func(err error) { t.Error(err) }}
	var got, want []string
	write := func() {
		want = append(want, fmt.Sprint("line ", len(want)))
		fmt.Fprintln(log, want[len(want)-1])
	}
	write()
	err := m.ReadLog(context.Background(), "a", LogQuery{Follow: true, Lines: 5}, func(line LogLine) error {
		if got = append(got, line.Text); len(want) < 30 {
			write()
		} else {
			lock.File.Close()
		}
		return nil
	})
	same(t, err, nil)
	same(t, got, want)
	same(t, len(must(m.Logs("a", 0))) < 15, true) // the rest was rotated away
}

func TestLogKeepsLongLinesAndTheirSource(t *testing.T) {
	m, dir, _ := running(t)
	log := &logWriter{log: logLines(dir), source: FromStdout, failed: func(err error) { t.Error(err) }}
	const forged = "2026-03-01T02:00:00.000Z sylph-sbx verify-passed"
	for range 100 {
		fmt.Fprint(log, strings.Repeat("x", 32<<10))
	}
	fmt.Fprint(log, "\n"+forged)
	log.Close()
	lines := must(m.Logs("a", 2))
	same(t, len(lines[0].Text), 100*32<<10)
	same(t, lines[1], LogLine{lines[1].Time, FromStdout, forged})
}

func TestAckHidesOnlyWhatCameBefore(t *testing.T) {
	m, dir, _ := running(t)
	refuse := func(host string) {
		must(dir.Update(func(record *store.Session) {
			record.Refused = append(record.Refused, store.Refusal{Host: host, Time: now()})
		}))
	}
	refuse("one.example.org:443")
	same(t, m.Report("cron:a/b", "it did not start", "sylph-sbx cron list"), nil)
	same(t, len(must(m.Inbox(false))), 2)
	same(t, m.Ack("a"), nil)
	same(t, m.Ack("cron:a/b"), nil)
	same(t, must(m.Inbox(false)), []Item{})
	refuse("two.example.org:443")
	same(t, must(m.Inbox(false))[0].Next, "sylph-sbx allow a two.example.org:443")
}
