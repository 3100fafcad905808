package image

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"sylph-sbx/internal/text"
)

// A build runs on the host, under no cap, and a variable can double in each line.
const (
	maxExpansion  = 2 << 20  // of one word or here-document
	maxExpansions = 32 << 20 // of a whole Dockerfile
	maxReferences = 5000     // in one word or here-document
	maxVariables  = 1000
)

var (
	reference = regexp.MustCompile(`^\$\{?(\pN+|[\pL\pN_]+|.)(//)?`)
	// plainReplacement ends a ${NAME//OLD/NEW} that has no other variable in it.
	plainReplacement = regexp.MustCompile("^[^$}'\"\\\\`]*}")
)

// An expander puts variables into words, within limits.
type expander struct {
	escape rune
	spent  int
}

// word also removes quotes and escapes.
func (e *expander) word(word string, env variables) (string, error) {
	return e.process(shell.NewLex(e.escape), word, env)
}

// document leaves the quotes of a here-document alone.
func (e *expander) document(content string, env variables) (string, error) {
	lexer := shell.NewLex(e.escape)
	lexer.SkipProcessQuotes = true
	return e.process(lexer, content, env)
}

func (e *expander) process(lexer *shell.Lex, word string, env variables) (string, error) {
	if strings.Count(word, "$") > maxReferences {
		return "", fmt.Errorf("it names variables over %d times, which is the limit", maxReferences)
	}
	if longestExpansion(word, env) > maxExpansion {
		return "", fmt.Errorf("its variables could expand to over %s, which is the limit", text.Bytes(maxExpansion))
	}
	expanded, _, err := lexer.ProcessWord(word, env)
	if e.spent += len(expanded); e.spent > maxExpansions {
		return "", fmt.Errorf("the file's variables expand to over %s in all, which is the limit", text.Bytes(maxExpansions))
	}
	return expanded, err
}

// longestExpansion is an upper bound, since the lexer cannot be stopped midway.
// A replacement may be put in once for each byte of the value.
func longestExpansion(word string, env variables) float64 {
	size, factor := float64(len(word)), 1.0
	for at := range word {
		if word[at] != '$' {
			continue
		}
		match := reference.FindStringSubmatch(word[at:])
		if match == nil {
			continue
		}
		value, _ := env.Get(match[1])
		size += float64(len(value))
		if match[2] == "" {
			continue
		}
		if plain := plainReplacement.FindString(word[at+len(match[0]):]); plain != "" {
			size += float64((len(value) + 1) * len(plain))
		} else {
			factor *= float64(len(value) + 2)
		}
	}
	return size * factor
}

// variables are entries of NAME=VALUE, of which a later one wins.
type variables []string

// Get is for the lexer, as is Keys.
func (v variables) Get(name string) (string, bool) {
	for _, entry := range slices.Backward(v) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

func (v variables) Keys() (names []string) {
	for _, entry := range v {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// set leaves other holders of the old list with the old list.
func (v *variables) set(name, value string) error {
	others := slices.DeleteFunc(slices.Clone(*v), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	switch {
	case name == "" || strings.Contains(name, "="):
		return fmt.Errorf("%q is no name for a variable", text.Line(name, 40))
	case len(others) >= maxVariables:
		return fmt.Errorf("there are over %d variables, which is the limit", maxVariables)
	}
	*v = append(others, name+"="+value)
	return nil
}
