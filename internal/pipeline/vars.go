package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
)

// variables hold the values of ${NAME}.
type variables struct {
	values   map[string]string
	used     map[string]bool
	expanded int // bytes, so far
}

func notInVariable(r rune) bool { return r == '.' || text.NotInName(r) }

func checkVariable(name string) error {
	if name == "" || strings.ContainsFunc(name, notInVariable) || strings.ContainsAny(name[:1], "0123456789-") {
		return fmt.Errorf("%q cannot name a variable; use letters, digits, _ and -, with a letter first", text.Line(name, 40))
	}
	return nil
}

// newVariables takes each value from the command line, else from the file's
// vars, else from its input.
func newVariables(f *file, r Request) (*variables, error) {
	v := &variables{values: map[string]string{}, used: map[string]bool{}}
	maps.Copy(v.values, r.Vars)
	for _, in := range f.inputs {
		name := in.name.text
		_, given := v.values[name]
		v.used[name] = true
		switch checkout := gitdir.Root(r.Config.Dir); {
		case given, slices.ContainsFunc(f.vars, func(own variable) bool { return own.name == name }):
		case in.infer.text != "" && checkout != "":
			v.values[name] = checkout
		case in.fallback != nil:
			v.values[name] = in.fallback.text
		case in.required:
			return nil, passIt(errorAt(in.name.line, "the input %q is missing%s", name,
				strings.TrimSuffix(": "+text.Line(in.description.text, 200), ": ")), name)
		default:
			v.values[name] = ""
		}
	}
	for _, own := range f.vars {
		if _, given := v.values[own.name]; !given {
			expanded, err := v.inText(own.value)
			if err != nil {
				return nil, err
			}
			v.values[own.name] = expanded
		}
	}
	return v, nil
}

// override gives a variable a value until restore.
func (v *variables) override(name, value string) (restore func()) {
	before := maps.Clone(v.values)
	v.values[name] = value
	return func() { v.values = before }
}

func passIt(err error, name string) error {
	if name == "repo" {
		return text.Hint(err, "pass --repo URL|PATH")
	}
	return text.Hint(err, "pass --var %s=VALUE", name)
}

// placeholder is a ${NAME} in a value.
type placeholder struct {
	name   string
	offset int
	line   int
}

func (p placeholder) String() string { return "${" + p.name + "}" }

// replace rewrites each ${NAME} once, and turns $${NAME} into ${NAME}.
func (v *variables) replace(in value, with func(placeholder) (string, error)) (string, error) {
	var out strings.Builder
	done, counted, line := 0, 0, in.line
	for from := 0; ; {
		i := strings.Index(in.text[from:], "${")
		if i < 0 {
			v.expanded += len(in.text) - done
			return out.String() + in.text[done:], v.withinLimit(line)
		}
		start := from + i
		from = start + len("${")
		length := strings.IndexFunc(in.text[from:], notInVariable)
		if length < 0 || in.text[from+length] != '}' || checkVariable(in.text[from:from+length]) != nil {
			continue
		}
		if in.block {
			line, counted = line+strings.Count(in.text[counted:start], "\n"), start
		}
		p := placeholder{in.text[from : from+length], start, line}
		before, escaped := strings.CutSuffix(in.text[done:start], "$")
		replacement := p.String()
		if !escaped {
			var err error
			if replacement, err = with(p); err != nil {
				return "", err
			}
		}
		v.expanded += len(before) + len(replacement)
		if err := v.withinLimit(line); err != nil {
			return "", err
		}
		out.WriteString(before + replacement)
		done = from + length + len("}")
	}
}

func (v *variables) withinLimit(line int) error {
	if v.expanded > maxExpanded {
		return errorAt(line, "with its variables written out, the pipeline is over %s", text.Bytes(maxExpanded))
	}
	return nil
}

func (v *variables) lookUp(p placeholder) (string, error) {
	found, ok := v.values[p.name]
	if !ok {
		err := errorAt(p.line, "%s has no value%s", p, text.Suggest(p.name, slices.Sorted(maps.Keys(v.values))))
		return "", text.Hint(passIt(err, p.name), "to keep the text as it is, write $%s", p)
	}
	v.used[p.name] = true
	return found, nil
}

func (v *variables) inText(in value) (string, error) { return v.replace(in, v.lookUp) }

// inTargets keeps values out of a notifier's command, which runs on the host.
func (v *variables) inTargets(in value) (string, error) {
	// Spaces may stand before the colon.
	commands := func(s string) int { return strings.Count(strings.Join(strings.Fields(s), ""), "command:") }
	command := sort.Search(len(in.text), func(end int) bool { return commands(in.text[:end]) > 0 })
	out, err := v.replace(in, func(p placeholder) (string, error) {
		if p.offset < command {
			return v.lookUp(p)
		}
		if _, ours := v.values[p.name]; ours {
			return "", errorAt(p.line, "%s cannot be part of a notify command, which runs on the host", p)
		}
		return p.String(), nil
	})
	if err == nil && commands(out) != commands(in.text) {
		err = errorAt(in.line, "a variable cannot add a notify command, which runs on the host")
	}
	return out, err
}

// environName is the variable in which a step's scripts find a value.
func environName(name string) string { return "SYLPH_VAR_" + strings.ReplaceAll(name, "-", "__") }

// environ returns the values that the scripts name, as values of --env.
func (v *variables) environ(scripts string) (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		if strings.Contains(scripts, environName(name)) {
			v.used[name], environ = true, append(environ, environName(name)+"="+v.values[name])
		}
	}
	return environ
}
