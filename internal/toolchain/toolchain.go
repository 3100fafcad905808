// Package toolchain finds what a command needs of a hidden home: the tools that
// are installed there, their settings without the tokens, their variables and caches.
//
// Each bind adds to start-up time, so a system program gets only git's settings
// and the presets that the project names. Any other command also gets every
// toolchain's programs and settings, since builds call each other's tools. Caches
// come only with the presets that the command or the project names.
package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Query describes a job.
type Query struct {
	Host    *host.Facts
	Argv    []string
	Project string // on the host, without symlinks
	Dir     string // where in Project the command starts
	Home    string
	State   string                   // our own folder
	Getenv  func(string) string      // the host's environment, or the image's
	UserEnv []string                 // the names of the variables that the user sets for the job
	Presets map[string]config.Preset // the user's own

	// AnyCommand is for a sandbox that will run more than Argv, as a session does.
	AnyCommand bool
	// Proxied drops the tools' own proxy settings, which would win over the gateway's.
	Proxied bool
	// Bare is for a job that gets none of the tools' variables.
	Bare bool
	// Root is the root file system that replaces the host's. It brings its own
	// tools, so the job gets only caches.
	Root string
	// Shown reports whether the job sees a host path already.
	Shown func(path string) bool
	// Readable and Writable are the project and what the user lets in, at their own paths.
	Readable, Writable []string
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
	Remarks  []string // to tell once, and not at each run
	Settings []string // where the job has its own copy of a file, or may make one
	Scripts  []string // on PATH and hidden, though the command may call them
}

// Install is a part of the command that puts a program into a folder of the host.
type Install struct{ Command, Into string }

// detector gathers the needs of one query.
type detector struct {
	Query
	Needs
	survey
	rule     string // names the preset at hand
	realHome string
}

// Detect returns the needs of a job's toolchains, git aside.
func Detect(query Query) Needs {
	d := &detector{Query: query}
	d.look()
	places := d.newPlaces(d.presets)
	for i := range d.presets {
		if p := &d.presets[i]; d.builds || d.called[p.name] {
			d.addPreset(p, places)
		}
	}
	if d.Root != "" {
		return d.Needs
	}
	if d.builds {
		d.addPath()
	}
	d.addVariables(d.presets, places)
	d.addCertificates()
	d.followVariables()
	d.addTerminal()
	d.addSystemSettings()
	return d.Needs
}

// BaseVariables returns those of the host's that every job gets, on any root.
func BaseVariables(query Query) []Variable {
	d := &detector{Query: query}
	d.Bare = true
	d.addVariables(presets[:1], nil)
	return d.Env
}

func (d *detector) addPreset(p *preset, places *places) {
	d.rule = p.name + " preset"
	if d.Root == "" {
		d.addSettings(p, places)
		for _, path := range p.readOnly {
			d.show(places.onHost(path))
		}
		for _, secret := range p.hide {
			if path := places.onHost(secret); d.exists(path) {
				d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: path, Rule: d.rule})
			}
		}
		d.addInstalls(p.installers, places)
	}
	if !d.called[p.name] {
		return
	}
	d.addCaches(p.caches, places)
	if d.Root != "" {
		return
	}
	for _, path := range p.ifCalled {
		d.show(places.onHost(path))
	}
	for _, v := range p.set {
		d.Env = append(d.Env, Variable{v.Name, places.inside(v.Value)})
	}
	if !d.builds {
		return
	}
	for _, f := range p.write {
		d.addFile(places.inside(f.path), places.fill(f.content))
	}
	for _, program := range p.settings.programs {
		if path := places.onHost(program); d.exists(path) && !d.sees(path) {
			d.remark("%s stays out, for it may hold a token; to let it in, add --ro %s", text.Path(path), text.ShellPath(path))
		}
	}
}

// addFile writes into the private home, and never into a folder of the host. The
// user's own lines follow ours, and so win.
func (d *detector) addFile(dest, content string) {
	if i := slices.IndexFunc(d.Mounts, func(m overlay.Mount) bool { return m.Kind == overlay.File && m.Dest == dest }); i >= 0 {
		d.Mounts[i].Data = append([]byte(content), d.Mounts[i].Data...)
	} else if !d.Shown(d.Home) && d.trusted(dest) {
		d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Work, Kind: overlay.File, Dest: dest, Data: []byte(content), Rule: d.rule})
	}
}

func (d *detector) addCaches(rules []cacheRule, places *places) {
	for _, rule := range rules {
		c := cache.Cache{Name: rule.name, Host: places.onHost(rule.path), Dest: places.inside(rule.path)}
		known := slices.ContainsFunc(d.Caches, func(other cache.Cache) bool { return overlay.Within(other.Dest, c.Dest) })
		switch {
		case c.Dest == "", known, overlay.Within(d.Project, c.Dest), rule.ifSet != "" && d.Getenv(rule.ifSet) == "",
			d.Root == "" && !d.trusted(c.Host):
			continue
		case d.Root != "":
			c.Name, c.Host = "image-"+c.Name, d.inRoot(c.Dest)
		case rule.lockfile != "" && d.builds: // ls or grep should not wait for its packages to be copied
			for _, f := range d.folders {
				if d.holds(f, rule.lockfile) {
					c.Lockfiles = append(c.Lockfiles, filepath.Join(f.path, rule.lockfile))
				}
			}
		}
		if rule.lock != "" && d.builds {
			c.Lock = filepath.Join(c.Dest, "..", rule.lock)
		}
		if !rule.ifPresent || d.exists(c.Host) {
			d.Caches = append(d.Caches, c)
		}
	}
}

func (d *detector) addInstalls(installers []installer, places *places) {
	for _, installer := range installers {
		elsewhere := func(word string) bool {
			return installer.unless.any(func(start string) bool { return strings.HasPrefix(word, start) })
		}
		program, verb, _ := strings.Cut(installer.command, " ")
		installs := func(line []string) bool {
			at := slices.Index(line, verb)
			return at > 0 && slices.ContainsFunc(line[:at], func(word string) bool { return programName(word) == program }) &&
				!slices.ContainsFunc(line, elsewhere)
		}
		moved := slices.ContainsFunc(d.UserEnv, func(name string) bool { return elsewhere(name + "=") })
		if !moved && slices.ContainsFunc(d.commands, installs) {
			d.Installs = append(d.Installs, Install{installer.command, places.inside(installer.into)})
		}
	}
}

func (d *detector) remark(format string, args ...any) {
	d.Remarks = append(d.Remarks, fmt.Sprintf(format, args...))
}
