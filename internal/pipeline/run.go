package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

const (
	skipped       = "skipped"
	maxStem       = 20 // of a run's name
	statusRefused = 125
	statusStopped = 143
)

// Run is one run of a plan.
type Run struct {
	Name string // each session's name is this, a dash and the step's
	Plan *Plan
	Dirs store.Dirs
}

// Outcome is how a run ended.
type Outcome struct {
	Name     string        `json:"name"`
	ExitCode int           `json:"exit_code"` // of the first step that did not succeed
	CostUSD  float64       `json:"cost_usd"`
	Steps    []StepOutcome `json:"steps"`
}

// StepOutcome is how a step ended.
type StepOutcome struct {
	Name     string  `json:"name"`
	Session  string  `json:"session"` // empty if it never started
	State    string  `json:"state"`   // a session's, or skipped
	Detail   string  `json:"detail,omitempty"`
	ExitCode int     `json:"-"`
	CostUSD  float64 `json:"cost_usd"`
}

// NewRun names a run, and checks that each step could start on this host.
func NewRun(plan *Plan, dirs store.Dirs) (*Run, error) {
	stem := strings.Join(strings.FieldsFunc(plan.Name, notInVariable), "-")
	if stem = strings.Trim(stem[:min(len(stem), maxStem)], "_-"); stem == "" {
		stem = "pipeline"
	}
	r := &Run{stem + "-" + strings.ToLower(rand.Text()[:5]), plan, dirs}
	for _, step := range plan.Steps {
		request := r.request(step, &session.Group{MaxCost: plan.MaxCost})
		request.Shares = nil // the folder is not made yet
		if _, err := r.manager().Plan(request); err != nil {
			return nil, inFile(plan.File, errorAt(step.Line, "step %s: %w", step.Name, err))
		}
	}
	return r, nil
}

func (r *Run) manager() session.Manager { return session.Manager{Dirs: r.Dirs} }

func (r *Run) request(step Step, group *session.Group) session.Request {
	request := r.Plan.Config(step)
	request.Flags = append(request.Flags, config.Flag{Name: "name", Value: config.Secret(r.Name + "-" + step.Name)})
	return session.Request{
		Config: request, Agent: step.Agent, Group: group,
		Shares: []session.Share{{Source: r.fleet(), Dest: fleetDest}},
	}
}

// Execute starts each step as soon as those it depends on have succeeded; the
// queue keeps them within the budget. The end of ctx stops the run's sessions.
func (r *Run) Execute(ctx context.Context, notice func(string)) (Outcome, error) {
	lock, err := r.makeFleet()
	if err != nil {
		return Outcome{}, err
	}
	defer lock.Close()
	r.note("started", r.Plan.File)
	group := session.NewGroup(r.Plan.MaxCost)
	outcome := Outcome{Name: r.Name, Steps: make([]StepOutcome, len(r.Plan.Steps))}
	ended := map[string]func() StepOutcome{}
	var all sync.WaitGroup
	for _, step := range r.Plan.Steps {
		ended[step.Name] = sync.OnceValue(func() StepOutcome {
			result := r.step(ctx, step, group, ended, notice)
			notice(strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", step.Name, result.State, result.Detail), ": "))
			return result
		})
	}
	for i, step := range r.Plan.Steps {
		all.Go(func() { outcome.Steps[i] = ended[step.Name]() })
	}
	all.Wait()
	for _, step := range slices.Backward(outcome.Steps) {
		outcome.CostUSD += step.CostUSD
		if step.ExitCode != 0 {
			outcome.ExitCode = step.ExitCode
		}
	}
	r.note("ended", fmt.Sprint("status ", outcome.ExitCode))
	return outcome, nil
}

func (r *Run) step(ctx context.Context, step Step, group *session.Group, ended map[string]func() StepOutcome, notice func(string)) StepOutcome {
	for _, need := range step.DependsOn {
		if ended[need]().State != string(store.Done) {
			r.note(skipped, step.Name)
			return StepOutcome{Name: step.Name, State: skipped, Detail: need + " did not succeed"}
		}
	}
	if ctx.Err() != nil {
		return StepOutcome{Name: step.Name, State: skipped, Detail: "the run was stopped", ExitCode: statusStopped}
	}
	info, err := r.session(ctx, step, group, notice)
	result := StepOutcome{step.Name, info.Name, string(info.State), info.Detail, info.Status(), info.CostUSD}
	if err != nil {
		result.State, result.Detail, result.ExitCode = string(store.Failed), err.Error(), statusRefused
		r.report(fmt.Errorf("step %s: %w", step.Name, err))
	}
	return result
}

func (r *Run) session(ctx context.Context, step Step, group *session.Group, notice func(string)) (session.Info, error) {
	m := r.manager()
	started, err := m.Spawn(r.request(step, group))
	if err != nil {
		return started, err
	}
	notice(fmt.Sprintf("%s: started as %s", step.Name, started.Name))
	info, err := m.Wait(ctx, started.Name)
	if ctx.Err() != nil {
		info, err = m.Stop(context.WithoutCancel(ctx), started.Name)
	}
	if err != nil || info.State != store.Done {
		return info, err
	}
	output, err := m.Output(info.Name)
	if err == nil {
		err = r.leaveMessage(step.Name, output.Message)
	}
	return info, err
}

// note and report add to the timeline and the inbox. The run goes on without them.
func (r *Run) note(kind, detail string) { _ = r.manager().Note("pipeline:"+r.Name, kind, detail) }

func (r *Run) report(err error) {
	_ = r.manager().Report("pipeline:"+r.Name, err.Error(), "sylph-sbx timeline")
}
