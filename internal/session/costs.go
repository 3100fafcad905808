package session

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"sylph-sbx/internal/store"
)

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

// USD formats an amount of money, with more digits where cents would hide it.
func USD(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// CostText formats a cost, and says if it is not what a bill will show.
func CostText(cost store.Cost) string {
	text := USD(cost.CostUSD)
	if cost.CostEstimated {
		text += " est."
	}
	if cost.CostEquivalent {
		text += " equiv."
	}
	return text
}
