package session

import (
	"bufio"
	"context"
	"errors"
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
)

// Output is an agent's final message. It may hold escape sequences.
type Output struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

func outputFile(dir store.SessionDir) string { return dir.File("output.json") }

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

// ReadLog calls each with the lines that query picks, oldest first.
func (m Manager) ReadLog(ctx context.Context, name string, query LogQuery, each func(LogLine) error) error {
	info, err := m.Get(name)
	if err != nil {
		return err
	}
	reader := logReader{log: logLines(m.Dirs.Session(name)), since: query.Since.Truncate(time.Millisecond), show: readable(info.Agent), each: each}
	if query.Raw {
		reader.show = raw
	}
	reader.active = time.Now()
	defer reader.close()
	if query.Lines > 0 {
		err = reader.startAtLast(query.Lines)
	} else {
		err = reader.open(reader.log.Older())
	}
	for err == nil {
		// Asked before reading, so that the last lines are not missed.
		more := query.Follow && m.attended(name)
		if err = reader.drain(); err != nil || !more {
			break
		}
		err = patience.Sleep(ctx, pollPause(reader.active))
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
	log   store.Lines
	since time.Time
	show  func(LogLine) []LogLine
	each  func(LogLine) error

	file    *os.File
	partial []byte
	active  time.Time // when it last found a line
}

func (r *logReader) open(path string) (err error) {
	r.close()
	if r.file, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *logReader) close() {
	r.file.Close()
	r.file, r.partial = nil, nil
}

func (r *logReader) shown(stored []byte) []LogLine {
	if line, ok := parseLogLine(stored); ok && !line.Time.Before(r.since) {
		return r.show(line)
	}
	return nil
}

// startAtLast passes on the last count lines, and leaves the reader after them.
func (r *logReader) startAtLast(count int) error {
	if err := r.open(r.log.Path); err != nil || r.file == nil {
		return err
	}
	end, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var last []LogLine
	for stored, err := range r.log.Backward(store.Search{Before: max(end, 1)}) {
		if err != nil {
			return err
		}
		lines := r.shown(stored)
		slices.Reverse(lines)
		if last = append(last, lines...); len(last) >= count {
			break
		}
	}
	last = last[:min(count, len(last))]
	slices.Reverse(last)
	return r.pass(last)
}

// drain passes on all that has been written so far.
func (r *logReader) drain() error {
	for {
		if r.file != nil {
			opened, err := r.file.Stat()
			if err != nil {
				return err
			}
			// Asked before reading: nothing is added to a file once it is rotated.
			newer := r.log.IsNewer(opened)
			if err := r.readToEnd(); err != nil || newer {
				return err
			}
		}
		if err := r.open(r.log.Path); err != nil || r.file == nil {
			return err
		}
	}
}

func (r *logReader) readToEnd() error {
	buffered := bufio.NewReader(r.file)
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
