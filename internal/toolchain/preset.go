package toolchain

import (
	"slices"
	"strings"

	"sylph-sbx/internal/config"
)

// A preset describes one toolchain. Its paths may start with ~ or with a variable.
type preset struct {
	name string
	// It is called for when the command line has one of its commands, or the project
	// one of its markers: a file's name, *.EXT, or FILE:WORD for a file with that word.
	commands, markers words

	pass    words // variables that steer it, as NAME or PREFIX*, in either case
	outputs words // variables that pass only if the job can write where they point
	places  []place
	set     []Variable // unless the user has set them; a value may be a path
	write   []file     // for the private home

	readOnly   []string
	ifCalled   []string // read-only too, but not worth a bind in other builds
	hide       []string
	prefixes   []prefix
	settings   settings
	caches     []cacheRule
	installers []installer
}

// words are names with blanks between.
type words string

func (w words) has(name string) bool { return w.any(func(word string) bool { return word == name }) }

func (w words) any(matches func(string) bool) bool {
	for word := range strings.FieldsSeq(string(w)) {
		if matches(word) {
			return true
		}
	}
	return false
}

// A place is a folder or file that a variable, or a key of the settings, can move.
type place struct {
	variable, key, fallback string
	legacy                  string // wins over fallback if it exists
}

type file struct{ path, content string }

// A prefix is a kind of installation with a bin folder.
type prefix struct {
	sign     string // a path that only such an installation has
	parts    words  // what to show of it; * stands for any text
	settings string // its own file of those, if any
}

// settings are the files that a job gets filtered copies of.
type settings struct {
	files        []string
	aboveProject words // looked for in each folder above the project
	pathKeys     words // their values are paths to show
	includeKeys  words // their values are more files
	dropKeys     words
	// unsafe judges the keys of a tool whose secrets go by any name.
	unsafe func(key, value string) bool
	// programs are settings written as code, which no filter can judge.
	programs []string
}

type cacheRule struct {
	name, path, lockfile string
	ifPresent            bool   // only for those who have it on the host
	ifSet                string // only for those who set this variable
	lock                 string // a file beside it, which the tool locks to guard it
}

type installer struct {
	command, into string
	unless        words // starts of the words that send it elsewhere
}

// allPresets puts the user's presets after ours.
func allPresets(own map[string]config.Preset) []preset {
	all := slices.Clip(presets)
	for name, p := range own {
		made := preset{
			name: name, commands: words(strings.Join(p.Commands, " ")), markers: words(strings.Join(p.Markers, " ")),
			pass: words(strings.Join(p.Pass, " ")), readOnly: p.ReadOnly, settings: settings{files: p.Settings},
		}
		for _, path := range p.Caches {
			made.caches = append(made.caches, cacheRule{name: "own-" + digest(path), path: path})
		}
		all = append(all, made)
	}
	slices.SortFunc(all[len(presets):], func(a, b preset) int { return strings.Compare(a.name, b.name) })
	return all
}
