package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"sylph-sbx/internal/text"
)

// The limits of a pipeline, with its aliases and variables expanded.
const (
	maxFile     = 1 << 20
	maxExpanded = 16 << 20
	maxNodes    = 100_000
	maxDepth    = 32
	maxSteps    = 256
)

// lineError is a fault at a line of a file that its caller names.
type lineError struct {
	line int
	error
}

func (e lineError) Unwrap() error { return e.error }

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// faults are told together, a line each.
type faults []error

func (f faults) Error() string   { return errors.Join(f...).Error() }
func (f faults) Unwrap() []error { return f }

// inFile puts the place in front of an error.
func inFile(path string, err error) error {
	if several, ok := err.(faults); ok { //nolint:errorlint // a wrapped list has its place already
		placed := make(faults, len(several))
		for i, fault := range several {
			placed[i] = inFile(path, fault)
		}
		return placed
	}
	if at, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", text.Path(path), at.line, err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", text.Path(path), err)
	}
	return nil
}

// parseYAML returns the one document in data, with its aliases resolved.
func parseYAML(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, newExpansion(data).resolve(root, 0)
		case err != nil:
			return nil, syntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, errorAt(document.Line, "a second YAML document starts here; a file holds one pipeline")
		default:
			root = document.Content[0]
		}
	}
}

func syntaxError(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	place, cause, _ := strings.Cut(message, ": ")
	if line, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
		return text.Hint(errorAt(line, "not YAML: %s", cause), `indent with spaces, and quote text that has ": " in it`)
	}
	return fmt.Errorf("not YAML: %s", message)
}

// expansion counts a document as if each alias were written out.
type expansion struct {
	lines        [][]rune
	nodes, bytes int
}

func newExpansion(data []byte) *expansion {
	e := &expansion{}
	for line := range bytes.Lines(data) {
		e.lines = append(e.lines, bytes.Runes(line))
	}
	return e
}

func (e *expansion) resolve(n *yaml.Node, depth int) error {
	e.nodes, e.bytes = e.nodes+1, e.bytes+len(n.Value)
	if e.nodes > maxNodes || e.bytes > maxExpanded || depth > maxDepth {
		return errorAt(n.Line, "with its aliases written out, the file is over %d values, %s or %d levels",
			maxNodes, text.Bytes(maxExpanded), maxDepth)
	}
	if err := e.checkCutShort(n); err != nil {
		return err
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := e.resolve(n.Content[i], depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkCutShort refuses text of which YAML would silently drop a part.
func (e *expansion) checkCutShort(n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode || n.Style&^yaml.TaggedStyle != 0 {
		return nil
	}
	if len(n.LineComment) > 1 && unicode.IsDigit(rune(n.LineComment[1])) {
		return errorAt(n.Line, "YAML reads %q as a comment; put the text in quotes", text.Line(n.LineComment, 20))
	}
	// The library keeps no trace of a bare !, as in "verify: ! grep TODO".
	if n.Line <= len(e.lines) && n.Column <= len(e.lines[n.Line-1]) {
		if rest := e.lines[n.Line-1][n.Column-1:]; rest[0] == '!' && (len(rest) == 1 || rest[1] != '!') {
			return errorAt(n.Line, `YAML reads "!" as a tag; put the text in quotes`)
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// member is a key of a mapping with its value.
type member struct {
	key   string
	line  int
	value *yaml.Node
}

// members returns a mapping's own members, after those that it merges with <<
// and does not override.
func members(n *yaml.Node, what string) ([]member, error) {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		return nil, errorAt(n.Line, "%s must be lines of key: value", what)
	}
	var own, merged []member
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		m := member{pair[0].Value, pair[0].Line, pair[1]}
		if first, twice := seen[m.key]; twice {
			return nil, errorAt(m.line, "%q is already set on line %d", m.key, first)
		}
		seen[m.key] = m.line
		if pair[0].Tag == "!!merge" {
			for _, source := range items(m.value) {
				more, err := members(source, what)
				if err != nil {
					return nil, err
				}
				merged = append(merged, more...)
			}
		} else {
			own = append(own, m)
		}
	}
	merged = slices.DeleteFunc(merged, func(m member) bool {
		_, overridden := seen[m.key]
		seen[m.key] = m.line
		return overridden
	})
	return append(merged, own...), nil
}

// items returns a list's items. Any other value stands for a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case isNull(n):
		return nil
	}
	return []*yaml.Node{n}
}

// value is a scalar as it was written: 1.10 and no stay text.
type value struct {
	text  string
	line  int
	block bool // the lines of text are those of the file, from line on
}

// lineAt returns the line of an offset in the text.
func (v value) lineAt(offset int) int {
	if v.block {
		return v.line + strings.Count(v.text[:offset], "\n")
	}
	return v.line
}

func scalar(key string, n *yaml.Node) (value, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return value{}, errorAt(n.Line, "%s takes one value; if this is text, put it in quotes", key)
	case isNull(n):
		return value{line: n.Line}, nil
	case n.Style&yaml.LiteralStyle != 0:
		return value{n.Value, n.Line + 1, true}, nil
	}
	return value{text: n.Value, line: n.Line}, nil
}

func scalars(key string, n *yaml.Node) (values []value, err error) {
	for _, item := range items(n) {
		v, err := scalar("each entry of "+key, item)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}
