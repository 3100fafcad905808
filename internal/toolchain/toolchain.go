// Package toolchain finds what a command needs of a hidden home: the tools that
// are installed there, their settings without the tokens, and their caches.
//
// Each bind adds to start-up time, so a system program gets only git's settings
// and the presets that the project names. Any other command also gets every
// toolchain's programs and settings, since builds call each other's tools. Caches
// come only with the presets that the command or the project names.
package toolchain

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/host"
	"sylph-sbx/overlay"
)

// Query describes a job.
type Query struct {
	Argv    []string
	Project string // on the host, without symlinks
	Dir     string // where in Project the command starts
	Home    string
	Getenv  func(string) string // the host's environment, or the image's
	UserEnv []string            // the names of the variables that the user sets for the job

	// AnyCommand is for a sandbox that will run more than Argv, as a session does.
	AnyCommand bool
	// Proxied drops the tools' own proxy settings, which would win over the gateway's.
	Proxied bool
	// Root is the root file system that replaces the host's. It brings its own
	// tools, so the job gets only caches.
	Root string
	// Shown reports whether the job sees a host path already.
	Shown func(path string) bool
	// Untrusted are the folders that jobs can write. No rule is taken from them.
	Untrusted []string
}

// Needs is what to add to a job.
type Needs struct {
	Mounts   []overlay.Mount
	Caches   []cache.Cache
	Env      []Variable
	Installs []Install
	Notices  []string
}

// Variable is one for the job's environment.
type Variable struct{ Name, Value string }

// Install is a part of the command that puts a program into a folder of the host.
type Install struct{ Command, Into string }

// detector gathers the needs of one query.
type detector struct {
	Query
	Needs
	rule string // names the preset at hand
}

// Detect returns the needs of a job's toolchains, git aside.
func Detect(query Query) Needs {
	d := &detector{Query: query}
	s := d.survey()
	for _, t := range s.presets {
		called := slices.Contains(s.called, t.Name)
		if !called && !s.builds {
			continue
		}
		d.rule = t.Name + " preset"
		p := load[preset](t.Name)
		places := d.newPlaces(p.Places)
		if d.Root == "" {
			d.addSettings(p.Settings, places)
			d.addPrograms(p, places)
			d.addVariables(p, places)
			d.addInstalls(p.Installers, places, s.commands)
		}
		if called {
			d.addCaches(p.Caches, places, s.folders)
		}
		if called && s.builds && d.Root == "" {
			d.addFiles(p.Write, places)
		}
	}
	if s.builds && d.Root == "" {
		d.addLocalBin(s.presets)
	}
	return d.Needs
}

// A survey says what a command and its project call for.
type survey struct {
	presets  []trigger
	commands [][]string
	called   []string // the presets that the command or the project names
	builds   bool     // the command is, or may start, a preset's tool
	folders  []string // those of the project that it may build in
}

func (d *detector) survey() survey {
	index := load[index]("index")
	s := survey{presets: index.Presets, commands: simpleCommands(d.Argv)}
	s.builds = d.AnyCommand || d.startsOthers(index.Launchers)
	folders := d.projectFolders(s.builds)
	for _, t := range s.presets {
		named := namesAny(s.commands, t.Commands)
		if named || len(withAny(folders, t.Markers)) > 0 {
			s.called = append(s.called, t.Name)
		}
		s.builds = s.builds || named
	}
	if s.builds { // ls or grep should not wait for the packages of a lock file to be copied
		s.folders = folders
	}
	return s
}

// addFiles writes into the private home, and never into a folder of the host.
func (d *detector) addFiles(files map[string]string, places *places) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if dest := places.inside(name); !d.Shown(d.Home) && d.trusted(dest) {
			d.Mounts = append(d.Mounts, overlay.Mount{
				Phase: overlay.Work, Kind: overlay.File, Dest: dest, Data: []byte(files[name]), Rule: d.rule,
			})
		}
	}
}

func (d *detector) addVariables(p *preset, places *places) {
	for _, name := range slices.Sorted(maps.Keys(p.Places)) {
		if value := d.Getenv(name); filepath.IsAbs(value) {
			d.Env = append(d.Env, Variable{name, value})
		}
	}
	for _, name := range p.Pass {
		if value := d.Getenv(name); value != "" {
			d.Env = append(d.Env, Variable{name, withoutCredentials(value)})
			d.showFileURLs(value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Set)) {
		d.Env = append(d.Env, Variable{name, p.Set[name]})
	}
	for _, secret := range p.Hide {
		if path := places.onHost(secret); host.Exists(path) {
			d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: path, Rule: d.rule})
		}
	}
}

// addCaches looks for lock files in folders.
func (d *detector) addCaches(rules []cacheRule, places *places, folders []string) {
	for _, rule := range rules {
		c := cache.Cache{Name: rule.Name, Host: places.onHost(rule.Path), Dest: places.inside(rule.Path)}
		switch {
		case overlay.Within(d.Project, c.Dest), d.Root == "" && !d.trusted(c.Host):
			continue
		case d.Root != "":
			c.Name, c.Host = "image-"+c.Name, d.inRoot(c.Dest)
		case rule.Lockfile != "":
			for _, folder := range withAny(folders, []string{rule.Lockfile}) {
				c.Lockfiles = append(c.Lockfiles, filepath.Join(folder, rule.Lockfile))
			}
		}
		if !rule.IfPresent || host.Exists(c.Host) {
			d.Caches = append(d.Caches, c)
		}
	}
}

// inRoot returns the folder that Root has at path, if it has one and no link,
// which the host would read in its own way, leads there.
func (d *detector) inRoot(path string) string {
	path = filepath.Join(d.Root, path)
	if resolved, _ := filepath.EvalSymlinks(path); resolved != path {
		return ""
	}
	return path
}

// trusted reports whether path is absolute, leaves the home hidden, and is out
// of every job's reach.
func (d *detector) trusted(path string) bool {
	resolved, err := overlay.Resolve(path, d.Untrusted...)
	if err != nil || !filepath.IsAbs(path) || overlay.Within(filepath.Clean(path), d.Home) || sameFile(resolved, d.Home) {
		return false
	}
	return !slices.ContainsFunc(d.Untrusted, func(dir string) bool { return overlay.Within(dir, resolved) })
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}
