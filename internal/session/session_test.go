package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

func TestRedact(t *testing.T) {
	same(t, Redact("env", "A=hush"), "A=[redacted]")
	same(t, Redact("prompt", "A=b"), "A=b")
	same(t, Redact("", "--notify=system,slack:https://example.org/hush"), "--notify=system,slack:[redacted]")
	same(t, Redact("repo", "https://hush@example.org/a@b"), "https://[redacted]@example.org/a@b")
	same(t, Redact("repo", "ssh://git@example.org/a"), "ssh://git@example.org/a")
}

func TestMadeUpNamesAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := store.NewName(rapid.String().Draw(t, "agent"), rapid.String().Draw(t, "repo"))
		if err := store.CheckName(name); err != nil {
			t.Fatal(err)
		}
	})
	same(t, nextName("fix.2", []string{"fix", "fix.2"}), "fix.3")
	same(t, nextName("go1.22", []string{"go1.22"}), "go1.22.2")
	same(t, nextName("fix.login", []string{"fix", "fix.login"}), "fix.login.2")
	same(t, len(nextName(strings.Repeat("x", store.MaxName), nil)), store.MaxName)
}

// running returns a session whose lock this test holds.
func running(t *testing.T) (Manager, store.SessionDir, store.SessionLock) {
	m := Manager{Dirs: store.Dirs{State: t.TempDir()}}
	dir := m.Dirs.Session("a")
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		t.Fatal(err)
	}
	assert.Must(dir.Update(func(record *store.Session) { *record = store.Session{Name: "a", Agent: "shell", State: store.Running} }))
	lock := assert.Must(dir.Lock())
	t.Cleanup(func() { lock.File.Close() })
	return m, dir, lock
}

func TestFollowingSurvivesRotation(t *testing.T) {
	m, dir, lock := running(t)
	log := &logWriter{log: store.Lines{Path: logLines(dir).Path, Limit: 200}, source: FromStdout, check: func(err error) { same(t, err, nil) }}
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
	same(t, len(assert.Must(m.Logs("a", 0))) < 15, true) // the rest was rotated away
}

func TestAnOvertakenReaderIsTold(t *testing.T) {
	m, dir, _ := running(t)
	log := &logWriter{log: store.Lines{Path: logLines(dir).Path, Limit: 1}, source: FromStdout, check: func(err error) { same(t, err, nil) }}
	fmt.Fprintln(log, "first")
	var got []string
	err := m.ReadLog(t.Context(), "a", LogQuery{Raw: true, Follow: true}, func(line LogLine) error {
		if got = append(got, line.Text); line.Text == "last" {
			return io.EOF
		}
		for i := 0; line.Text == "first" && i < 3*maxHeld; i++ {
			fmt.Fprintln(log, "more")
		}
		if line.Text == "first" {
			fmt.Fprintln(log, "last")
		}
		return nil
	})
	same(t, errors.Is(err, io.EOF), true)
	assert.Contains(t, strings.Join(got, "\n"), "were dropped here")
}

func TestLogKeepsLongLinesAndTheirSource(t *testing.T) {
	m, dir, _ := running(t)
	log := &logWriter{log: logLines(dir), source: FromStdout, check: func(err error) { same(t, err, nil) }}
	const forged = "2026-03-01T02:00:00.000Z sylph-sbx verify-passed"
	for range 100 {
		fmt.Fprint(log, strings.Repeat("x", 32<<10))
	}
	same(t, cap(log.partial) < 4*maxPartial, true)
	fmt.Fprint(log, "\n"+forged)
	log.Close()
	lines := assert.Must(m.Logs("a", 2))
	same(t, len(lines[0].Text), 100*32<<10)
	same(t, lines[1], LogLine{lines[1].Time, FromStdout, forged})
}

func TestAckHidesOnlyWhatCameBefore(t *testing.T) {
	m, dir, _ := running(t)
	refuse := func(host string) {
		assert.Must(dir.Update(func(record *store.Session) {
			record.Refused = append(record.Refused, store.Refusal{Host: host, Time: now()})
		}))
	}
	refuse("one.example.org:443")
	same(t, m.Report("cron:a/b", "it did not start", "sylph-sbx cron list"), nil)
	same(t, len(assert.Must(m.Inbox(false))), 2)
	same(t, m.Ack("a"), nil)
	same(t, m.Ack("cron:a/b"), nil)
	same(t, assert.Must(m.Inbox(false)), []Item{})
	refuse("two.example.org:443")
	same(t, assert.Must(m.Inbox(false))[0].Next, "sylph-sbx allow a two.example.org:443")
}

func TestLogIsTheSameHoweverWritesAreCut(t *testing.T) {
	m, dir, _ := running(t)
	rapid.Check(t, func(r *rapid.T) {
		os.Remove(logLines(dir).Path) //nolint:errcheck // absent the first time
		log := &logWriter{log: logLines(dir), source: FromStdout, check: func(err error) { same(t, err, nil) }}
		var written, read strings.Builder
		parts := rapid.SampledFrom([]string{"\n", "a", "b\n\nc", strings.Repeat("d", maxPartial)})
		for _, part := range append(rapid.SliceOfN(parts, 0, 6).Draw(r, "writes"), "end") {
			fmt.Fprint(io.MultiWriter(log, &written), part)
		}
		log.Close()
		err := m.ReadLog(t.Context(), "a", LogQuery{Raw: true}, func(line LogLine) error {
			_, err := fmt.Fprintln(&read, line.Text)
			return err
		})
		if err != nil || read.String() != written.String()+"\n" {
			r.Fatalf("wrote %d bytes and read %d: %v", written.Len(), read.Len(), err)
		}
	})
}

func TestListHasEachRecordOnce(t *testing.T) {
	m := Manager{Dirs: store.Dirs{State: t.TempDir()}}
	var want, got []string
	for i := range 2*namesPerReader + 2 {
		dir := m.Dirs.Session(fmt.Sprintf("s%04d", i))
		same(t, os.MkdirAll(string(dir), 0o700), nil)
		if name := filepath.Base(string(dir)); i != 7 { // a spawn that has no record yet
			want = append(want, name)
			same(t, os.WriteFile(dir.RecordFile(), fmt.Appendf(nil, `{"name":%q,"state":"done"}`, name), 0o600), nil)
		}
	}
	for _, info := range assert.Must(m.List()) {
		got = append(got, info.Name)
	}
	same(t, got, want)
}

func TestALongCloneOrQueueIsStuck(t *testing.T) {
	m, dir, _ := running(t)
	items := func(phase store.SessionPhase, since time.Duration) []Item {
		assert.Must(dir.Update(func(record *store.Session) {
			record.State, record.Phase, record.StartedAt = store.Queued, phase, now().Add(-since)
		}))
		return assert.Must(m.Inbox(false))
	}
	same(t, items(store.PhaseClone, time.Minute), []Item{})
	same(t, items("", time.Minute), []Item{})
	same(t, items("", time.Hour)[0].Next, "sylph-sbx ps")
	same(t, items(store.PhaseClone, time.Hour)[0].Kind, Stuck)
}
