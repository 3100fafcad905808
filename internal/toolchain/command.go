package toolchain

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const (
	maxWords      = 1000 // of a command line; what follows is files
	maxSubfolders = 200  // of the project's root, to look into
	maxNamed      = 8
	maxRecipes    = 30
)

// simpleCommands splits a command line roughly as a shell would, the scripts in
// its arguments too. A mistake costs a mount or a remark, never confinement.
func simpleCommands(argv []string) [][]string {
	var commands [][]string
	line, count := strings.Join(argv[:min(len(argv), maxWords)], " "), 0
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"'", r) })
		commands = append(commands, words[:min(len(words), maxWords-count)])
		if count += len(words); count >= maxWords {
			break
		}
	}
	return commands
}

// programName makes python of /usr/bin/python3.12, and gcc of gcc-14.
func programName(word string) string { return strings.TrimRight(filepath.Base(word), "0123456789.-") }

// A survey says what a command and its project call for.
type survey struct {
	presets   []preset
	commands  [][]string
	programs  map[string]bool // each word of commands, as a program's name
	called    map[string]bool // the presets that the command or the project names
	builds    bool            // the command is, or may start, a preset's tool
	folders   []*folder       // those of the project that it may build in
	mentioned map[string]bool
}

// A folder of the project, listed once for all markers.
type folder struct {
	path    string
	entries []os.DirEntry // sorted
	listed  bool
	heads   map[string]string
}

func (d *detector) look() {
	d.survey = survey{presets: allPresets(d.Presets), commands: simpleCommands(d.Argv), programs: map[string]bool{}, called: map[string]bool{}}
	for _, word := range slices.Concat(d.commands...) {
		d.programs[filepath.Base(word)], d.programs[programName(word)] = true, true
	}
	d.builds = d.AnyCommand || d.startsOthers()
	d.listFolders(d.builds)
	for i := range d.presets {
		p := &d.presets[i]
		named := p.commands.any(func(command string) bool { return d.programs[command] })
		d.builds = d.builds || named
		d.called[p.name] = named || p.markers.any(func(marker string) bool {
			return slices.ContainsFunc(d.folders, func(f *folder) bool { return d.holds(f, marker) })
		})
	}
}

// startsOthers reports whether the command is a launcher, a script such as
// fakeroot, or no part of the system, as a tool from a manager's folder is.
func (d *detector) startsOthers() bool {
	if len(d.Argv) == 0 || launchers.has(programName(d.Argv[0])) {
		return true
	}
	program := d.Argv[0]
	if !strings.Contains(program, "/") {
		dirs := filepath.SplitList(d.Getenv("PATH"))
		if found := slices.IndexFunc(dirs, func(dir string) bool { return d.exists(d.Root + dir + "/" + program) }); found >= 0 {
			program = dirs[found] + "/" + program
		}
	}
	if !words("/usr/bin /bin /usr/sbin /sbin").has(filepath.Dir(program)) {
		return true
	}
	start, _ := untrusted.Head(os.OpenFile, d.Root+program, 2)
	return string(start) == "#!"
}

// listFolders finds where to look for markers: from the working folder up to the
// project's root and, if wide, one level below that root.
func (d *detector) listFolders(wide bool) {
	add := func(path string) {
		if !slices.ContainsFunc(d.folders, func(f *folder) bool { return f.path == path }) {
			f := &folder{path: path, heads: map[string]string{}}
			f.entries, f.listed = d.list(path)
			d.folders = append(d.folders, f)
		}
	}
	if d.Project == "" {
		return
	}
	add(d.Project)
	for dir := d.Dir; overlay.Within(d.Project, dir) && len(dir) > len(d.Project); dir = filepath.Dir(dir) {
		add(dir)
	}
	for _, entry := range d.folders[0].entries {
		if wide && entry.IsDir() && entry.Name()[0] != '.' && entry.Name() != "node_modules" && len(d.folders) < maxSubfolders {
			add(filepath.Join(d.Project, entry.Name()))
		}
	}
}

// holds reports whether a folder has a marker.
func (d *detector) holds(f *folder, marker string) bool {
	if ending, isPattern := strings.CutPrefix(marker, "*"); isPattern {
		return slices.ContainsFunc(f.entries, func(entry os.DirEntry) bool { return strings.HasSuffix(entry.Name(), ending) })
	}
	name, word, _ := strings.Cut(marker, ":")
	_, found := slices.BinarySearchFunc(f.entries, name, func(entry os.DirEntry, name string) int { return strings.Compare(entry.Name(), name) })
	if !f.listed || strings.Contains(name, "/") {
		found = d.exists(f.path + "/" + name)
	}
	if found && word != "" && f.heads[name] == "" {
		f.heads[name] = d.head(f.path + "/" + name)
	}
	return found && strings.Contains(f.heads[name], word)
}

// namedPrograms returns the first words of the command line that could be found on PATH.
func (d *detector) namedPrograms() []string {
	names := slices.DeleteFunc(slices.Concat(d.commands...), func(word string) bool {
		return word[0] == '-' || word[0] == '.' || strings.ContainsFunc(word, text.NotInName)
	})
	names = names[:min(len(names), maxNamed)]
	slices.Sort(names)
	return slices.Compact(names)
}

// mentions reports whether the command line, or a recipe that it may follow, has a program's name.
func (d *detector) mentions(program string) bool {
	if d.mentioned == nil {
		d.mentioned = maps.Clone(d.programs)
		recipes := strings.Fields("Makefile makefile GNUmakefile justfile Justfile Taskfile.yml package.json")
		for _, line := range d.commands {
			recipes = append(recipes, line[:min(len(line), 2)]...) // a script, alone or after its shell
		}
		for _, recipe := range recipes[:min(len(recipes), maxRecipes)] {
			for word := range strings.FieldsFuncSeq(d.head(filepath.Join(cmp.Or(d.Dir, d.Project), recipe)), text.NotInName) {
				d.mentioned[strings.TrimLeft(word, "-")] = true
			}
		}
	}
	return d.mentioned[program]
}
