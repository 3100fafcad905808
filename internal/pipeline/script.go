package pipeline

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"sylph-sbx/internal/text"
)

// maxScript bounds how deep the parser can be led.
const maxScript = 128 << 10

// inScript turns each ${NAME} into a reference to a variable of the environment,
// quoted to suit its place. No text of a value enters the script, so none can
// become code unless the script itself hands it to an interpreter.
func (v *variables) inScript(in value) (string, error) {
	if !strings.Contains(in.text, "${") {
		return v.inText(in)
	}
	if len(in.text) > maxScript {
		return "", errorAt(in.line, "a script with variables may have %s; put the rest in a file", text.Bytes(maxScript))
	}
	s, err := scan(in.text)
	if fault, ok := errors.AsType[syntax.ParseError](err); ok {
		return "", errorAt(in.lineAt(min(int(fault.Pos.Offset()), len(in.text))), "not a shell script: %s", fault.Text)
	} else if err != nil {
		return "", errorAt(in.line, "not a shell script: %w", err)
	}
	for _, offset := range slices.Sorted(maps.Keys(s.modified)) {
		name := s.modified[offset]
		if _, ours := v.values[name]; ours && !s.own[name] {
			return "", text.Hint(errorAt(in.lineAt(offset), "only a plain ${%s} is replaced", name),
				"for the shell's own operators, the variable is called %s", environName(name))
		}
	}
	return v.replace(in, func(p placeholder) (string, error) { return v.reference(s, p) })
}

func (v *variables) reference(s *script, p placeholder) (string, error) {
	_, ours := v.values[p.name]
	place, reference := s.quoting[p.offset], "${"+environName(p.name)+"}"
	name, _, _ := strings.Cut(p.name, "-") // to a shell, ${a-b} is a with a default
	shells := s.own[name] || name == strings.ToUpper(name) || place == literalDocument || place == code
	if place == inert || !ours && shells {
		return p.String(), nil
	}
	found, err := v.lookUp(p)
	if err != nil {
		return "", err
	}
	switch place {
	case literalDocument:
		return "", errorAt(p.line, "%s is in a here-document that expands nothing; unquote its delimiter", p)
	case code:
		return "", text.Hint(errorAt(p.line, "%s would be run as code here", p),
			`inside single quotes, write "$%s"`, environName(p.name))
	case arithmetic:
		// There, bash evaluates a variable's value, commands included.
		number, err := strconv.ParseInt(found, 10, 64)
		if err != nil {
			return "", errorAt(p.line, "%s is used in arithmetic, and is no whole number", p)
		}
		return strconv.FormatInt(number, 10), nil
	case bare:
		return `"` + reference + `"`, nil
	case singleQuoted:
		return `'"` + reference + `"'`, nil
	}
	return reference, nil
}
