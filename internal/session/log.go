package session

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sylph-sbx/internal/store"
)

const (
	logLimit   = 32 << 20 // for each of a log's two halves
	maxLogLine = 16 << 20 // a longer line is split
	maxPartial = 64 << 10 // of an unfinished line, in memory
	logTime    = "2006-01-02T15:04:05.000Z"
)

// Source says who wrote a line of a session's log.
type Source string

// The sources of log lines.
const (
	FromStdout     Source = "stdout" // the agent's
	FromStderr     Source = "stderr"
	FromSetup      Source = "setup"
	FromVerify     Source = "verify"
	FromHook       Source = "hook"
	FromNotifier   Source = "notify"
	FromSupervisor Source = "sylph-sbx"
)

// LogLine is one line of a session's log.
type LogLine struct {
	Time   time.Time `json:"time"`
	Source Source    `json:"source"`
	Text   string    `json:"text"`
}

// String is the line as people read it, marked unless it is the agent's.
func (l LogLine) String() string {
	if l.Source == FromStdout || l.Source == FromStderr {
		return l.Text
	}
	return string(l.Source) + ": " + l.Text
}

func logLines(dir store.SessionDir) store.Lines {
	return store.Lines{Path: dir.File("log"), Limit: logLimit}
}

// parseLogLine reads "TIME SOURCE TEXT". It fails for a line torn early.
func parseLogLine(line []byte) (LogLine, bool) {
	stamp, rest, _ := bytes.Cut(line, []byte(" "))
	source, content, found := bytes.Cut(rest, []byte(" "))
	at, err := time.Parse(logTime, string(stamp))
	return LogLine{at, Source(source), string(content)}, found && err == nil
}

// logWriter stamps each line of one source. The stamp is the supervisor's, so a
// job cannot pass its words off as another's.
type logWriter struct {
	log    store.Lines
	source Source
	check  func(error) // gets the result of each write

	mu sync.Mutex
	// A line whose end has not come yet: its start on disk, the rest in memory.
	// The supervisor is outside the memory cap, so output must not make it grow.
	spill   *os.File
	spilled int64
	partial []byte
}

// LogWriter adds lines to a session's log. It gives check the result of each write.
func (m Manager) LogWriter(name string, source Source, check func(error)) io.WriteCloser {
	return &logWriter{log: logLines(m.Dirs.Session(name)), source: source, check: check}
}

// Write never fails: the job must not see a broken pipe before it is stopped.
func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := bytes.LastIndexByte(p, '\n')
	if last >= 0 {
		w.flush(p[:last])
	} else if w.spilled >= maxLogLine {
		w.flush(nil)
	}
	if w.partial = append(w.partial, p[last+1:]...); len(w.partial) > maxPartial {
		w.check(w.spillPartial())
	}
	return len(p), nil
}

// Close writes a last line that has no newline.
func (w *logWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.spill != nil || len(w.partial) > 0 {
		w.flush(nil)
	}
	return nil
}

func (w *logWriter) spillPartial() (err error) {
	part := w.partial
	w.partial = w.partial[:0]
	if w.spill == nil {
		if w.spill, err = os.CreateTemp(filepath.Dir(w.log.Path), "line"); err != nil {
			return err
		}
		_ = os.Remove(w.spill.Name()) // else it goes with the session's folder
	}
	n, err := w.spill.Write(part)
	w.spilled += int64(n)
	return err
}

// flush ends the unfinished line with more, which may hold further lines.
func (w *logWriter) flush(more []byte) {
	newline, stamp := []byte("\n"), []byte(now().Format(logTime)+" "+string(w.source)+" ")
	more = bytes.ReplaceAll(more, newline, slices.Concat(newline, stamp))
	if w.spill == nil {
		w.check(w.log.Append(slices.Concat(stamp, w.partial, more, newline)))
	} else {
		w.check(w.log.AppendFrom(io.MultiReader(bytes.NewReader(stamp),
			io.NewSectionReader(w.spill, 0, w.spilled), bytes.NewReader(slices.Concat(w.partial, more, newline)))))
		w.spill.Close()
	}
	w.spill, w.spilled, w.partial = nil, 0, nil
}
