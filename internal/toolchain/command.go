package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/overlay"
)

const (
	maxWords      = 1000 // of a command line; what follows is files
	maxSubfolders = 200  // entries of the project's root to look into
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

func namesAny(commands [][]string, programs []string) bool {
	return slices.ContainsFunc(commands, func(words []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(programs, programName(word)) })
	})
}

// startsOthers reports whether the command is a launcher, or no part of the
// system: a script of the project's, or a tool from a manager's folder.
func (d *detector) startsOthers(launchers []string) bool {
	if len(d.Argv) == 0 || slices.Contains(launchers, programName(d.Argv[0])) {
		return true
	}
	program := d.Argv[0]
	if !strings.Contains(program, "/") {
		dirs := filepath.SplitList(d.Getenv("PATH"))
		if found := slices.IndexFunc(dirs, func(dir string) bool { return host.Exists(d.Root + dir + "/" + program) }); found >= 0 {
			program = dirs[found] + "/" + program
		}
	}
	return !slices.Contains([]string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}, filepath.Dir(program))
}

// projectFolders returns where to look for markers: from the working folder up
// to the project's root and, if wide, one level below that root.
func (d *detector) projectFolders(wide bool) []string {
	if d.Project == "" {
		return nil
	}
	folders := []string{d.Project}
	for dir := d.Dir; dir != d.Project && overlay.Within(d.Project, dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	if !wide {
		return folders
	}
	root, err := os.Open(d.Project)
	if err != nil {
		return folders
	}
	defer root.Close()
	entries, _ := root.ReadDir(maxSubfolders)
	for _, entry := range entries {
		dir := filepath.Join(d.Project, entry.Name())
		if entry.IsDir() && entry.Name()[0] != '.' && !slices.Contains(folders, dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}

// withAny returns the folders that hold one of the files.
func withAny(folders, files []string) (found []string) {
	for _, folder := range folders {
		if slices.ContainsFunc(files, func(file string) bool { return host.Exists(folder + "/" + file) }) {
			found = append(found, folder)
		}
	}
	return found
}

func (d *detector) addInstalls(installers []installer, places *places, commands [][]string) {
	for _, installer := range installers {
		elsewhere := func(word string) bool {
			return slices.ContainsFunc(installer.Unless, func(start string) bool { return strings.HasPrefix(word, start) })
		}
		program, verb, _ := strings.Cut(installer.Command, " ")
		installs := func(words []string) bool {
			at := slices.Index(words, verb)
			return at > 0 && namesAny([][]string{words[:at]}, []string{program}) && !slices.ContainsFunc(words, elsewhere)
		}
		moved := slices.ContainsFunc(d.UserEnv, func(name string) bool { return elsewhere(name + "=") })
		if !moved && slices.ContainsFunc(commands, installs) {
			d.Installs = append(d.Installs, Install{installer.Command, places.inside(installer.Into)})
		}
	}
}
