package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func linesOf(t rapid.TB, l Lines) (lines []string) {
	for line, err := range l.Backward(Search{}) {
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, string(line))
	}
	slices.Reverse(lines)
	return lines
}

func TestLinesKeepTheNewestWithinTheirLimit(t *testing.T) {
	dir, round := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		const longest = 150_000 // over two blocks of the reader
		round++
		l := Lines{filepath.Join(dir, fmt.Sprint(round)), rapid.Int64Range(1, 2*longest).Draw(t, "limit")}
		var written []string
		for i, length := range rapid.SliceOfN(rapid.IntRange(0, longest), 1, 12).Draw(t, "lengths") {
			written = append(written, fmt.Sprint(i, strings.Repeat("x", length)))
			if err := l.Append([]byte(written[i] + "\n")); err != nil {
				t.Fatal(err)
			}
		}
		kept := linesOf(t, l)
		size := int64(len(strings.Join(kept, "\n")) + 1)
		if !slices.Equal(kept, written[len(written)-len(kept):]) || len(kept) < len(written) && size < l.Limit {
			t.Fatalf("%d of %d lines in %d bytes are not the newest", len(kept), len(written), size)
		}
		if size > 2*(l.Limit+longest+3) {
			t.Fatalf("%d bytes are kept", size)
		}
	})
}

func TestWritersShareAJournalAndARecord(t *testing.T) {
	const writers, each = 8, 10
	dirs := Dirs{State: t.TempDir()}
	dir := dirs.Session("a")
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for range each {
				_, err := dir.Update(func(record *Session) { record.Name = "a"; record.Requests++ })
				// A detail that quotes another session's name must not be found under it.
				event := Event{Session: fmt.Sprint(writer), Detail: `"session":"0"`}
				if err := errors.Join(err, dirs.Events().Append(event)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	if record, err := dir.Read(); err != nil || record.Requests != writers*each {
		t.Errorf("%d updates are in the record: %v", record.Requests, err)
	}
	for name, want := range map[string]int{"": writers * each, "0": each} {
		found := 0
		for range dirs.Events().Backward(name) {
			found++
		}
		if found != want {
			t.Errorf("%d events of %q, want %d", found, name, want)
		}
	}
}

func TestSessionLockIsGivenUpInTwoSteps(t *testing.T) {
	dir := SessionDir(t.TempDir())
	expect := func(owned, attended bool) {
		t.Helper()
		if dir.Owned() != owned || dir.Attended() != attended {
			t.Fatalf("owned %v and attended %v, want %v and %v", dir.Owned(), dir.Attended(), owned, attended)
		}
	}
	expect(false, false)
	first, err := dir.Lock()
	expect(err == nil, true)
	if _, err := dir.Lock(); !errors.Is(err, ErrSessionBusy) {
		t.Fatalf("a second lock: %v", err)
	}
	expect(first.Disown() != nil, true)
	second, err := dir.Lock()
	expect(err == nil, true)
	second.File.Close()
	expect(false, true)
	first.File.Close()
	expect(false, false)
}
