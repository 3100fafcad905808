package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sylph-sbx/internal/text"
)

const maxUnknown = 100 // keys that one error lists

// file is a pipeline as it is written, before any variable has a value.
type file struct {
	name, description value
	inputs            []input
	vars              []variable
	defaults          settings
	stages            []stage // stages, and steps with models, for depends_on to name
	steps             []writtenStep
	unknown           faults // keys, to be told all at once
	notices           []string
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

func parseFile(data []byte) (*file, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	f := &file{}
	err = f.read(root)
	if len(f.unknown) > 0 { // any other fault may follow from these
		return nil, f.unknown
	}
	return f, err
}

func (f *file) read(root *yaml.Node) error {
	all, err := f.known(root, "a pipeline", "name", "description", "tags", "examples", "inputs", "defaults", "vars", "steps", "agents", "stages")
	for _, m := range all {
		err = cmp.Or(err, f.set(m))
	}
	if err == nil && len(f.steps) == 0 {
		return errorAt(root.Line, "the pipeline has no steps")
	}
	return err
}

// known returns the members that have one of the keys, and notes the others.
func (f *file) known(n *yaml.Node, what string, keys ...string) ([]member, error) {
	all, err := members(n, what)
	return slices.DeleteFunc(all, func(m member) bool {
		if slices.Contains(keys, m.key) {
			return false
		}
		if len(f.unknown) < maxUnknown {
			fault := errorAt(m.line, "unknown key %q%s", text.Line(m.key, 40), text.Suggest(m.key, keys))
			if hint := what + " takes: " + strings.Join(keys, ", "); !slices.Contains(text.Hints(f.unknown), hint) {
				fault = text.Hint(fault, "%s", hint)
			}
			f.unknown = append(f.unknown, fault)
		}
		return true
	}), err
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
		step, err = f.parseStep(m.value, "defaults")
		f.defaults = step.settings
	case "steps", "agents", "stages":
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

// each goes on past a fault, to find every unknown key.
func each(list *yaml.Node, add func(*yaml.Node) error) (first error) {
	for _, item := range items(list) {
		first = cmp.Or(first, add(item))
	}
	return first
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
		all, err := f.known(n, "an input", "name", "description", "required", "default", "infer")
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
	case m.key == "infer" && v.text == "pr": // that would take asking a forge, so it has to be given
	case m.key == "infer" && v.text != "repo":
		err = errorAt(v.line, "only repo can be inferred, not %q", text.Line(v.text, 40))
	case m.key == "infer":
		in.infer = v
	}
	return err
}
