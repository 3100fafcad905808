package session

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// Output is an agent's final message. It may hold escape sequences.
type Output struct {
	Name      string `json:"name"`
	Message   string `json:"message"`
	Truncated bool   `json:"truncated,omitempty"` // it lacks its start
}

func outputFile(dir store.SessionDir) string { return dir.File("output.json") }

// SaveOutput replaces a session's final message.
func (m Manager) SaveOutput(output Output) error {
	return store.WriteRecord(outputFile(m.Dirs.Session(output.Name)), output)
}

// Output returns the message with which the agent's latest turn ended.
func (m Manager) Output(name string) (Output, error) {
	if _, err := m.Get(name); err != nil {
		return Output{}, err
	}
	output, err := store.ReadRecord[Output](outputFile(m.Dirs.Session(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return Output{Name: name}, nil
	}
	return output, err
}

// LogQuery picks from a session's log.
type LogQuery struct {
	Since  time.Time // only lines from then on
	Lines  int       // only the last so many; 0 for all
	Raw    bool      // only what the agent printed, untouched
	Follow bool      // go on until the session has ended
}

// Logs returns the last lines of a session's log as plain text; all for 0.
func (m Manager) Logs(name string, lines int) ([]LogLine, error) {
	all := []LogLine{}
	err := m.ReadLog(context.Background(), name, LogQuery{Lines: lines}, func(line LogLine) error {
		all = append(all, line)
		return nil
	})
	return all, err
}

// ReadLog calls each with the lines that query picks, oldest first. A line of
// the supervisor stands for any that rotation has taken. If that happened while
// it read, ReadLog goes on to the end and then fails.
func (m Manager) ReadLog(ctx context.Context, name string, query LogQuery, each func(LogLine) error) error {
	info, err := m.Get(name)
	if err != nil {
		return err
	}
	reader := logReader{since: query.Since.Truncate(time.Millisecond), show: readable(info.Agent), each: each, active: time.Now()}
	if query.Raw {
		reader.show = raw
	}
	log := logLines(m.Dirs.Session(name))
	files := holdFiles(log)
	defer files.close()
	if query.Lines > 0 {
		err = reader.passLast(log, files, query.Lines)
	} else {
		err = reader.passLostStart(log)
	}
	for err == nil {
		// Asked before reading, so that the last lines are not missed.
		more := query.Follow && m.attended(name)
		if err = reader.drain(files); err != nil || !more {
			break
		}
		err = patience.Sleep(ctx, pollPause(reader.active))
	}
	if err == nil && reader.overtaken {
		err = text.Hint(fmt.Errorf("lines of %s were dropped: its log grew faster than it was read", name),
			"have the session write its output to a file")
	}
	return err
}

func raw(line LogLine) []LogLine {
	if line.Source == FromStdout || line.Source == FromStderr {
		return []LogLine{line}
	}
	return nil
}

// readable turns a stored line into none, one or several of plain text.
func readable(agentName string) func(LogLine) []LogLine {
	var shown strings.Builder
	var events io.Writer
	// Only a built-in agent is found without its config, and only those print events.
	if known, err := agent.Find(agentName, new(config.Settings)); err == nil {
		events = known.NewReadable(&shown)
	}
	return func(line LogLine) (lines []LogLine) {
		if line.Source != FromStdout || events == nil {
			line.Text = text.Plain(line.Text)
			return []LogLine{line}
		}
		shown.Reset()
		_, _ = io.WriteString(events, line.Text+"\n") // a Builder takes everything
		for part := range strings.Lines(shown.String()) {
			lines = append(lines, LogLine{line.Time, line.Source, strings.TrimSuffix(part, "\n")})
		}
		return lines
	}
}

// logReader reads forward through a log that may be growing and rotating.
type logReader struct {
	since time.Time
	show  func(LogLine) []LogLine
	each  func(LogLine) error

	partial   []byte
	active    time.Time // when it last found a line
	overtaken bool
}

func (r *logReader) shown(stored []byte) []LogLine {
	if line, ok := parseLogLine(stored); ok && !line.Time.Before(r.since) {
		return r.show(line)
	}
	return nil
}

func (r *logReader) passGap(at time.Time) error {
	return r.each(LogLine{at, FromSupervisor, "earlier lines were dropped here, since a log keeps only its last " + text.Bytes(logLimit)})
}

// passLostStart tells if lines that were asked for are gone. A whole log starts with the spawn.
func (r *logReader) passLostStart(log store.Lines) error {
	if older, err := os.Stat(log.Older()); err != nil || older.Size() < log.Limit {
		return nil
	}
	start, _ := untrusted.Head(os.OpenFile, log.Older(), 100) // the reading to come meets any error
	first, ok := parseLogLine(start)
	if !ok || first.Time.Before(r.since) || first.Source == FromSupervisor && strings.HasPrefix(first.Text, "spawned") {
		return nil
	}
	r.overtaken = !r.since.IsZero()
	return r.passGap(first.Time)
}

// passLast passes on the last count lines, and leaves files after them.
func (r *logReader) passLast(log store.Lines, files *heldFiles, count int) error {
	end, err := files.skipAll()
	if err != nil {
		return err
	}
	var last []LogLine
	for stored, err := range log.Backward(store.Search{Before: max(end, 1)}) {
		if err != nil {
			return err
		}
		lines := r.shown(stored)
		slices.Reverse(lines)
		if last = append(last, lines...); len(last) >= count {
			break
		}
	}
	if len(last) < count {
		err = r.passLostStart(log)
	}
	last = last[:min(count, len(last))]
	slices.Reverse(last)
	return errors.Join(err, r.pass(last))
}

// drain passes on all that has been written so far.
func (r *logReader) drain(files *heldFiles) error {
	for {
		// Asked before reading: nothing is added to a file once it is rotated.
		file, rotated, err := files.oldest()
		if file == nil || err != nil {
			return err
		}
		if file.afterGap {
			file.afterGap, r.overtaken = false, true
			err = r.passGap(now())
		}
		if err = errors.Join(err, r.readToEnd(file)); err != nil || !rotated {
			return err
		}
		r.partial = nil
		files.drop()
	}
}

func (r *logReader) readToEnd(file io.Reader) error {
	buffered := bufio.NewReader(file)
	for {
		stored, err := buffered.ReadBytes('\n')
		r.partial = append(r.partial, stored...)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			r.active = time.Now()
			err = r.pass(r.shown(r.partial[:len(r.partial)-1]))
		}
		if r.partial = nil; err != nil {
			return err
		}
	}
}

func (r *logReader) pass(lines []LogLine) error {
	for _, line := range lines {
		if err := r.each(line); err != nil {
			return err
		}
	}
	return nil
}
