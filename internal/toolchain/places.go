package toolchain

import (
	"path/filepath"
	"strings"
)

// places turns a preset's paths into real ones. A variable wins over the tool's
// settings file, and that over the default.
type places struct {
	home       string
	getenv     func(string) string
	configured map[string]string
	defaults   map[string]string
}

func (d *detector) newPlaces(defaults map[string]string) *places {
	return &places{home: d.Home, getenv: d.Getenv, configured: map[string]string{}, defaults: defaults}
}

func xdgDefault(name string) string {
	switch name {
	case "XDG_CONFIG_HOME":
		return "~/.config"
	case "XDG_CACHE_HOME":
		return "~/.cache"
	case "XDG_DATA_HOME":
		return "~/.local/share"
	}
	return ""
}

func (p *places) onHost(path string) string { return p.expand(path, true) }

// inside is where a job looks for path. It has no XDG variables: they would send
// every program to folders that it cannot write.
func (p *places) inside(path string) string { return p.expand(path, false) }

func (p *places) expand(path string, xdg bool) string {
	first, rest, _ := strings.Cut(path, "/")
	name, isVariable := strings.CutPrefix(first, "$")
	switch {
	case first == "~":
		return filepath.Join(p.home, rest)
	case !isVariable:
		return path
	}
	values := []string{p.getenv(name), p.configured[name], p.defaults[name]}
	if fallback := xdgDefault(name); fallback != "" {
		if values[2] = fallback; !xdg {
			values[0] = ""
		}
	}
	for _, value := range values[:2] {
		value, _, _ = strings.Cut(value, ":") // of a list, as GOPATH is, the first is written to
		if filepath.IsAbs(value) || strings.HasPrefix(value, "~/") {
			return filepath.Join(p.expand(value, xdg), rest)
		}
	}
	return filepath.Join(p.expand(values[2], xdg), rest)
}
