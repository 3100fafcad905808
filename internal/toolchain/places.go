package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/overlay"
)

var xdgPlaces = []place{
	{variable: "XDG_CONFIG_HOME", fallback: "~/.config"}, {variable: "XDG_CACHE_HOME", fallback: "~/.cache"},
	{variable: "XDG_DATA_HOME", fallback: "~/.local/share"}, {variable: "XDG_STATE_HOME", fallback: "~/.local/state"},
}

// places turns a preset's paths into real ones. A variable wins over the tool's
// settings, and those over the default.
type places struct {
	*detector
	known      []place
	configured map[string]string
}

func (d *detector) newPlaces(presets []preset) *places {
	p := &places{d, slices.Clone(xdgPlaces), map[string]string{}}
	for i := range presets {
		p.known = append(p.known, presets[i].places...)
	}
	return p
}

// onHost returns "" for a path that starts with a variable that has no value.
func (p *places) onHost(path string) string { return p.expand(path, false) }

// inside is where a job looks for path.
func (p *places) inside(path string) string { return p.expand(path, true) }

func (p *places) expand(path string, inside bool) string {
	first, rest, _ := strings.Cut(path, "/")
	name, isVariable := strings.CutPrefix(first, "$")
	switch {
	case first == "~":
		return filepath.Join(p.Home, rest)
	case !isVariable:
		return path
	}
	value := cmp.Or(p.Getenv(name), p.Getenv(strings.ToUpper(name)))
	// An XDG folder elsewhere would be one that no program of the job can write.
	if inside && strings.HasPrefix(name, "XDG_") && (p.Bare || !overlay.Within(p.Home, value) && !overlay.Within(p.Project, value)) {
		value = ""
	}
	for _, value := range []string{value, p.configured[name]} {
		value, _, _ = strings.Cut(value, ":") // of a list, as GOPATH is, the first is written to
		if filepath.IsAbs(value) || strings.HasPrefix(value, "~/") {
			return filepath.Join(p.expand(value, inside), rest)
		}
	}
	for _, place := range p.known {
		if place.variable != name || place.fallback == "" {
			continue
		}
		if place.legacy != "" && p.Root == "" && p.exists(p.onHost(place.legacy)) {
			place.fallback = place.legacy
		}
		return filepath.Join(p.expand(place.fallback, inside), rest)
	}
	return ""
}

// configure notes a key of a tool's settings, if it moves one of its places.
func (p *places) configure(own []place, key, value string) {
	for _, place := range own {
		if words(place.key).has(key) {
			p.configured[place.variable] = strings.Replace(value, "${user.home}", "~", 1)
		}
	}
}

// fill puts the places in for each ${NAME} of text.
func (p *places) fill(text string) string {
	return os.Expand(text, func(name string) string { return p.inside("$" + name) })
}
