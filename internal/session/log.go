package session

import (
	"bytes"
	"sync"
	"time"

	"sylph-sbx/internal/store"
)

const (
	logLimit   = 32 << 20 // for each of a log's two halves
	maxLogLine = 16 << 20 // a longer line is split
	logTime    = "2006-01-02T15:04:05.000Z"
)

// Source says who wrote a line of a session's log.
type Source string

// The sources of log lines.
const (
	FromStdout     Source = "stdout" // the agent's
	FromStderr     Source = "stderr"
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
	failed func(error)

	mu      sync.Mutex
	partial []byte
}

// Write never fails: the job must not see a broken pipe before it is stopped.
func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	whole := bytes.LastIndexByte(p, '\n') + 1
	if whole == 0 && len(w.partial) >= maxLogLine {
		w.flush()
	}
	if whole > 0 {
		w.partial = append(w.partial, p[:whole]...)
		w.flush()
	}
	w.partial = append(w.partial, p[whole:]...)
	return len(p), nil
}

// Close writes a last line that has no newline.
func (w *logWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush()
	return nil
}

func (w *logWriter) flush() {
	if len(w.partial) == 0 {
		return
	}
	stamp := now().Format(logTime) + " " + string(w.source) + " "
	var stamped []byte
	for line := range bytes.Lines(w.partial) {
		stamped = append(append(append(stamped, stamp...), bytes.TrimSuffix(line, []byte("\n"))...), '\n')
	}
	w.partial = nil
	if err := w.log.Append(stamped); err != nil {
		w.failed(err)
	}
}
