package toolchain

import (
	"bytes"
	"embed"
	"fmt"

	"github.com/pelletier/go-toml/v2"
)

//go:embed presets/*.toml
var presetFiles embed.FS

// index says what calls for each preset.
type index struct {
	Launchers []string
	Presets   []trigger
}

type trigger struct {
	Name              string
	Commands, Markers []string
}

// preset describes one toolchain. Its paths may start with ~, with an XDG
// variable or with one of its Places.
type preset struct {
	Places     map[string]string // the variables that move its folders, and their defaults
	Pass       []string          // variables that choose a registry or a kind of build
	Set        map[string]string
	Write      map[string]string // files for the private home
	ReadOnly   []string          `toml:"read-only"`
	Hide       []string
	Prefixes   []prefix
	Settings   settings
	Caches     []cacheRule
	Installers []installer
}

// prefix recognises an installation whose bin folder is on PATH.
type prefix struct {
	Sign  string   // a path that only such an installation has
	Parts []string // what to show of it
}

// settings are the files that a job gets filtered copies of.
type settings struct {
	Format       string // "ini" or "toml", for a file whose name does not end in .toml
	Files        []string
	AboveProject []string `toml:"above-project"` // looked for in each folder above the project
	PlacePrefix  string   `toml:"place-prefix"`  // makes a key the name of the place that it sets
	PathKeys     []string `toml:"path-keys"`     // their values are paths to show
	DropKeys     []string `toml:"drop-keys"`
}

type cacheRule struct {
	Name, Path, Lockfile string
	IfPresent            bool `toml:"if-present"` // only for those who use the tool on the host
}

type installer struct {
	Command, Into string
	Unless        []string // starts of the words that send it elsewhere
}

// load parses an embedded file. Tests load each, so it cannot fail in a release.
func load[T any](name string) *T {
	var value T
	source, err := presetFiles.ReadFile("presets/" + name + ".toml")
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(source)).DisallowUnknownFields().Decode(&value)
	}
	if err != nil {
		panic(fmt.Sprintf("the %s preset: %v", name, err))
	}
	return &value
}
