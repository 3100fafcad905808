package session

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	maxDetail = 300 // columns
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
	return m.Dirs.Events().Append(store.Event{Time: now(), Session: name, Kind: kind, Detail: text.Line(detail, maxDetail)})
}

func now() time.Time { return time.Now().UTC() }

// Costs is what some sessions spent, together and one by one, the dearest first.
type Costs struct {
	store.Cost
	Sessions []Spender `json:"sessions"`
}

// Spender is one session's part of Costs.
type Spender struct {
	Name  string `json:"name"`
	Agent string `json:"agent"`
	store.Cost
}

// Costs sums up the session called name, or all if name is empty. With a
// history it counts what was charged in that much past time, by sessions since
// removed as well; without, it counts the whole life of those that exist.
func (m Manager) Costs(name string, history time.Duration) (Costs, error) {
	var parts []Spender
	var err error
	if history > 0 {
		parts, err = m.chargedSince(name, now().Add(-history))
	} else {
		parts, err = m.recordedCosts(name)
	}
	costs := Costs{Sessions: append([]Spender{}, parts...)}
	for _, part := range parts {
		costs.Add(part.Cost)
	}
	slices.SortFunc(costs.Sessions, func(a, b Spender) int {
		return cmp.Or(cmp.Compare(b.CostUSD, a.CostUSD), cmp.Compare(a.Name, b.Name))
	})
	return costs, err
}

func (m Manager) recordedCosts(name string) ([]Spender, error) {
	if name != "" {
		info, err := m.Get(name)
		return []Spender{{info.Name, info.Agent, info.Cost}}, err
	}
	list, err := m.List()
	var parts []Spender
	for _, info := range list {
		if info.Requests > 0 {
			parts = append(parts, Spender{info.Name, info.Agent, info.Cost})
		}
	}
	return parts, err
}

func (m Manager) chargedSince(name string, since time.Time) ([]Spender, error) {
	var parts []Spender
	places := map[string]int{}
	for charge, err := range m.Dirs.Charges().Backward(name) {
		if err != nil {
			return nil, err
		}
		if charge.Time.Before(since) {
			break
		}
		place, seen := places[charge.Session]
		if !seen {
			place = len(parts)
			places[charge.Session] = place
			parts = append(parts, Spender{Name: charge.Session, Agent: charge.Agent})
		}
		parts[place].Add(charge.Cost)
	}
	return parts, nil
}

// Group is one cost limit over several sessions, such as a pipeline's steps.
type Group struct {
	ID      string    `json:"id"`
	Since   time.Time `json:"since"`
	MaxCost float64   `json:"max_cost_usd"` // 0: no limit
}

// NewGroup returns a group for the sessions that are spawned from now on.
func NewGroup(maxCost float64) *Group { return &Group{rand.Text(), now(), maxCost} }

// Spent returns what the sessions of a group have spent so far.
func (m Manager) Spent(group *Group) (float64, error) {
	var spent float64
	for charge, err := range m.Dirs.Charges().Backward("") {
		if err != nil {
			return 0, err
		}
		// Writers take the time before their turn, and clocks are set back.
		if charge.Time.Before(group.Since.Add(-time.Hour)) {
			break
		}
		if charge.Group == group.ID {
			spent += charge.CostUSD
		}
	}
	return spent, nil
}
