package pipeline

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// quoting is how a shell reads a place in a script.
type quoting uint8

const (
	bare quoting = iota
	doubleQuoted
	singleQuoted
	arithmetic
	literalDocument // a here-document with a quoted delimiter
	inert           // a comment, or text that a backslash has made plain
	code            // what a shell parses again: the arguments of eval, trap and sh -c
)

// script is what must be known of a script to refer to a variable in it.
type script struct {
	text     string
	quoting  []quoting       // of each byte
	own      map[string]bool // the variables that it sets
	modified map[int]string  // the name in each ${NAME:-word} and its kin, by offset
}

func scan(text string) (*script, error) {
	tree, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	s := &script{text: text, quoting: make([]quoting, len(text)), own: map[string]bool{}, modified: map[int]string{}}
	for node := range syntax.Preorder(tree) {
		s.markQuoting(node)
		s.markArithmetic(node)
		s.noteVariables(node)
	}
	return s, nil
}

// mark sets the quoting of a node's bytes, but for those that have one to keep.
// The nodes inside it come later.
func (s *script) mark(node syntax.Node, q quoting, keep ...quoting) {
	for i := int(node.Pos().Offset()); i < min(int(node.End().Offset()), len(s.text)); i++ {
		if !slices.Contains(keep, s.quoting[i]) {
			s.quoting[i] = q
		}
	}
}

func (s *script) markQuoting(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.Comment, *syntax.Lit:
		s.mark(n, inert, literalDocument)
	case *syntax.DblQuoted:
		s.mark(n, doubleQuoted, code, arithmetic)
	case *syntax.SglQuoted:
		s.mark(n, singleQuoted, code, arithmetic)
	case *syntax.CmdSubst:
		s.mark(n, bare, code)
	case *syntax.Redirect:
		if n.Hdoc != nil && strings.ContainsAny(s.source(n.Word), `"'\`) {
			s.mark(n.Hdoc, literalDocument)
		} else if n.Hdoc != nil {
			s.mark(n.Hdoc, doubleQuoted, code)
		}
	case *syntax.CallExpr:
		for _, word := range s.evaluated(n.Args) {
			s.mark(word, code)
		}
	}
}

func (s *script) markArithmetic(node syntax.Node) {
	var places []syntax.Node
	switch n := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		places = append(places, n)
	case *syntax.Assign:
		places = append(places, n.Index)
	case *syntax.ArrayElem:
		places = append(places, n.Index)
	case *syntax.ParamExp:
		if places = append(places, n.Index); n.Slice != nil {
			places = append(places, n.Slice.Offset, n.Slice.Length)
		}
	case *syntax.BinaryTest:
		if isOneOf(n.Op.String(), "-eq -ne -lt -le -gt -ge") {
			places = append(places, n)
		}
	case *syntax.DeclClause:
		if slices.ContainsFunc(n.Args, func(arg *syntax.Assign) bool { return hasOption(s.source(arg), "i") }) {
			places = append(places, n)
		}
	}
	for _, place := range places {
		if place != nil {
			s.mark(place, arithmetic, code)
		}
	}
}

func (s *script) noteVariables(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.Assign:
		if n.Name != nil {
			s.own[n.Name.Value] = true
		}
	case *syntax.WordIter:
		s.own[n.Name.Value] = true
	case *syntax.BinaryArithm:
		if n.Op == syntax.Assgn {
			s.own[s.source(n.X)] = true
		}
	case *syntax.CallExpr:
		if len(n.Args) > 0 && isOneOf(n.Args[0].Lit(), "read getopts mapfile readarray") {
			for _, word := range n.Args[1:] {
				s.own[word.Lit()] = true
			}
		}
	case *syntax.ParamExp:
		// To a shell ${a-b} has a default, and to us it is one name.
		inside := strings.TrimSuffix(strings.TrimPrefix(s.source(n), "${"), "}")
		if !n.Short && n.Param != nil && checkVariable(inside) != nil {
			s.modified[int(n.Pos().Offset())] = n.Param.Value
		}
	}
}

func (s *script) source(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.text))
	return s.text[min(int(node.Pos().Offset()), end):end]
}

// evaluated returns the words of a command that a shell would parse again.
func (s *script) evaluated(words []*syntax.Word) []*syntax.Word {
	inShell, scriptNext, last := false, false, ""
	for i, word := range words {
		switch text := s.source(word); {
		case isOneOf(text, "eval trap") && (i == 0 || isOneOf(last, "command builtin")):
			return words[i+1:]
		case inShell && hasOption(text, "c"), text == "-c" && words[0].Lit() == "flock":
			scriptNext = true
		case strings.HasPrefix(text, "-") || hasOption(last, "o"): // -o takes a word
		case scriptNext:
			return words[i : i+1]
		default:
			inShell = isOneOf(path.Base(text), "sh bash dash zsh")
		}
		last = s.source(word)
	}
	return nil
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// hasOption reports whether a word is a group of short options with this letter in it.
func hasOption(word, letter string) bool {
	return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, letter)
}
