package pipeline

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// maxStepName leaves room for the run's name in a session's.
const maxStepName = 32

// file is a pipeline as it is written, before any variable has a value.
type file struct {
	name, description value
	inputs            []input
	vars              []variable
	defaults          settings
	stages            []stage // those of the key stages, for depends_on to name
	steps             []writtenStep
}

type variable struct {
	name  string
	value value
}

type input struct {
	name, description, infer value
	fallback                 *value
	required                 bool
}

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
}

// settingKeys but for type are flags of spawn, with _ for -.
func settingKeys() []string {
	return []string{
		"type", "profile", "repo", "branch", "ssh", "prompt", "model", "memory", "cpus", "timeout", "max_cost",
		"verify", "attempts", "notify", "on_complete", "on_fail", "on_exit",
	}
}

func parseFile(data []byte) (*file, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	all, err := members(root, "a pipeline", "name", "description", "inputs", "defaults", "vars", "steps", "stages")
	if err != nil {
		return nil, err
	}
	f := &file{}
	for _, m := range all {
		if err := f.set(m); err != nil {
			return nil, err
		}
	}
	if len(f.steps) == 0 {
		return nil, errorAt(root.Line, "the pipeline has no steps")
	}
	return f, nil
}

func (f *file) set(m member) (err error) {
	switch m.key {
	case "name":
		f.name, err = scalar(m.key, m.value)
	case "description":
		f.description, err = scalar(m.key, m.value)
	case "vars":
		err = f.setVars(m.value)
	case "inputs":
		err = each(m.value, f.addInput)
	case "defaults":
		var step writtenStep
		step, err = parseStep(m.value, "defaults")
		f.defaults = step.settings
	case "steps", "stages":
		if len(f.steps) > 0 {
			return errorAt(m.line, "a pipeline has steps or stages, not both")
		}
		if m.key == "stages" {
			return each(m.value, f.addStage)
		}
		err = each(m.value, f.addStep)
	}
	return err
}

func each(list *yaml.Node, add func(*yaml.Node) error) error {
	for _, item := range items(list) {
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) setVars(n *yaml.Node) error {
	all, err := members(n, "vars")
	for _, m := range all {
		v, err := scalar(m.key, m.value)
		if err != nil {
			return err
		}
		if err := checkVariable(m.key); err != nil {
			return lineError{m.line, err}
		}
		f.vars = append(f.vars, variable{m.key, v})
	}
	return err
}

func (f *file) addInput(n *yaml.Node) error {
	in := input{name: value{text: n.Value, line: n.Line}, required: true}
	if n.Kind != yaml.ScalarNode {
		all, err := members(n, "an input", "name", "description", "required", "default", "infer")
		if err != nil {
			return err
		}
		for _, m := range all {
			if err := in.set(m); err != nil {
				return err
			}
		}
	}
	if err := checkVariable(in.name.text); err != nil {
		return lineError{in.name.line, err}
	}
	f.inputs = append(f.inputs, in)
	return nil
}

func (in *input) set(m member) error {
	v, err := scalar(m.key, m.value)
	switch {
	case err != nil:
	case m.key == "name":
		in.name = v
	case m.key == "description":
		in.description = v
	case m.key == "default":
		in.fallback = &v
	case m.key == "required" && m.value.Decode(&in.required) != nil:
		err = errorAt(v.line, "required is true or false")
	case m.key == "infer" && v.text != "repo":
		err = errorAt(v.line, "only repo can be inferred, not %q", text.Line(v.text, 40))
	case m.key == "infer":
		in.infer = v
	}
	return err
}

func parseStep(n *yaml.Node, what string, moreKeys ...string) (writtenStep, error) {
	step := writtenStep{name: value{line: n.Line}, settings: settings{}}
	all, err := members(n, what, append(moreKeys, settingKeys()...)...)
	if err != nil {
		return step, err
	}
	for _, m := range all {
		switch m.key {
		case "name":
			step.name, err = scalar(m.key, m.value)
		case "depends_on":
			step.dependsOn, err = scalars(m.key, m.value)
		case "repo", "notify":
			step.settings[m.key], err = scalars(m.key, m.value)
		default:
			step.settings[m.key] = make([]value, 1)
			step.settings[m.key][0], err = scalar(m.key, m.value)
		}
		if err != nil {
			break
		}
	}
	return step, err
}

func (f *file) addStep(n *yaml.Node) error {
	step, err := parseStep(n, "a step", "name", "depends_on")
	if err != nil {
		return err
	}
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
	all, err := members(n, "a stage", "name", "depends_on", "agents", "steps")
	if err != nil {
		return err
	}
	var dependsOn []value
	s, first := stage{}, len(f.steps)
	for _, m := range all {
		switch m.key {
		case "name":
			s.name, err = scalar(m.key, m.value)
		case "depends_on":
			dependsOn, err = scalars(m.key, m.value)
		default:
			err = each(m.value, f.addStep)
		}
		if err != nil {
			return err
		}
	}
	if s.name.text == "" || len(f.steps) == first {
		return errorAt(n.Line, "a stage needs a name, and a list of steps")
	}
	if slices.ContainsFunc(f.stages, func(other stage) bool { return other.name.text == s.name.text }) {
		return errorAt(s.name.line, "another stage is already called %q", s.name.text)
	}
	for i := first; i < len(f.steps); i++ {
		f.steps[i].dependsOn = slices.Concat(dependsOn, f.steps[i].dependsOn)
		s.steps = append(s.steps, f.steps[i].name.text)
	}
	f.stages = append(f.stages, s)
	return nil
}
