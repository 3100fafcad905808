package session

import (
	"fmt"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/store"
)

// meter has the gateway charge this session, and end the iteration when the
// budget is spent or the key is refused.
func (s *supervisor) meter(setup *setup) {
	if setup.api == nil {
		return
	}
	equivalent := setup.agent.Subscription()
	setup.api.Charged = func(charge meter.Charge) {
		if charge.Estimate && !s.current().CostEstimated {
			s.note("estimate", fmt.Sprintf("%s has no price under [prices], or its reply was cut short or in fast mode", charge.Model))
		}
		s.charge(store.Cost{
			CostUSD: charge.USD, CostEstimated: charge.Estimate, CostEquivalent: equivalent, Requests: 1,
			InputTokens:  charge.Tokens.Input + charge.Tokens.CacheRead + charge.Tokens.CacheWrite,
			OutputTokens: charge.Tokens.Output,
		})
	}
	setup.api.WithinBudget = func() bool {
		spent, ok := s.budgetSpent()
		if ok {
			s.interruptAgent(spent)
		}
		return !ok && s.brokenBy() == nil
	}
	setup.api.Unauthorized = func(err error) {
		s.interruptAgent(outcome{causeAuth, statusFailed, err.Error() + "; renew the credential of " + setup.agent.Name})
	}
}

// interruptAgent spares the hooks: what the agent left running may still call.
func (s *supervisor) interruptAgent(why outcome) {
	if !s.inHooks.Load() {
		s.interruptWith(why)
	}
}

func (s *supervisor) charge(cost store.Cost) {
	charge := store.Charge{Time: now(), Session: s.name, Agent: s.current().Agent, Cost: cost}
	if group := s.launch.Group; group != nil {
		charge.Group = group.ID
	}
	s.update(func(record *store.Session) { record.Add(cost) })
	s.mustWrite(s.Dirs.Charges().Append(charge))
}

// budgetSpent reports whether the session, or its group, may spend no more.
func (s *supervisor) budgetSpent() (outcome, bool) {
	over := func(who string, spent, limit float64) (outcome, bool) {
		detail := fmt.Sprintf("%s spent %s of a budget of %s", who, USD(spent), USD(limit))
		return outcome{job.Budget, statusFailed, detail}, limit > 0 && spent >= limit
	}
	record, group := s.current(), s.launch.Group
	own, ok := over("it", record.CostUSD, record.MaxCostUSD)
	if ok || group == nil || group.MaxCost == 0 || record.Agent == "shell" {
		return own, ok
	}
	spent, err := s.Spent(group)
	if err != nil {
		return outcome{causeError, job.ExitRefused, "cannot tell what its group has spent: " + err.Error()}, true
	}
	return over("its group", spent, group.MaxCost)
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
