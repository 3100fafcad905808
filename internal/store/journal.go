package store

import (
	"encoding/json"
	"iter"
	"path/filepath"
	"time"
)

const journalLimit = 32 << 20

// Event is one line of the timeline.
type Event struct {
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Kind    string    `json:"kind"`
	Detail  string    `json:"detail,omitempty"`
}

// Charge is the cost of one reply of a model. It outlives its session.
type Charge struct {
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Agent   string    `json:"agent"`
	Group   string    `json:"group,omitempty"`
	Cost
}

// Journal is an append-only list of records, one JSON line each.
type Journal[T any] struct{ lines Lines }

// Events is what happened to all sessions.
func (d Dirs) Events() Journal[Event] {
	return Journal[Event]{Lines{filepath.Join(d.State, "events.jsonl"), journalLimit}}
}

// Charges is what all sessions spent.
func (d Dirs) Charges() Journal[Charge] {
	return Journal[Charge]{Lines{filepath.Join(d.State, "charges.jsonl"), journalLimit}}
}

// Append adds a record.
func (j Journal[T]) Append(record T) error {
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return j.lines.Append(append(line, '\n'))
}

// Backward yields the records, newest first, and passes over torn lines. If
// session is not empty, it yields only the records of that session.
func (j Journal[T]) Backward(session string) iter.Seq2[T, error] {
	var search Search
	if session != "" {
		// Within a JSON string the quotes would be escaped, so no text can match.
		name, _ := json.Marshal(session)
		search.Holding = append([]byte(`session":`), name...)
	}
	return func(yield func(T, error) bool) {
		for line, err := range j.lines.Backward(search) {
			var record T
			if err == nil && json.Unmarshal(line, &record) != nil {
				continue
			}
			if !yield(record, err) {
				return
			}
		}
	}
}
