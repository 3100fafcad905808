package toolchain

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Variable is one for the job's environment.
type Variable struct{ Name, Value string }

// A nameSet holds NAME and PREFIX*, in either case. Each start makes one of some hundred
// names to look up a few dozen, so it searches their text and builds no map.
type nameSet struct {
	text     string
	prefixes []string
}

func newNameSet(lists ...string) nameSet {
	set := nameSet{text: strings.ToUpper(" " + strings.Join(lists, " ") + " ")}
	for before := range strings.SplitSeq(set.text[:strings.LastIndexByte(set.text, '*')+1], "*") {
		if prefix := before[strings.LastIndexAny(before, " \t")+1:]; prefix != "" {
			set.prefixes = append(set.prefixes, prefix)
		}
	}
	return set
}

func (s nameSet) has(name string) bool {
	name = strings.ToUpper(name)
	for rest := s.text; name != ""; {
		at := strings.Index(rest[1:], name) + 1
		if at == 0 || at+len(name) == len(rest) {
			break
		}
		if rest[at-1] <= ' ' && rest[at+len(name)] <= ' ' {
			return true
		}
		rest = rest[at:]
	}
	return slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// addVariables passes those of the host's variables that a preset names, without their secrets.
// It gives them to every command, since they cost nothing.
func (d *detector) addVariables(presets []preset, places *places) {
	pass, written := make([]string, len(presets)), make([]string, len(presets))
	for i := range presets {
		pass[i], written[i] = string(presets[i].pass), string(presets[i].outputs)
	}
	passing, outputs := newNameSet(pass...), newNameSet(written...)
	for _, entry := range d.Host.Environ {
		name, value, _ := strings.Cut(entry, "=")
		unfit := func(p preset) bool {
			return p.settings.dropKeys.has(name) || p.name == "ruby" && isBundlerLogin(name, value)
		}
		switch isXDG := slices.ContainsFunc(xdgPlaces, func(p place) bool { return p.variable == name }); {
		case isXDG && !d.Bare:
			d.Env = append(d.Env, Variable{name, places.inside("$" + name)})
		case outputs.has(name):
			if !filepath.IsAbs(value) || d.isWritable(filepath.Clean(value)) {
				d.Env = append(d.Env, Variable{name, value})
			}
		case passing.has(name) && !isSecret(name) && !d.bypassesGateway(name) && !slices.ContainsFunc(presets, unfit):
			d.Env = append(d.Env, Variable{name, Scrub(name, value)})
		}
	}
}

// Scrub returns a variable's value without its secrets. It knows that a proxy's login needs no scheme before it.
func Scrub(name, value string) string {
	if strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.Contains(value, "://") {
		return bareAddress(value, false)
	}
	return scrub(value)
}

func (d *detector) isWritable(path string) bool {
	return slices.ContainsFunc(d.Writable, func(dir string) bool { return overlay.Within(dir, path) })
}

// followVariables lets in what the job's variables point to, where that is of a kind
// that holds no secret, and tells of the rest.
func (d *detector) followVariables() {
	const libraries words = "lib lib64 include pkgconfig aclocal site-packages node_modules perl5"
	for _, v := range d.Env {
		d.rule = "named by " + v.Name
		d.showFileURLs(v.Value)
		for path := range strings.SplitSeq(v.Value, ":") {
			switch path = filepath.Clean(path); {
			case !filepath.IsAbs(path):
				continue
			case libraries.has(filepath.Base(path)), filepath.Ext(path) == ".jar":
				if !d.sees(path) {
					d.show(path)
				}
			case strings.HasSuffix(v.Name, "_PREFIX_PATH") && !d.sees(path):
				d.addInstallation(path)
			}
			// What the job sees is asked last, since that composes its view.
			if !d.isPlace(v.Name) && !words("TERMINFO TERMINFO_DIRS BROWSER").has(v.Name) && !d.servesBelow(path) && d.exists(path) && !d.sees(path) {
				d.remark("%s names %s, which the job cannot see; to let it in, add --ro %s", v.Name, text.Path(path), text.ShellPath(path))
			}
		}
	}
}

// addCertificates copies a company's own, where a variable names a hidden file of them.
func (d *detector) addCertificates() {
	const variables = "SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT"
	for name := range strings.FieldsSeq(variables) {
		if path := d.Getenv(name); filepath.IsAbs(path) && !d.sees(filepath.Clean(path)) {
			d.rule = "named by " + name
			d.copyFile(filepath.Clean(path), filepath.Clean(path), onlyCertificates)
		}
	}
}

// isPlace reports whether a preset decides what a job gets of the variable's folder.
func (d *detector) isPlace(variable string) bool {
	return !d.builds || strings.HasPrefix(variable, "XDG_") || strings.HasPrefix(variable, "CONDA_") ||
		slices.ContainsFunc(d.presets, func(p preset) bool {
			return slices.ContainsFunc(p.places, func(p place) bool { return strings.EqualFold(p.variable, variable) }) ||
				slices.ContainsFunc(p.caches, func(c cacheRule) bool { return c.path == "$"+variable })
		})
}

// addTerminal shows the one description that TERM names, where a terminal keeps its own.
func (d *detector) addTerminal() {
	term := d.Getenv("TERM")
	if term == "" || !filepath.IsLocal(term) {
		return
	}
	d.rule = "the terminal's description"
	for _, dir := range append([]string{d.Getenv("TERMINFO"), d.Home + "/.terminfo"}, filepath.SplitList(d.Getenv("TERMINFO_DIRS"))...) {
		if filepath.IsAbs(dir) {
			d.show(filepath.Join(dir, term[:1], term))
		}
	}
}

// IsShellsOwn returns a test for the variables that nobody sets for a job.
func IsShellsOwn() func(name string) bool { return newNameSet(string(shellsOwn)).has }

// digest is short, so that it tells a change and not what was there.
func digest(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }
