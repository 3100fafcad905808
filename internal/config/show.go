package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Value is one value as it was written, or one item of a list, with secrets
// redacted.
type Value struct {
	Key     string `json:"key"`
	Value   string `json:"value"`
	Origin  string `json:"origin"`            // a file and line, a variable, a flag, or "default"
	Profile string `json:"profile,omitempty"` // the profile that holds it
}

// Values lists what is in force, defaults too, sorted by key.
func (s *Settings) Values() []Value {
	schema := newSchema(new(Settings))
	values := schema.describe(s.inForce)
	for _, table := range []string{"", "budget"} {
		keys, _ := schema.keysAt(address{section: table})
		for _, k := range keys {
			a := address{section: table, key: k.name}
			if k.fallback != "" && !slices.ContainsFunc(s.inForce, func(e *entry) bool { return e.address == a }) {
				values = append(values, Value{Key: a.String(), Value: k.fallback, Origin: "default"})
			}
		}
	}
	slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(a.Key, b.Key) })
	return values
}

func (s schema) describeDocument(doc document) []Value {
	values := s.describe(doc.entries)
	for _, name := range slices.Sorted(maps.Keys(doc.profiles)) {
		values = append(values, s.describe(doc.profiles[name])...)
	}
	return values
}

func (s schema) describe(entries []*entry) []Value {
	values := []Value{}
	for _, e := range entries {
		if k := s.key(e.address); !k.flagOnly {
			values = append(values, Value{e.String(), shown(e, k), e.origin.String(), e.origin.profile})
		}
	}
	return values
}

func shown(e *entry, k *key) string {
	if e.key == "env" {
		if name, _, literal := strings.Cut(e.text, "="); literal {
			return name + "=" + redacted
		}
		return e.text
	}
	if k.secret {
		return redacted
	}
	if u, err := url.Parse(e.text); err == nil && u.User != nil && u.Scheme != "ssh" {
		u.User = nil
		return strings.Replace(u.String(), "//", "//"+redacted+"@", 1)
	}
	return e.text
}
