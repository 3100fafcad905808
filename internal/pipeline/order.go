package pipeline

import (
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

// needs returns the steps that a step depends on, each with the line that says so.
func (f *file) needs(step *writtenStep) ([]value, error) {
	var needs []value
	seen := map[string]bool{}
	for _, need := range step.dependsOn {
		names := []string{need.text}
		if i := slices.IndexFunc(f.stages, func(s stage) bool { return s.name.text == need.text }); i >= 0 {
			names = f.stages[i].steps
		} else if f.step(need.text) == nil {
			return nil, errorAt(need.line, "depends_on: no step or stage is called %q%s",
				text.Line(need.text, 40), text.Suggest(need.text, f.names()))
		}
		for _, name := range names {
			if !seen[name] {
				seen[name], needs = true, append(needs, value{text: name, line: need.line})
			}
		}
	}
	return needs, nil
}

func (f *file) names() (names []string) {
	for _, s := range f.stages {
		names = append(names, s.name.text)
	}
	for _, s := range f.steps {
		names = append(names, s.name.text)
	}
	return names
}

// ordered returns the steps, each after those it depends on, and with those
// for its dependsOn.
func (f *file) ordered() ([]writtenStep, error) {
	var order []writtenStep
	placed := map[string]bool{}
	var place func(step writtenStep, path []string) error
	place = func(step writtenStep, path []string) (err error) {
		if placed[step.name.text] {
			return nil
		}
		path = append(path, step.name.text)
		if step.dependsOn, err = f.needs(&step); err != nil {
			return err
		}
		if err := f.checkPassing(step); err != nil {
			return err
		}
		for _, need := range step.dependsOn {
			if start := slices.Index(path, need.text); start >= 0 {
				return errorAt(need.line, "steps depend on each other in a cycle: %s -> %s",
					strings.Join(path[start:], " -> "), need.text)
			}
			if err := place(*f.step(need.text), path); err != nil {
				return err
			}
		}
		placed[step.name.text], order = true, append(order, step)
		return nil
	}
	for _, step := range f.steps {
		if err := place(step, nil); err != nil {
			return nil, err
		}
	}
	return order, nil
}
