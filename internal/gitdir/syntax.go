package gitdir

import (
	"fmt"
	"strings"

	"sylph-sbx/internal/text"
)

// blanks are what git counts as white space within a line.
const blanks = " \t\r"

// configScanner follows the grammar in git-config(1) exactly. The Go libraries
// for it refuse files that git takes, and whatever is read otherwise than git
// reads it is a setting that a job could slip past the audit.
type configScanner struct{ rest string }

// ScanConfig calls each for the settings of a git config file, in order, up to
// the first error. A name without a value has the value "true".
func ScanConfig(file, content string, each func(section, subsection, name, value string)) error {
	content = strings.ReplaceAll(strings.TrimPrefix(content, "\ufeff"), "\r\n", "\n")
	s := configScanner{content}
	var header string
	for ok := !strings.Contains(content, "\x00"); ok; {
		s.rest = strings.TrimLeft(s.rest, blanks+"\n")
		switch {
		case s.rest == "":
			return nil
		case s.skip("#") || s.skip(";"):
			s.skipLine()
		case s.skip("["):
			header, ok = s.header()
		default:
			var name, value string
			if name, value, ok = s.setting(); ok {
				section, subsection, _ := strings.Cut(header, ".")
				each(section, subsection, name, value)
			}
		}
	}
	line := 1 + strings.Count(strings.TrimSuffix(content[:len(content)-len(s.rest)], "\n"), "\n")
	return fmt.Errorf("%s:%d: this is not git's config syntax", text.Path(file), line)
}

func (s *configScanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *configScanner) skipLine() { _, s.rest, _ = strings.Cut(s.rest, "\n") }

// next takes one byte. The end of the file ends a line too.
func (s *configScanner) next() byte {
	if s.rest == "" {
		return '\n'
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// word takes letters, digits and the given marks, and returns them in lower case.
func (s *configScanner) word(marks string) string {
	start := s.rest
	s.rest = strings.TrimLeftFunc(start, func(r rune) bool {
		return isLetter(r) || '0' <= r && r <= '9' || strings.ContainsRune(marks, r)
	})
	return strings.ToLower(start[:len(start)-len(s.rest)])
}

// header reads what follows a "[", and returns SECTION or SECTION.SUBSECTION.
func (s *configScanner) header() (string, bool) {
	header := []byte(s.word("-."))
	if s.skip("]") {
		return string(header), len(header) > 0
	}
	before := len(s.rest)
	if s.rest = strings.TrimLeft(s.rest, blanks); len(s.rest) == before || !s.skip(`"`) {
		return "", false
	}
	for header = append(header, '.'); !s.skip(`"`); {
		s.skip(`\`)
		c := s.next()
		if c == '\n' {
			return "", false
		}
		header = append(header, c)
	}
	return string(header), s.skip("]")
}

func (s *configScanner) setting() (name, value string, ok bool) {
	if name = s.word("-"); name == "" || !isLetter(rune(name[0])) {
		return "", "", false
	}
	if s.rest = strings.TrimLeft(s.rest, " \t"); !s.skip("=") {
		return name, "true", s.next() == '\n'
	}
	value, ok = s.value()
	return name, value, ok
}

func (s *configScanner) value() (string, bool) {
	var value []byte
	end, quoted := 0, false // end leaves out the blanks that trail
	for {
		switch c := s.next(); {
		case c == '\n':
			return string(value[:end]), !quoted
		case !quoted && (c == '#' || c == ';'):
			s.skipLine()
			return string(value[:end]), true
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		default:
			c = s.next()
			if at := strings.IndexByte(`ntb"\`, c); at >= 0 {
				value = append(value, "\n\t\b\"\\"[at])
			} else if c != '\n' { // which joins two lines
				return "", false
			}
		}
		end = len(value)
	}
}
