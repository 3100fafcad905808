package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

const skipped = "skipped"

// Run is one run of a plan.
type Run struct {
	Name string // each session's name is this, a dash and the step's
	Dirs store.Dirs
	record

	lock *os.File // held by the one process that executes the run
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
	Winner   string  `json:"winner,omitempty"` // the session that a judge chose
	ExitCode int     `json:"-"`
	CostUSD  float64 `json:"cost_usd"`
}

// Preflight checks that each step could start on this host.
func (p *Plan) Preflight(dirs store.Dirs) error {
	for _, step := range slices.DeleteFunc(slices.Clone(p.Steps), Step.onlyRanks) {
		request := session.Request{Config: p.Config(step), Agent: step.Agent, Group: &session.Group{MaxCost: p.MaxCost}}
		if _, err := (session.Manager{Dirs: dirs}).Plan(request); err != nil {
			return inFile(p.File, errorAt(step.Line, "step %s: %w", step.Name, err))
		}
	}
	return nil
}

func (r *Run) manager() session.Manager { return session.Manager{Dirs: r.Dirs} }

// Execute starts each step as soon as those it depends on have succeeded; the
// queue keeps them within the budget. The end of ctx stops the run's sessions.
func (r *Run) Execute(ctx context.Context, notice func(string)) Outcome {
	defer r.release()
	outcome := Outcome{Name: r.Name, Steps: make([]StepOutcome, len(r.Plan.Steps))}
	ended := map[string]func() StepOutcome{}
	var all sync.WaitGroup
	for _, step := range r.Plan.Steps {
		ended[step.Name] = sync.OnceValue(func() StepOutcome {
			result := r.step(ctx, step, ended, notice)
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
	return outcome
}

func (r *Run) step(ctx context.Context, step Step, ended map[string]func() StepOutcome, notice func(string)) StepOutcome {
	var done []StepOutcome
	for i, need := range step.DependsOn {
		// A judge needs only one of its candidates.
		if result := ended[need](); result.State == string(store.Done) {
			done = append(done, result)
		} else if step.Judge == nil || len(done) == 0 && i == len(step.DependsOn)-1 {
			r.note(skipped, step.Name)
			return StepOutcome{Name: step.Name, State: skipped, Detail: need + " did not succeed"}
		}
	}
	if ctx.Err() != nil {
		return StepOutcome{Name: step.Name, State: skipped, Detail: "the run was stopped", ExitCode: session.StatusStopped}
	}
	var result StepOutcome
	var err error
	switch {
	case step.Judge != nil:
		result, err = r.judge(ctx, step, done, notice)
	case step.From != "":
		from := ended[step.From]()
		result, err = r.session(ctx, step, cmp.Or(from.Winner, from.Session), notice)
	default:
		result, err = r.session(ctx, step, "", notice)
	}
	if err != nil {
		result.State, result.Detail, result.ExitCode = string(store.Failed), err.Error(), job.ExitRefused
		r.report(r.sessionName(step), err.Error())
	}
	return result
}

func (r *Run) sessionName(step Step) string { return r.Name + "-" + step.Name }

// session runs a step, on the work of the session from if that is not empty.
func (r *Run) session(ctx context.Context, step Step, from string, notice func(string)) (StepOutcome, error) {
	m, name := r.manager(), r.sessionName(step)
	if err := r.start(step, from, notice); err != nil {
		return StepOutcome{Name: step.Name}, err
	}
	info, err := m.Wait(ctx, name)
	if ctx.Err() != nil {
		info, err = m.Stop(context.WithoutCancel(ctx), name)
	}
	result := StepOutcome{
		Name: step.Name, Session: info.Name, State: string(info.State), Detail: info.Detail, ExitCode: info.Status(), CostUSD: info.CostUSD,
	}
	if err != nil || info.State != store.Done {
		return result, err
	}
	output, err := m.Output(info.Name)
	if file := step.Name; err == nil {
		if output.Truncated { // so that no step takes a part for the whole
			file += ".tail"
			notice(fmt.Sprintf("%s: its message is cut, so only its end is passed on, as %s/%s/%s", step.Name, fleetDest, messagesDir, file))
		}
		err = r.leaveMessage(file, output.Message)
	}
	return result, err
}

// start leaves alone a session that an earlier runner started, unless it has failed.
func (r *Run) start(step Step, from string, notice func(string)) error {
	m, name := r.manager(), r.sessionName(step)
	_ = r.Dirs.RemoveAlert(source(name)) // of an earlier try, if there was one
	earlier, err := m.Get(name)
	switch {
	case errors.Is(err, session.ErrNotFound):
		request := r.Plan.Config(step)
		request.Flags = append(request.Flags, config.Flag{Name: "name", Value: config.Secret(name)})
		shares := []session.Share{{Source: r.fleet(), Dest: fleetDest}}
		_, err = m.Spawn(session.Request{
			Config: request, Agent: step.Agent, Afterword: step.Afterword, Group: r.Group, Shares: shares, From: from,
		})
	case err != nil || earlier.State == store.Done || !earlier.State.Ended():
		return err
	default:
		_, err = m.Resume(name, session.Again{})
	}
	if err == nil {
		notice(fmt.Sprintf("%s: started as %s", step.Name, name))
	}
	return err
}

// source is the name of a run, or of a step with no session, in the timeline and the inbox.
func source(name string) string { return "pipeline:" + name }

func (r *Run) resumeLine() string { return "sylph-sbx pipeline resume " + r.Name }

// note and report add to the timeline and the inbox. The run goes on without them.
func (r *Run) note(kind, detail string) { _ = r.manager().Note(source(r.Name), kind, detail) }

func (r *Run) report(name, why string) { _ = r.manager().Report(source(name), why, r.resumeLine()) }
