package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

// Load merges every layer. Later wins: the config, extra-config, a trusted
// project file, the profile, variables, flags.
func Load(request Request) (*Settings, error) {
	l := newLoader()
	if err := l.readLayers(request); err != nil {
		return nil, err
	}
	return l.inForce()
}

// CheckProfiles loads the config, and calls check with its settings and with
// those that each profile adds.
func CheckProfiles(request Request, check func(*Settings) error) error {
	l := newLoader()
	if err := l.readLayers(request); err != nil {
		return err
	}
	settings, err := l.inForce()
	if err == nil {
		err = cmp.Or(settings.Refusal, check(settings))
	}
	if err != nil {
		return err
	}
	// Of the top level, a profile is merged only with the tables that it refers to,
	// so that the cost grows in step with the file.
	tables := map[address][]*entry{}
	for _, e := range l.entries {
		table := address{section: e.section, member: e.member}
		tables[table] = append(tables[table], e)
	}
	for _, name := range settings.Profiles {
		own, err := l.profile(entry{text: name})
		var referred []*entry
		for _, e := range own {
			if e.key == "use-credentials" {
				referred = append(referred, tables[address{section: "credentials", member: strings.TrimSpace(e.text)}]...)
			} else if e.section != "" {
				referred = append(referred, tables[address{section: e.section, member: e.member}]...)
			}
		}
		if err == nil {
			err = l.settle(slices.Concat(referred, own, variableEntries(name)))
		}
		if err = cmp.Or(err, check(l.settings)); err != nil {
			return text.Hint(err, "that was with --profile %s", name)
		}
	}
	return nil
}

type loader struct {
	document
	// Until settle, settings only takes the values that are being checked.
	settings *Settings
	schema   schema
	dir      string   // where a file's relative path starts
	skipped  document // what --config or --no-config puts out of force
	files    []File
	flags    []*entry
	notices  []string
	refusal  error
}

func newLoader() *loader {
	settings := new(Settings)
	return &loader{settings: settings, schema: newSchema(settings)}
}

func (l *loader) inForce() (*Settings, error) {
	chosen, _ := last(slices.Concat(l.entries, l.flags), keyProfile)
	profile, err := l.profile(chosen)
	if err != nil {
		return nil, err
	}
	variables := variableEntries(chosen.text)
	if err := l.schema.set(variables...); err != nil { // even one that a flag overrides
		return nil, err
	}
	if err := l.settle(slices.Concat(l.entries, profile, variables, l.flags)); err != nil {
		return nil, err
	}
	s := *l.settings
	s.Files, s.Notices, s.Refusal, s.Profiles = l.files, l.notices, l.refusal, slices.Sorted(maps.Keys(l.profiles))
	s.Named.addDocument(l.document)
	s.Named.addDocument(l.skipped)
	return &s, l.checkCapsOnly(&s, chosen)
}

// settle fills settings anew from entries, which come weakest first.
func (l *loader) settle(entries []*entry) error {
	kept, err := l.schema.merge(entries)
	if err != nil {
		return err
	}
	*l.settings = Settings{inForce: kept}
	return cmp.Or(l.schema.set(kept...), l.settings.checkReferences())
}

// last finds the strongest entry of a top-level key.
func last(entries []*entry, key string) (entry, bool) {
	for _, e := range slices.Backward(entries) {
		if e.address == (address{key: key}) {
			return *e, true
		}
	}
	return entry{}, false
}

// maxExtends bounds a chain of profiles.
const maxExtends = 32

// profile returns the entries of the profile that an entry names, after those
// of the profiles that it extends.
func (l *loader) profile(link entry) ([]*entry, error) {
	var entries []*entry
	var chain []string
	for link.text != "" {
		own, ok := l.profiles[link.text]
		switch {
		case !ok:
			return nil, link.failed(missing("profile", link.text, l.profiles))
		case slices.Contains(chain, link.text):
			return nil, link.failed(fmt.Errorf("profiles extend each other in a circle: %s, %s",
				strings.Join(chain, ", "), link.text))
		case len(chain) == maxExtends:
			return nil, link.failed(fmt.Errorf("more than %d profiles extend one another", maxExtends))
		}
		chain = append(chain, link.text)
		entries = slices.Concat(own, entries)
		link, _ = last(own, keyExtends)
	}
	return entries, nil
}

func missing[T any](kind, name string, defined map[string]T) error {
	names := slices.Sorted(maps.Keys(defined))
	advice := "; the config has " + text.Line(strings.Join(names, ", "), 200)
	if len(names) == 0 {
		advice = "; the config has none (sylph-sbx config check shows the files)"
	}
	return fmt.Errorf("no %s %q%s", kind, name, cmp.Or(text.Suggest(name, names), advice))
}

// variableEntries reads the variables that override a profile, weakest first.
func variableEntries(profile string) []*entry {
	var entries []*entry
	read := func(name, key, unit string) {
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			return
		}
		if _, err := parseNumber(value); err == nil {
			value += unit
		}
		entries = append(entries, &entry{address: address{key: key}, text: value, origin: origin{name: name}})
	}
	prefixes := []string{"SYLPH_"}
	if profile != "" {
		prefixes = append(prefixes, "SYLPH_"+strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(profile))+"_")
	}
	for _, prefix := range prefixes {
		read(prefix+"CPUS", "cpus", "")
		read(prefix+"MEM_GB", "memory", "G")
	}
	return entries
}

// checkReferences finds what only the merged layers can show to be incomplete.
func (s *Settings) checkReferences() error {
	for _, e := range s.inForce {
		switch credential := s.Credentials[e.member]; {
		case e.key == "use-credentials":
			if _, ok := s.Credentials[strings.TrimSpace(e.text)]; !ok {
				return e.failed(missing("credential", e.text, s.Credentials))
			}
		case e.section == "credentials" && (credential.URL == "" || credential.File == ""):
			return fmt.Errorf("%s: credential %q needs both url and file", e.origin, e.member)
		case e.section == "actions" && s.Actions[e.member].Command == "":
			return fmt.Errorf("%s: action %q needs a command", e.origin, e.member)
		}
	}
	return nil
}
