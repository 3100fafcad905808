package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"sylph-sbx/internal/store"
)

// maxStepName leaves room for the run's name in a session's.
const maxStepName = 32

// settings are the keys of a step that defaults may set too.
type settings map[string][]value

type stage struct {
	name  value
	steps []string
}

type writtenStep struct {
	name      value
	dependsOn []value
	settings  settings
	models    []value // a step for each; in such a step, its own
	from      value   // the step whose work it starts with
	judge     *writtenJudge
}

// settingKeys but for type are flags of spawn, with _ for -.
func settingKeys() []string {
	return []string{
		"type", "profile", "repo", "branch", "ssh", "prompt", "model", "memory", "cpus", "timeout", "max_cost",
		"setup", "verify", "protect", "attempts", "notify", "on_complete", "on_fail", "on_exit",
	}
}

// idleKeys ask for what holds for every step.
func idleKeys() []string { return []string{"auto_trust", "background", "reuse_auth", "reuse_gh_auth"} }

func (f *file) parseStep(n *yaml.Node, what string, moreKeys ...string) (writtenStep, error) {
	step := writtenStep{name: value{line: n.Line}, settings: settings{}}
	all, err := f.known(n, what, slices.Concat(moreKeys, settingKeys(), idleKeys())...)
	for _, m := range all {
		err = cmp.Or(err, f.setInStep(&step, m))
	}
	return step, err
}

func (f *file) setInStep(step *writtenStep, m member) (err error) {
	switch {
	case m.key == "name":
		step.name, err = scalar(m.key, m.value)
	case m.key == "depends_on":
		step.dependsOn, err = scalars(m.key, m.value)
	case m.key == "from":
		step.from, err = scalar(m.key, m.value)
	case m.key == "judge":
		step.judge, err = f.parseJudge(m.value)
	case m.key == "models":
		step.models, err = scalars(m.key, m.value)
	case m.key == "repo", m.key == "notify", m.key == "protect":
		step.settings[m.key], err = scalars(m.key, m.value)
	case slices.Contains(idleKeys(), m.key):
		err = f.checkIdle(m)
	default:
		step.settings[m.key] = make([]value, 1)
		step.settings[m.key][0], err = scalar(m.key, m.value)
	}
	return err
}

func (f *file) checkIdle(m member) error {
	var on bool
	if m.value.Decode(&on) != nil {
		return errorAt(m.line, "%s is true or false", m.key)
	}
	notice := m.key + ": false has no effect: a step never asks, and its agent's login stays at the gateway"
	if m.key == "reuse_gh_auth" {
		notice, on = "reuse_gh_auth has no effect: grant a forge's token with --credential", !on
	}
	if !on && m.key != "background" && !slices.Contains(f.notices, notice) {
		f.notices = append(f.notices, notice)
	}
	return nil
}

func (f *file) addStep(n *yaml.Node) error { return f.addStepFor(n, nil) }

// addStepFor adds a step, or one for each of its models or else of its stage's.
func (f *file) addStepFor(n *yaml.Node, models []value) error {
	step, err := f.parseStep(n, "a step", "name", "depends_on", "from", "models", "judge")
	if err != nil {
		return err
	}
	if step.from.text != "" {
		step.dependsOn = append(step.dependsOn, step.from)
	}
	if step.models != nil {
		models = step.models
	}
	if len(models) == 0 || step.name.text == "" {
		return f.add(step)
	}
	group, seen := stage{name: step.name}, map[string]int{}
	for _, model := range models {
		one := step
		one.name.text, one.models, one.settings = step.name.text+"-"+model.text, []value{model}, maps.Clone(step.settings)
		if seen[model.text]++; seen[model.text] > 1 {
			one.name.text += fmt.Sprint("-", seen[model.text])
		}
		one.settings["type"] = one.models
		if err := f.add(one); err != nil {
			return err
		}
		group.steps = append(group.steps, one.name.text)
	}
	f.stages = append(f.stages, group)
	return nil
}

func (f *file) add(step writtenStep) error {
	name := step.name
	switch err, twin := store.CheckName(name.text), f.step(name.text); {
	case name.text == "":
		return errorAt(name.line, "the step has no name")
	case len(name.text) > maxStepName:
		return errorAt(name.line, "a step's name has %d characters at most", maxStepName)
	case err != nil:
		return lineError{name.line, err}
	case twin != nil:
		return errorAt(name.line, "the step on line %d is already called %q", twin.name.line, name.text)
	case len(f.steps) == maxSteps:
		return errorAt(name.line, "a pipeline has %d steps at most", maxSteps)
	}
	f.steps = append(f.steps, step)
	return nil
}

func (f *file) step(name string) *writtenStep {
	if i := slices.IndexFunc(f.steps, func(s writtenStep) bool { return s.name.text == name }); i >= 0 {
		return &f.steps[i]
	}
	return nil
}

func (f *file) addStage(n *yaml.Node) error {
	all, err := f.known(n, "a stage", "name", "depends_on", "models", "judge", "agents", "steps")
	var own writtenStep
	var lists []*yaml.Node
	for _, m := range all {
		if m.key == "agents" || m.key == "steps" {
			lists = append(lists, m.value)
		} else {
			err = cmp.Or(err, f.setInStep(&own, m))
		}
	}
	s, first, others := stage{name: own.name}, len(f.steps), len(f.stages)
	for _, list := range lists {
		err = cmp.Or(err, each(list, func(step *yaml.Node) error { return f.addStepFor(step, own.models) }))
	}
	switch {
	case err != nil:
		return err
	case own.judge != nil && len(lists) > 0:
		return errorAt(n.Line, "a stage has a judge or steps, not both")
	case own.judge != nil:
		return f.add(own)
	case s.name.text == "" || len(f.steps) == first:
		return errorAt(n.Line, "a stage needs a name, and a list of steps")
	case slices.ContainsFunc(f.stages[:others], func(other stage) bool { return other.name.text == s.name.text }):
		return errorAt(s.name.line, "another stage is already called %q", s.name.text)
	}
	for i := first; i < len(f.steps); i++ {
		f.steps[i].dependsOn = slices.Concat(own.dependsOn, f.steps[i].dependsOn)
		s.steps = append(s.steps, f.steps[i].name.text)
	}
	f.stages = slices.Insert(f.stages, others, s) // it hides a step of its own that has its name
	return nil
}
