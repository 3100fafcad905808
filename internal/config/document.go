package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"sylph-sbx/internal/text"
)

const profilesTable = "profiles"

// A document is one or more config files, checked but not yet merged.
type document struct {
	entries  []*entry
	profiles map[string][]*entry
}

func (d *document) add(later document) {
	d.entries = append(d.entries, later.entries...)
	if d.profiles == nil {
		d.profiles = map[string][]*entry{}
	}
	for name, entries := range later.profiles {
		d.profiles[name] = append(d.profiles[name], entries...)
	}
}

// A decoder walks go-toml's syntax tree, because decoding into a struct loses
// the line of each value.
type decoder struct {
	document
	parser  unstable.Parser
	scratch schema // every value is parsed into it, used or not
	layer   Layer
	at      origin
	offset  int // of at.line
	seen    map[string]int
}

func decode(file File, data []byte, dir string, scratch schema) (document, error) {
	d := decoder{
		document: document{profiles: map[string][]*entry{}},
		scratch:  scratch,
		layer:    file.Layer,
		at:       origin{file: file.Path, line: 1, dir: dir},
		seen:     map[string]int{},
	}
	d.parser.Reset(data)
	var table []string
	for d.parser.NextExpression() {
		var err error
		switch node := d.parser.Expression(); node.Kind {
		case unstable.Table:
			table = d.path(nil, node)
			err = d.table(table)
		case unstable.ArrayTable:
			d.path(nil, node)
			err = d.errorf("a table's name stands in single brackets, not in [[ ]]")
		default:
			err = d.keyValue(table, node)
		}
		if err != nil {
			return document{}, err
		}
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](d.parser.Error()); ok {
		return document{}, d.syntaxError(syntax)
	}
	return d.document, d.parser.Error()
}

// syntaxError shows nothing of the line, which may hold a secret.
func (d *decoder) syntaxError(err *unstable.ParserError) error {
	if len(err.Highlight) > 0 {
		d.moveTo(d.parser.Range(err.Highlight))
	}
	if r, _ := utf8.DecodeRune(d.parser.Data()[d.offset:]); strings.ContainsRune("\u00a0“”‘’", r) {
		return d.errorf("%U is a no-break space or a curly quote; type a plain one in its place", r)
	}
	return text.Hint(d.errorf("not valid TOML: %s", text.Line(err.Message, 0)),
		`text stands in straight quotes: memory = "7G", ro = ["~/data"]`)
}

func (d *decoder) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.at, fmt.Errorf(format, args...))
}

// moveTo counts lines from the last position, which keeps a large file linear.
func (d *decoder) moveTo(r unstable.Range) {
	if to := int(r.Offset); to > d.offset {
		d.at.line += bytes.Count(d.parser.Data()[d.offset:to], []byte{'\n'})
		d.offset = to
	}
}

func (d *decoder) path(table []string, node *unstable.Node) []string {
	path := slices.Clip(table)
	for parts := node.Key(); parts.Next(); {
		d.moveTo(parts.Node().Raw)
		path = append(path, string(parts.Node().Data))
	}
	return path
}

// locate turns a dotted path into an address, whose key is empty for a table.
func (d *decoder) locate(path []string) (address, error) {
	id := strings.Join(path, "\x00")
	if line, twice := d.seen[id]; twice {
		return address{}, d.errorf("%q is already set on line %d; keep one", strings.Join(path, "."), line)
	}
	d.seen[id] = d.at.line
	if slices.Contains(path, "") {
		return address{}, d.errorf("a key has no name")
	}
	path, err := d.enterProfile(path)
	if err != nil || len(path) == 0 {
		return address{}, err
	}
	var a address
	if section, ok := d.scratch.sections[path[0]]; ok {
		a.section, path = path[0], path[1:]
		if section.named && len(path) > 0 {
			a.member, path = path[0], path[1:]
		}
	}
	if len(path) == 0 {
		return a, nil
	}
	a.key = path[0]
	if k := d.scratch.key(a); k == nil || k.flagOnly {
		return a, d.errorf("%w", d.scratch.unknown(a))
	}
	if len(path) > 1 && (a.key == keyProfile || a.key == "agent") {
		return a, d.errorf("%s is not a table; did you mean [%[1]ss.%s]?", a, text.Line(path[1], 40))
	}
	if len(path) > 1 {
		return a, d.notTable(a)
	}
	return a, d.checkPlace(a)
}

// enterProfile notes which profile a path lies in and returns the rest of it.
func (d *decoder) enterProfile(path []string) ([]string, error) {
	d.at.profile = ""
	if path[0] != profilesTable {
		return path, nil
	}
	if len(path) == 1 {
		return nil, nil
	}
	name, err := parseName(entry{text: path[1]})
	if err != nil {
		return nil, d.errorf("profile %w", err)
	}
	d.at.profile = name
	if _, ok := d.profiles[name]; !ok {
		d.profiles[name] = nil
	}
	return path[2:], nil
}

func (d *decoder) checkPlace(a address) error {
	inProfile := d.at.profile != ""
	switch {
	case a.key == keyExtra && (inProfile || d.layer != LayerConfig):
		return d.errorf("extra-config may be set only at the top of the main config; remove it here")
	case a.key == keyExtends && !inProfile:
		return d.errorf("extends belongs in a [profiles.NAME] table")
	case a.key == keyProfile && inProfile:
		return d.errorf("a profile cannot choose a profile; use extends, or move this above the first table")
	}
	return nil
}

func (d *decoder) notTable(a address) error {
	switch {
	case a.key == "env":
		return d.errorf(`env is a list, not a table; write env = ["NAME", "NAME=VALUE"]`)
	case d.scratch.key(a).shape == scalar:
		return d.errorf("%s takes one value, not a table", a)
	}
	return d.errorf("%s takes a list, not a table", a)
}

func (d *decoder) table(path []string) error {
	a, err := d.locate(path)
	if err == nil && a.key != "" {
		return d.notTable(a)
	}
	return err
}

func (d *decoder) keyValue(table []string, node *unstable.Node) error {
	path, value := d.path(table, node), node.Value()
	if value.Kind == unstable.InlineTable {
		err := d.table(path)
		for pairs := value.Children(); err == nil && pairs.Next(); {
			err = d.keyValue(path, pairs.Node())
		}
		return err
	}
	a, err := d.locate(path)
	switch {
	case err != nil:
		return err
	case a.key == "":
		return d.errorf("%[1]q must be a table; put its keys under [%[1]s]", text.Line(strings.Join(path, "."), 0))
	case value.Kind != unstable.Array:
		return d.value(a, value, 0)
	case d.scratch.key(a).shape == scalar:
		return d.errorf("%s takes one value, not a list", a)
	case d.scratch.key(a).emptyCounts && value.Child() == nil:
		return d.value(a, &unstable.Node{Kind: unstable.String}, 1)
	}
	for items, n := value.Children(), 1; err == nil && items.Next(); n++ {
		d.moveTo(items.Node().Raw)
		err = d.value(a, items.Node(), n)
	}
	return err
}

func (d *decoder) value(a address, node *unstable.Node, item int) error {
	e := &entry{address: a, text: string(node.Data), item: item, origin: d.at}
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		return d.errorf("the items of %s are text in quotes, not lists or tables", a)
	case unstable.Integer, unstable.Float:
		e.text = strings.ReplaceAll(e.text, "_", "")
	}
	if name := d.at.profile; name != "" {
		d.profiles[name] = append(d.profiles[name], e)
	} else {
		d.entries = append(d.entries, e)
	}
	return d.scratch.set(e)
}
