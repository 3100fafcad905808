package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
)

// An entry is one value as it was written, in a file, a variable or a flag.
// Every layer is a list of entries; a TOML list gives one for each item.
type entry struct {
	address
	text   string
	item   int // the place in a TOML list, from 1; 0 outside a list
	origin origin
}

// An address names a key: memory, budget.memory or agents.claude.args.
type address struct{ section, member, key string }

func (a address) String() string {
	member := a.member
	if member != "" && strings.ContainsFunc(member, func(r rune) bool { return text.NotInName(r) || r == '.' }) {
		member = strconv.Quote(member)
	}
	parts := []string{a.section, member, a.key}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

// An origin is a line of a file, or else a flag or a variable.
type origin struct {
	file    string
	line    int
	profile string
	name    string // of the flag or variable
	dir     string // where a relative path starts
}

func (o origin) String() string {
	if o.file == "" {
		return o.name
	}
	return text.Path(o.file) + ":" + strconv.Itoa(o.line)
}

// rule names the entry for someone who asks why a path is visible.
func (e entry) rule() string {
	if e.origin.file == "" {
		return e.origin.name
	}
	return e.key + " at " + e.origin.String()
}

func (e entry) failed(err error) error {
	if e.origin.file == "" {
		return fmt.Errorf("%s: %w", e.origin, err)
	}
	return fmt.Errorf("%s: %s: %w", e.origin, e.address, err)
}

// A schema is every key, tied to the fields of one Settings.
type schema struct {
	top      []key
	sections map[string]section
}

// A section is a TOML table. keys also returns what stores a changed member.
type section struct {
	named bool // it holds a table for each member: [agents.NAME]
	keys  func(member string) (keys []key, store func())
}

func newSchema(s *Settings) schema {
	return schema{
		top: append(runKeys(s), sessionKeys(&s.Session)...),
		sections: map[string]section{
			"budget":      {keys: func(string) ([]key, func()) { return budgetKeys(&s.Budget), func() {} }},
			"agents":      members(&s.Agents, agentKeys),
			"credentials": members(&s.Credentials, credentialKeys),
			"prices":      members(&s.Prices, priceKeys),
			"presets":     members(&s.Presets, presetKeys),
			"actions":     members(&s.Actions, actionKeys),
		},
	}
}

func members[T any](all *map[string]T, keys func(*T) []key) section {
	return section{named: true, keys: func(name string) ([]key, func()) {
		member := (*all)[name]
		return keys(&member), func() {
			if *all == nil {
				*all = map[string]T{}
			}
			(*all)[name] = member
		}
	}}
}

func (s schema) keysAt(a address) (keys []key, store func()) {
	if a.section != "" {
		return s.sections[a.section].keys(a.member)
	}
	return s.top, func() {}
}

func findKey(keys []key, name string) *key {
	for i := range keys {
		if keys[i].name == name {
			return &keys[i]
		}
	}
	return nil
}

// key returns nil for an unknown address.
func (s schema) key(a address) *key {
	keys, _ := s.keysAt(a)
	return findKey(keys, a.key)
}

func (s schema) set(entries ...*entry) error {
	for _, e := range entries {
		keys, store := s.keysAt(e.address)
		if err := findKey(keys, e.key).set(*e); err != nil {
			return e.failed(err)
		}
		store()
	}
	return nil
}

// unknown explains an address that a file may not use.
func (s schema) unknown(a address) error {
	keys, _ := s.keysAt(a)
	var known []string
	for _, k := range keys {
		switch {
		case k.flagOnly && k.name == a.key:
			return fmt.Errorf("%q is not a key; use the flag --%s", a.key, k.flag)
		case k.flag == a.key:
			return fmt.Errorf("unknown key %q; did you mean %q?", a.key, k.name)
		case !k.flagOnly:
			known = append(known, k.name)
		}
	}
	if a.section == "" {
		known = append(append(known, profilesTable), slices.Sorted(maps.Keys(s.sections))...)
		return fmt.Errorf("unknown key %q%s", a.key,
			cmp.Or(text.Suggest(a.key, known), "; docs/configuration.md lists the keys"))
	}
	advice := cmp.Or(text.Suggest(a.key, known), "; it takes "+strings.Join(known, ", "))
	if s.key(address{key: a.key}) != nil {
		advice = "; move it above that table's header"
	}
	return fmt.Errorf("unknown key %q in [%s]%s", a.key, address{section: a.section, member: a.member}, advice)
}

// merge returns the entries that stay in force, given all of them weakest
// first: scalars replace and lists append.
func (s schema) merge(entries []*entry) ([]*entry, error) {
	kept := make([]*entry, 0, len(entries))
	settled := make(map[address]*entry, len(entries))
	for _, e := range slices.Backward(entries) {
		k := s.key(e.address)
		if later, ok := settled[address{e.section, e.member, k.rival}]; ok {
			if later.origin.file == e.origin.file && later.origin.profile == e.origin.profile {
				return nil, fmt.Errorf("%s and %s exclude each other; give one", e.rule(), later.rule())
			}
			continue
		}
		if _, ok := settled[e.address]; ok {
			continue
		}
		kept = append(kept, e)
		if k.shape != list && e.item <= 1 {
			settled[e.address] = e
		}
	}
	slices.Reverse(kept)
	return kept, nil
}
