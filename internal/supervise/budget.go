package supervise

import (
	"errors"
	"fmt"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

// meter has the gateway ask before each request to the model, and tell what came of it.
func (s *supervisor) meter() {
	api := s.setup.API
	if api == nil {
		return
	}
	equivalent := s.setup.Agent.OnSubscription(api)
	api.Meanwhile = s.checkpoint
	api.WithinBudget = func() bool {
		var request modelRequest
		err := s.ask(&request)
		if request.hold != nil {
			<-request.hold
		}
		return err == nil
	}
	api.Charged = func(charge meter.Charge) { _ = s.ask(charged{charge, equivalent}) }
	api.Unauthorized = func(err error) { _ = s.ask(unauthorized{err}) }
}

// modelRequest holds a request at the gateway, so the agent is between two
// steps. An error refuses it.
type modelRequest struct {
	hold <-chan struct{} // until which the agent must not learn of that
}

func (r *modelRequest) apply(s *supervisor) error {
	if spent, ok := s.budgetSpent(); ok {
		s.interruptAgent(spent)
		return spent
	}
	if t := s.turn; t != nil && !s.record.Interactive && len(s.unsent()) > 0 {
		t.cut()
		r.hold = t.over
		return errors.New("the next turn brings a message")
	}
	return s.fault()
}

// charged is the price of one reply.
type charged struct {
	meter.Charge
	equivalent bool
}

func (c charged) apply(s *supervisor) error {
	if s.turn != nil {
		s.turn.answered = true
		s.delivered(s.turn.inPrompt...)
	}
	if c.Estimate && !s.record.CostEstimated {
		s.note("estimate", fmt.Sprintf("%s has no price under [prices], or its reply was cut short or in fast mode", c.Model))
	}
	charge := store.Charge{Time: now(), Session: s.name, Agent: s.record.Agent, Cost: store.Cost{
		CostUSD: c.USD, CostEstimated: c.Estimate, CostEquivalent: c.equivalent, Requests: 1,
		InputTokens: c.Tokens.Input + c.Tokens.CacheRead + c.Tokens.CacheWrite, OutputTokens: c.Tokens.Output,
	}}
	if group := s.launch.Group; group != nil {
		charge.Group = group.ID
	}
	s.update(func(record *store.Session) { record.Add(charge.Cost) })
	s.mustWrite(s.Dirs.Charges().Append(charge))
	return nil
}

// unauthorized says that the API refused the key.
type unauthorized struct{ why error }

func (u unauthorized) apply(s *supervisor) error {
	s.interruptAgent(outcome{job.NeedsAuth, statusFailed, u.why.Error() + "; renew the credential of " + s.record.Agent})
	return nil
}

// interruptAgent spares the hooks: what the agent left running may still call.
func (s *supervisor) interruptAgent(why outcome) {
	if s.stage != inHooks {
		s.interrupt(why)
	}
}

// budgetSpent reports whether the session, or its group, may spend no more.
func (s *supervisor) budgetSpent() (outcome, bool) {
	over := func(who string, spent, limit float64) (outcome, bool) {
		detail := fmt.Sprintf("%s spent %s of a budget of %s", who, session.USD(spent), session.USD(limit))
		return outcome{job.Budget, statusFailed, detail}, limit > 0 && spent >= limit
	}
	group := s.launch.Group
	own, ok := over("it", s.record.CostUSD, s.record.MaxCostUSD)
	if ok || group == nil || group.MaxCost == 0 || s.isScript() {
		return own, ok
	}
	spent, err := s.Spent(group)
	if err != nil {
		return outcome{job.Error, job.ExitRefused, "cannot tell what its group has spent: " + err.Error()}, true
	}
	return over("its group", spent, group.MaxCost)
}
