package pipeline

import (
	"path"
	"slices"
	"strings"
)

// quoting is how a shell reads a place in a script.
type quoting uint8

const (
	bare quoting = iota
	doubleQuoted
	singleQuoted
	arithmetic
	literalDocument // a here-document with a quoted delimiter
	inert           // a comment, or the character after a backslash
	code            // what a shell parses again: the arguments of eval, trap and sh -c
)

const maxNesting = 100 // deeper quotes and brackets are read as text

// script is what must be known of a script to refer to a variable in it. It is
// no full parse: a place that it misjudges gets wrong quotes, but never a value.
type script struct {
	text     string
	quoting  []quoting       // of each byte
	own      map[string]bool // the variables that it sets
	modified map[int]string  // the name in each ${NAME:-word} and its kin, by offset

	at, depth int
	documents []string // the delimiters that wait for the end of the line, as written
}

func scan(text string) *script {
	s := &script{text: text, quoting: make([]quoting, len(text)), own: map[string]bool{}, modified: map[int]string{}}
	s.commands("")
	return s
}

// skip passes over a prefix, if it comes next.
func (s *script) skip(prefix string) bool {
	found := prefix != "" && strings.HasPrefix(s.text[s.at:], prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}

// take marks the bytes up to the next stop, and passes over them.
func (s *script) take(q quoting, stop string) {
	taken, _, _ := strings.Cut(s.text[s.at:], stop)
	s.mark(q, s.at, s.at+len(taken))
	s.at += len(taken)
}

func (s *script) mark(q quoting, from, to int) {
	for i := from; i < to; i++ {
		if s.quoting[i] != inert {
			s.quoting[i] = q
		}
	}
}

// commands reads unquoted text, up to and including end.
func (s *script) commands(end string) {
	var c command
	for start := s.at; s.at < len(s.text); {
		next, wordEnd := s.text[s.at], s.at
		ended := s.skip(end)
		switch {
		case ended:
		case next == '#' && s.at == start:
			s.take(inert, "\n")
		case s.skip("<<<"):
		case s.skip("<<"):
			s.delimiter()
		case s.skip("\n"):
			s.documentBodies()
		case s.skip("(("):
			s.nested(func() { s.quoted(arithmetic, "))") })
		case s.skip("("):
			s.nested(func() { s.commands(")") })
		case strings.IndexByte(" \t;&|)", next) >= 0:
			s.at++
		default:
			if s.piece(bare); s.at < len(s.text) {
				continue
			}
			wordEnd = s.at
		}
		if start < wordEnd {
			c.add(s, start, wordEnd)
		}
		if start = s.at; ended {
			return
		} else if strings.IndexByte("\n;&|)", next) >= 0 {
			c = command{inTest: c.inTest}
		}
	}
}

// quoted reads text in which only \, $ and ` are special, up to and including end.
func (s *script) quoted(q quoting, end string) {
	for s.at < len(s.text) && !s.skip(end) {
		if q == arithmetic && s.skip("(") {
			s.nested(func() { s.quoted(q, ")") })
		} else {
			s.piece(q)
		}
	}
}

func (s *script) nested(read func()) {
	if s.depth++; s.depth <= maxNesting {
		read()
	}
	s.depth--
}

// piece reads one character, or one construct that nests.
func (s *script) piece(q quoting) {
	s.quoting[s.at] = q
	switch start := s.at; {
	case s.skip(`\`):
		s.at = min(s.at+1, len(s.text))
		s.mark(inert, start, s.at)
	case s.skip("$(("):
		s.nested(func() { s.quoted(arithmetic, "))") })
	case s.skip("$("):
		s.nested(func() { s.commands(")") })
	case s.skip("`"):
		s.nested(func() { s.commands("`") })
	case s.skip("${"):
		s.parameter(start)
	case q == bare && s.skip(`"`):
		s.nested(func() { s.quoted(doubleQuoted, `"`) })
	case q == bare && s.skip("'"):
		s.take(singleQuoted, "'")
		s.skip("'")
	default:
		s.at++
	}
}

// parameter reads the name after a ${, and any arithmetic that follows it.
func (s *script) parameter(start int) {
	s.skip("#")
	rest := s.text[s.at:]
	n := strings.IndexFunc(rest, notInVariable)
	if n <= 0 {
		return
	}
	if rest[n] != '}' || s.at > start+len("${") {
		s.modified[start] = rest[:n]
	}
	if s.at += n; s.skip("}") {
		return
	}
	if s.skip("[") {
		s.nested(func() { s.quoted(arithmetic, "]") })
	}
	isDefault := s.skip(":-") || s.skip(":=") || s.skip(":+") || s.skip(":?")
	if !isDefault && s.skip(":") {
		s.nested(func() { s.quoted(arithmetic, "}") })
	}
}

func (s *script) delimiter() {
	s.skip("-")
	rest := strings.TrimLeft(s.text[s.at:], " \t")
	length := strings.IndexAny(rest, " \t\n;&|<>)")
	if length < 0 {
		length = len(rest)
	}
	s.documents, s.at = append(s.documents, rest[:length]), len(s.text)-len(rest)+length
}

func (s *script) documentBodies() {
	documents := s.documents
	s.documents = nil
	for _, written := range documents {
		delimiter := strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(written)
		for s.at < len(s.text) {
			line, _, _ := strings.Cut(s.text[s.at:], "\n")
			last := strings.TrimLeft(line, "\t") == delimiter
			if last || delimiter != written {
				s.take(literalDocument, "\n")
				s.skip("\n")
			} else {
				s.quoted(doubleQuoted, "\n")
			}
			if last {
				break
			}
		}
	}
}

// command follows the words of one command, for those that it evaluates or sets.
type command struct {
	name, last         string
	lastStart, lastEnd int
	inTest             bool // between [[ and ]]
	inShell            bool // among the options of a shell
	scriptNext         bool // after a -c: the next word that is no option is code
	integers           bool // after declare -i
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// hasOption reports whether a word is a group of short options with this letter in it.
func hasOption(word, letter string) bool {
	return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, letter)
}

func (c *command) add(s *script, start, end int) {
	word := s.text[start:end]
	name, _, assigns := strings.Cut(word, "=")
	assigns = assigns && (c.name == "" || isOneOf(c.name, "export local declare typeset readonly let"))
	const comparisons = "-eq -ne -lt -le -gt -ge"
	switch {
	case c.isScript(word), isOneOf(c.name, "eval trap"):
		s.mark(code, start, end)
	case c.name == "let", c.integers, c.inTest && isOneOf(c.last, comparisons):
		s.mark(arithmetic, start, end)
	case c.inTest && isOneOf(word, comparisons):
		s.mark(arithmetic, c.lastStart, c.lastEnd)
	case assigns && strings.Contains(name, "["):
		s.mark(arithmetic, start, start+len(name))
	case c.last == "for", isOneOf(c.name, "read getopts mapfile readarray local"):
		s.own[word] = true
	}
	if assigns {
		s.own[strings.TrimSuffix(name, "+")] = true
	} else if c.name == "" && !isOneOf(word, "if then elif else while until do { ! time command") {
		c.name = word
	}
	c.integers = c.integers || isOneOf(c.name, "declare typeset local") && hasOption(word, "i")
	c.inTest = word == "[[" || c.inTest && word != "]]"
	c.last, c.lastStart, c.lastEnd = word, start, end
}

// isScript must see each word in turn. It finds the one that sh -c, or a program
// whose -c calls that, would run.
func (c *command) isScript(word string) bool {
	isOption := strings.HasPrefix(word, "-") || hasOption(c.last, "o") // -o takes a word
	switch {
	case c.inShell && hasOption(word, "c"), word == "-c" && c.name == "flock":
		c.scriptNext = true
	case isOption:
	case c.scriptNext:
		c.inShell, c.scriptNext = false, false
		return true
	default:
		c.inShell = false
	}
	c.inShell = c.inShell || isOneOf(path.Base(word), "sh bash dash zsh")
	return false
}
