package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// addPath makes PATH lead to the programs that it leads to outside. An installation is
// shown with its libraries. Of any other folder the job gets single programs, because
// people's own scripts may hold anything.
func (d *detector) addPath() {
	d.rule = "on PATH"
	path := filepath.SplitList(d.Getenv("PATH"))
	for _, dir := range path {
		if root, isBin := strings.CutSuffix(filepath.Clean(dir), "/bin"); isBin && filepath.IsAbs(dir) && !d.Shown(dir) {
			d.addInstallation(root)
		}
	}
	for _, f := range d.folders {
		for _, venv := range []string{".venv", "venv"} {
			if d.holds(f, venv) {
				d.addInterpreter(f.path + "/" + venv)
			}
		}
	}
	for i, dir := range path {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && !d.sees(dir) && d.trusted(dir) && !overlay.Within(d.State, dir) {
			d.addLoose(dir, path[i+1:])
		}
	}
	for _, name := range d.namedPrograms() {
		if i := slices.IndexFunc(path, func(dir string) bool { return filepath.IsAbs(dir) && d.exists(dir+"/"+name) }); i >= 0 {
			d.addLinkTarget(filepath.Join(path[i], name))
		}
	}
}

// addLinkTarget follows a link that the job sees, such as a manager's shim. If it
// led nowhere, the next program of that name would run in silence.
func (d *detector) addLinkTarget(link string) {
	target, err := d.resolve(link)
	if err != nil || !d.sees(filepath.Dir(link)) || d.sees(target) || !d.isProgram(target) {
		return
	}
	if root, isBin := strings.CutSuffix(filepath.Dir(target), "/bin"); isBin {
		d.addInstallation(root)
	}
	d.show(target)
}

// addInstallation shows root's programs and libraries, if it is one.
func (d *detector) addInstallation(root string) {
	if !d.trusted(root) {
		d.addInterpreter(root)
		return
	}
	parts, known := anyInstallation, false
	for i := range d.presets {
		for _, prefix := range d.presets[i].prefixes {
			if d.exists(root + "/" + prefix.sign) {
				if !known {
					parts, known = "", true
				}
				if parts += " " + prefix.parts; prefix.settings != "" {
					file, _ := d.resolve(root + "/" + prefix.settings)
					d.copySettings(&d.presets[i], d.newPlaces(d.presets), file, file)
				}
			}
		}
	}
	entries := d.names(root)
	isProject := slices.ContainsFunc(entries, func(name string) bool { return words(".git .env Gemfile package.json").has(name) })
	hasLibraries := slices.ContainsFunc(entries, func(name string) bool { return words("lib lib64 libexec").has(name) })
	if !known && (isProject || !hasLibraries || root == d.Home+"/.local") {
		return
	}
	wanted := func(name string) bool {
		return parts.any(func(part string) bool { matches, _ := filepath.Match(part, name); return matches })
	}
	// Binds cost time, so one serves where nothing is to be left out.
	if !slices.ContainsFunc(entries, func(name string) bool { return !wanted(name) }) {
		d.show(root)
	}
	for _, name := range entries {
		if wanted(name) {
			d.show(root + "/" + name)
		}
	}
	for part := range strings.FieldsSeq(string(parts)) {
		if strings.Contains(part, "/") {
			d.show(root + "/" + part)
		}
	}
	d.addInterpreter(root)
}

// addInterpreter shows the Python that a virtual environment was made from. A job may
// have written the file that names it, so only a Python's own folder will do.
func (d *detector) addInterpreter(venv string) {
	for line := range strings.Lines(d.head(venv + "/pyvenv.cfg")) {
		key, bin := cutSetting(line)
		if bin = filepath.Clean(bin); key != "home" || !filepath.IsAbs(bin) || d.sees(bin) || !d.exists(bin) {
			continue
		}
		root := filepath.Dir(bin)
		isPython := d.exists(root+"/conda-meta") || slices.ContainsFunc(d.names(root+"/lib"), func(name string) bool {
			return strings.HasPrefix(name, "py") && d.exists(root+"/lib/"+name+"/os.py")
		})
		if isPython && !d.exists(root+"/pyvenv.cfg") {
			d.addInstallation(root)
		}
		if !d.sees(bin) && bin != d.localBin() {
			line := "the job cannot see the Python of " + text.Path(venv) + "; to let it in, add --ro " + text.ShellPath(root)
			d.Notices = slices.Compact(append(d.Notices, line))
		}
	}
}

func (d *detector) localBin() string { return filepath.Join(d.Home, ".local", "bin") }

// addLoose picks programs from a hidden folder of PATH, which the folders of later follow.
func (d *detector) addLoose(dir string, later []string) {
	names := d.namedPrograms() // elsewhere a folder may be slow to list, as Windows' are in WSL
	if overlay.Within(d.Home, dir) {
		names = d.names(dir)
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		target, err := d.resolve(path)
		if err != nil || !d.isProgram(target) {
			continue
		}
		known := slices.ContainsFunc(d.presets, func(p preset) bool { return p.commands.has(programName(name)) })
		shadows := slices.ContainsFunc(later, func(dir string) bool { return d.exists(dir+"/"+name) && d.sees(filepath.Clean(dir)) })
		compiled := func() bool { return d.isCompiled(target) }
		if root, isBin := strings.CutSuffix(filepath.Dir(target), "/bin"); isBin && target != path && !d.sees(target) &&
			(known || shadows || d.mentions(name)) {
			d.addInstallation(root)
		}
		switch {
		case target != path && d.sees(target):
			d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Work, Kind: overlay.Symlink, Source: target, Dest: path, Rule: d.rule})
		case known, shadows && (d.programs[name] || compiled()), d.mentions(name) && compiled():
			d.show(path)
		case shadows:
			d.remark("the job runs another %s than your shell does; to let yours in, add --ro %s", name, text.ShellPath(path))
		case d.mentions(name) && (len(d.Argv) == 0 || name != d.Argv[0]):
			d.Scripts = append(d.Scripts, path)
		}
	}
}

// show binds a host path read-only, if it is there and is fit to be shown.
func (d *detector) show(path string) {
	if path != "" && d.exists(path) && !d.Shown(path) && !d.bound(path) && !overlay.Within(path, d.localBin()) && d.trusted(path) {
		d.Mounts = append(d.Mounts, overlay.Mount{
			Phase: overlay.Work, Kind: overlay.ReadOnly, Source: path, Optional: true, Rule: d.rule,
		})
	}
}

func (d *detector) bound(path string) bool {
	return slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool {
		return m.Kind == overlay.ReadOnly && overlay.Within(m.Source, path)
	})
}

// sees reports whether the job has a host path, or a copy of it, by any rule so far.
func (d *detector) sees(path string) bool {
	within := func(dir string) bool { return overlay.Within(dir, path) }
	return d.bound(path) || d.Shown(path) || slices.ContainsFunc(d.Readable, within) || d.isWritable(path) ||
		slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool { return m.Dest == path }) ||
		slices.ContainsFunc(d.Caches, func(c cache.Cache) bool { return within(c.Dest) })
}

// servesBelow reports whether the job has parts of a folder.
func (d *detector) servesBelow(dir string) bool {
	return overlay.Within(dir, d.Project) || slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool { return overlay.Within(dir, m.Source) })
}

// showFileURLs lets in a registry that is a folder of the host.
func (d *detector) showFileURLs(value string) {
	for _, rest := range strings.Split(value, "file://")[1:] {
		d.show(filepath.Clean(rest[:strings.IndexAny(rest+" ", ",| \t\"'")]))
	}
}
