package pipeline

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"sylph-sbx/internal/text"
)

// The limits of a script that has a placeholder, and so has to be parsed.
const (
	maxScript  = 128 << 10
	maxNesting = 1000 // opening brackets bound how deep the parser recurses
)

// quoting is how the shell reads a place in a script.
type quoting int

const (
	bare quoting = iota
	doubleQuoted
	singleQuoted
	arithmetic
	literalDocument // a here-document with a quoted delimiter
	comment
	code // what another shell will parse: the arguments of eval and sh -c
)

// script is what must be known of a script to refer to a variable in it.
type script struct {
	quoting    []quoting    // of each byte
	expansions map[int]bool // the offsets at which the shell expands ${...}
	own        map[string]bool
	modified   []*syntax.Lit // the names in ${NAME:-word} and its kin
}

// inScript turns each ${NAME} into a reference to a variable of the environment,
// quoted to suit its place. No value enters the script, so none can become code
// unless the script itself hands it to an interpreter.
func (v *variables) inScript(in value) (string, error) {
	if !strings.Contains(in.text, "${") {
		return in.text, nil
	}
	s, err := parseScript(in)
	if err != nil {
		return "", err
	}
	for _, name := range s.modified {
		if _, ours := v.values[name.Value]; ours && !s.own[name.Value] {
			return "", text.Hint(errorAt(in.lineAt(int(name.Pos().Offset())), "only a plain ${%s} is replaced", name.Value),
				"for the shell's own operators, the variable is called %s", environName(name.Value))
		}
	}
	return v.replace(in, func(p placeholder) (string, error) { return v.reference(s, p) })
}

func (v *variables) reference(s *script, p placeholder) (string, error) {
	_, ours := v.values[p.name]
	place, reference := s.quoting[p.offset], "${"+environName(p.name)+"}"
	name, _, _ := strings.Cut(p.name, "-") // to a shell, ${a-b} is a with a default
	shells := s.own[name] || name == strings.ToUpper(name) || place == literalDocument || place == code
	escaped := place <= doubleQuoted && !s.expansions[p.offset]
	if place == comment || escaped || !ours && shells {
		return p.String(), nil
	}
	found, err := v.lookUp(p)
	switch {
	case err != nil:
		return "", err
	case place == literalDocument:
		return "", errorAt(p.line, "%s is in a here-document that expands nothing; unquote its delimiter", p)
	case place == code:
		return "", text.Hint(errorAt(p.line, "%s would be run as code here", p),
			`inside single quotes, write "$%s"`, environName(p.name))
	case place == arithmetic:
		// There, bash evaluates a variable's value, commands included.
		if _, err := strconv.ParseInt(found, 10, 64); err != nil {
			return "", errorAt(p.line, "%s is used in arithmetic, and is no whole number", p)
		}
	case place == bare:
		reference = `"` + reference + `"`
	case place == singleQuoted:
		reference = `'"` + reference + `"'`
	}
	return reference, nil
}

func parseScript(in value) (*script, error) {
	if len(in.text) > maxScript || nesting(in.text) > maxNesting {
		return nil, errorAt(in.line, "a script with ${...} in it is limited to %s and %d levels", text.Bytes(maxScript), maxNesting)
	}
	// The parser would take a carriage return for a space, unlike the shell.
	source := strings.NewReplacer("\r", "_", "\x00", "_").Replace(in.text)
	tree, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if at, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, errorAt(in.lineAt(min(int(at.Pos.Offset()), len(in.text))), "the script is broken: %s", at.Text)
	} else if err != nil {
		return nil, errorAt(in.line, "the script is broken: %w", err)
	}
	s := &script{quoting: make([]quoting, len(in.text)), expansions: map[int]bool{}, own: map[string]bool{}}
	syntax.Walk(tree, func(node syntax.Node) bool {
		s.markQuoting(node)
		s.noteNames(node)
		return true
	})
	return s, nil
}

func nesting(script string) (deepest int) {
	depth := 0
	for _, c := range script {
		if strings.ContainsRune("({[", c) {
			depth++
		} else if strings.ContainsRune(")}]", c) {
			depth = max(depth-1, 0)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// mark is called for outer nodes first, so that the innermost wins. Only a new
// command leaves arithmetic, and nothing leaves code.
func (s *script) mark(node syntax.Node, q quoting) {
	for i := int(node.Pos().Offset()); i < min(int(node.End().Offset()), len(s.quoting)); i++ {
		if s.quoting[i] != code && (s.quoting[i] != arithmetic || q == bare) {
			s.quoting[i] = q
		}
	}
}

func (s *script) markQuoting(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.Comment:
		s.mark(n, comment)
	case *syntax.SglQuoted:
		s.mark(n, singleQuoted)
	case *syntax.DblQuoted:
		s.mark(n, doubleQuoted)
	case *syntax.CmdSubst:
		s.mark(n, bare)
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		s.mark(n, arithmetic)
	case *syntax.BinaryTest:
		if n.Op >= syntax.TsEql && n.Op <= syntax.TsGtr {
			s.mark(n, arithmetic)
		}
	case *syntax.Redirect:
		if n.Hdoc == nil {
			break
		}
		s.mark(n.Hdoc, doubleQuoted)
		if delimiter := n.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
			s.mark(n.Hdoc, literalDocument)
		}
	case *syntax.CallExpr:
		for _, argument := range codeArguments(n.Args) {
			s.mark(argument, code)
		}
	}
}

func codeArguments(words []*syntax.Word) []*syntax.Word {
	if len(words) > 0 && words[0].Lit() == "eval" {
		return words
	}
	for i := range len(words) - 2 {
		option := words[i+1].Lit()
		if slices.Contains([]string{"sh", "bash", "dash", "zsh"}, path.Base(words[i].Lit())) &&
			strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c") {
			return words[i+2 : i+3]
		}
	}
	return nil
}

func (s *script) noteNames(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.ParamExp:
		s.expansions[int(n.Pos().Offset())] = true
		hasDash := n.Exp != nil && n.Exp.Op == syntax.DefaultUnset // ${base-branch}
		if n.Param != nil && !n.Short && !hasDash && n.End().Offset()-n.Pos().Offset() != uint(len("${}"+n.Param.Value)) {
			s.modified = append(s.modified, n.Param)
		}
	case *syntax.Assign:
		if n.Name != nil {
			s.own[n.Name.Value] = true
		}
	case *syntax.WordIter:
		s.own[n.Name.Value] = true
	case *syntax.CallExpr:
		if len(n.Args) > 0 && slices.Contains([]string{"read", "getopts", "mapfile", "readarray"}, n.Args[0].Lit()) {
			for _, word := range n.Args[1:] {
				s.own[word.Lit()] = true
			}
		}
	}
}
