// Package session starts agents' sessions and answers questions about them.
//
// There is no daemon. Spawn leaves a process of package supervise behind, which alone writes the
// facts of its session; the queries read those records, and return the values
// that the commands print with --json and the RPC server replies with.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

// Latest stands for the most recently started session in Find.
const Latest = "--latest"

// StatusStopped is the exit status of a stopped session, as after SIGTERM.
const StatusStopped = 143

const lostDetail = "its supervisor was killed, or could not write to the state folder"

// namesPerReader spreads a long list over the CPUs, which decode its records.
const namesPerReader = 256

// ErrNotFound says that no session has the name asked for.
var ErrNotFound = errors.New("no session")

// Manager reaches the sessions of one state folder. Its methods take a
// session's whole name, which Find gives.
type Manager struct {
	Dirs store.Dirs
	// Notice, if set, is told what a long wait is for.
	Notice func(string)
}

// Info is a session as it is now.
type Info struct {
	store.Session
	BriefChanged bool `json:"brief_changed"` // it runs on an older text of its prompt file
	Quiet        bool `json:"-"`             // from Spawn and Resume alone: its config asks for no notices
}

// Status is the exit status that stands for an ended session.
func (i Info) Status() int {
	if i.ExitCode == nil {
		return job.ExitRefused
	}
	return *i.ExitCode
}

// Outcome says in a few words how the session stands: "failed (memory)".
func (i Info) Outcome() string {
	switch i.State {
	case store.Running:
		if i.Phase != store.PhaseAgent && i.Phase != "" {
			return fmt.Sprintf("%s (%s)", i.State, i.Phase)
		}
	case store.Failed:
		if job.Cause(i.Cause) == job.Exit {
			return fmt.Sprintf("%s (exit %d)", i.State, i.Status())
		}
		return fmt.Sprintf("%s (%s)", i.State, i.Cause)
	case store.Queued, store.Paused, store.Done, store.Stopped, store.Lost:
	}
	return string(i.State)
}

// Headline says in a line how an ended session went.
func (i Info) Headline() string {
	line := i.Name + ": " + string(i.State)
	if i.Requests > 0 {
		line += ", " + CostText(i.Cost)
	}
	if i.State == store.Failed || i.State == store.Lost {
		line += ": " + i.Detail
	}
	return line
}

// Get returns the session that has exactly this name.
func (m Manager) Get(name string) (Info, error) {
	if store.CheckName(name) != nil {
		return Info{}, m.notFound(name)
	}
	info, err := m.read(name)
	if err != nil {
		return info, m.notFound(name)
	}
	return info, nil
}

// read fails only if there is no record. One that cannot be read shows as lost,
// so that it spoils no list and can be removed.
func (m Manager) read(name string) (Info, error) {
	dir := m.Dirs.Session(name)
	record, err := dir.Read()
	if err == nil && !record.State.Ended() && !dir.Owned() {
		// The supervisor may have finished between the two looks.
		if record, err = dir.Read(); err == nil && !record.State.Ended() && !dir.Owned() {
			record.State, record.Detail, record.Phase, record.PID = store.Lost, lostDetail, "", 0
			// In a pause, these tell of the last iteration.
			record.Cause, record.ExitCode, record.NextAt = "", nil, time.Time{}
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Info{}, err
	}
	if err != nil {
		record = store.Session{Name: name, State: store.Lost, Detail: err.Error(), Clones: []store.Clone{}}
	}
	return Info{Session: record, BriefChanged: briefChanged(record)}, nil
}

// List returns all sessions, the most recently started first.
func (m Manager) List() ([]Info, error) {
	names, err := m.Dirs.SessionNames()
	if err != nil {
		return nil, err
	}
	list := make([]Info, len(names))
	var readers sync.WaitGroup
	for start := 0; start < len(names); start += namesPerReader {
		readers.Go(func() {
			for i := start; i < min(start+namesPerReader, len(names)); i++ {
				list[i], _ = m.read(names[i]) // a folder without a record stays blank
			}
		})
	}
	readers.Wait()
	list = slices.DeleteFunc(list, func(info Info) bool { return info.State == "" })
	slices.SortFunc(list, func(a, b Info) int {
		return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(a.Name, b.Name))
	})
	return list, nil
}

// Find returns the session that target means: a name, a unique prefix or Latest.
func (m Manager) Find(target string) (Info, error) {
	if target == Latest {
		return m.latest()
	}
	info, err := m.Get(target)
	if err == nil || target == "" {
		return info, err
	}
	names := slices.DeleteFunc(m.names(), func(name string) bool { return !strings.HasPrefix(name, target) })
	switch len(names) {
	case 0:
		return info, err
	case 1:
		return m.Get(names[0])
	}
	return info, text.Hint(fmt.Errorf("%q starts %d names: %s", target, len(names), text.Line(strings.Join(names, ", "), 200)),
		"type more of the name")
}

// names lists the folders that hold a record.
func (m Manager) names() []string {
	names, _ := m.Dirs.SessionNames()
	return slices.DeleteFunc(names, m.lacksRecord)
}

func (m Manager) lacksRecord(name string) bool {
	_, err := os.Lstat(m.Dirs.Session(name).RecordFile())
	return errors.Is(err, fs.ErrNotExist)
}

// Sweep removes what a spawn left that died before it wrote a record: a folder
// in which nothing ever ran.
func (m Manager) Sweep() error {
	names, err := m.Dirs.SessionNames()
	for _, name := range names {
		dir := m.Dirs.Session(name)
		made, missing := os.Stat(string(dir))
		_, neverRan := os.Lstat(logLines(dir).Path)
		if missing != nil || neverRan == nil || !m.lacksRecord(name) || time.Since(made.ModTime()) < time.Minute {
			continue
		}
		if lock, busy := dir.Lock(); busy == nil {
			if m.lacksRecord(name) {
				err = errors.Join(err, os.RemoveAll(string(dir)))
			}
			lock.File.Close()
		}
	}
	return err
}

func (m Manager) latest() (Info, error) {
	list, err := m.List()
	if err != nil {
		return Info{}, err
	}
	if len(list) == 0 {
		return Info{}, text.Hint(fmt.Errorf("there is %w yet", ErrNotFound), "start one with sylph-sbx spawn")
	}
	return list[0], nil
}

func (m Manager) notFound(name string) error {
	names := m.names()
	err := fmt.Errorf("%w is called %q%s", ErrNotFound, text.Line(name, store.MaxName), text.Suggest(name, names))
	return text.Hint(err, "sylph-sbx list shows them all: %s", cmp.Or(work.Some(names), "there is none yet"))
}
