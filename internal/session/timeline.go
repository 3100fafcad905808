package session

import (
	"slices"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	// MaxDetail is the most columns that a reason takes in a record or an event.
	MaxDetail = 300
	// fileClockLag is how far a file's time may be behind the clock.
	fileClockLag = 20 * time.Millisecond
)

// Timeline returns the last events, oldest first: of the session called name,
// which may have been removed, or of all if name is empty.
func (m Manager) Timeline(name string, lines int) ([]store.Event, error) {
	events := []store.Event{}
	for event, err := range m.Dirs.Events().Backward(name) {
		if err != nil {
			return nil, err
		}
		if len(events) >= lines {
			break
		}
		events = append(events, event)
	}
	slices.Reverse(events)
	events = m.withLosses(events)
	return events[max(0, len(events)-lines):], nil
}

// withLosses adds the one event that no supervisor can write, for the sessions
// among events.
func (m Manager) withLosses(events []store.Event) []store.Event {
	seen := map[string]bool{}
	for _, event := range slices.Clone(events) {
		if seen[event.Session] || store.CheckName(event.Session) != nil {
			continue
		}
		seen[event.Session] = true
		if info, err := m.read(event.Session); err == nil && info.State == store.Lost {
			loss := store.Event{Time: m.lastRecorded(info), Session: info.Name, Kind: string(store.Lost), Detail: info.Detail}
			at := len(events)
			for at > 0 && events[at-1].Time.After(loss.Time.Add(fileClockLag)) {
				at--
			}
			events = slices.Insert(events, at, loss)
		}
	}
	return events
}

// noteLoss makes a loss lasting, before the record that shows it is replaced.
func (m Manager) noteLoss(old store.Session) {
	if old.State != "" && !old.State.Ended() {
		_ = m.Note(old.Name, string(store.Lost), lostDetail) // what follows tells of a full disk
	}
}

// Note adds an event to the timeline.
func (m Manager) Note(name, kind, detail string) error {
	return m.Dirs.Events().Append(store.Event{Time: now(), Session: name, Kind: kind, Detail: text.Line(detail, MaxDetail)})
}

func now() time.Time { return time.Now().UTC() }
