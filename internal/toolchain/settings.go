package toolchain

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const maxSettingsFile = 1 << 20

// selfWritten are the settings files that their tools write unasked.
const selfWritten words = ".yarnrc NuGet.Config ccache.conf"

// addSettings gives the job its own filtered copy of each of a tool's files.
func (d *detector) addSettings(p *preset, places *places) {
	for _, file := range p.settings.files {
		d.copySettings(p, places, places.onHost(file), places.inside(file))
		if d.called[p.name] && !selfWritten.has(filepath.Base(file)) {
			d.Settings = append(d.Settings, places.inside(file))
		}
	}
	for dir := d.Project; len(dir) > 1; {
		dir = filepath.Dir(dir)
		for name := range strings.FieldsSeq(string(p.settings.aboveProject)) {
			if path := filepath.Join(dir, name); d.exists(path) && d.isMine(path) {
				d.copySettings(p, places, path, path)
			}
		}
	}
}

func (d *detector) copySettings(p *preset, places *places, source, dest string) {
	s, filter := p.settings, filterFor(source)
	if p.name == "cargo" && filepath.Base(source) == "config" {
		filter = filterTOML
	}
	unjudged := false
	keep := func(key, value string) bool {
		if isSecret(key) || s.dropKeys.has(key) || d.bypassesGateway(key) {
			return false
		}
		if s.unsafe != nil && s.unsafe(key, value) {
			unjudged = true
			return false
		}
		places.configure(p.places, key, value)
		if path := namedPath(value, source, places); s.pathKeys.has(key) && !overlay.Within(path, source) {
			d.show(path)
		}
		if s.includeKeys.has(key) && value != "" {
			d.copySettings(p, places, besides(source, value), besides(dest, value))
		}
		d.showFileURLs(value)
		return true
	}
	d.copyFile(source, dest, func(content []byte) ([]byte, error) {
		content, err := filter(d.withVariables(content), keep)
		if (unjudged || bytes.Contains(content, []byte(leftOut))) && !slices.Contains(d.Readable, source) {
			d.remark("the job's %s lacks what may be a token; to let the whole file in, add --ro %s", text.Path(source), text.ShellPath(source))
		}
		return content, err
	})
}

func besides(file, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(file, "..", name)
}

// withVariables expands ${NAME} as npm and Yarn do, for the job may lack the variable.
func (d *detector) withVariables(content []byte) []byte {
	for _, after := range bytes.Split(content, []byte("${"))[1:] {
		name, _, _ := strings.Cut(string(after[:min(len(after), 100)]), "}")
		if value := d.Getenv(name); !isSecret(name) && (filepath.IsAbs(value) || strings.HasPrefix(value, "http")) {
			content = bytes.ReplaceAll(content, []byte("${"+name+"}"), []byte(value))
		}
	}
	return content
}

// bypassesGateway reports whether a key or a variable chooses a proxy that the job cannot reach.
func (d *detector) bypassesGateway(key string) bool {
	key = strings.ToLower(key)
	return d.Proxied && !words("goproxy gonoproxy").has(key) && (strings.HasSuffix(key, "proxy") || key == "proxies")
}

// namedPath reads a path in a settings file. A relative one in TOML starts at the file's
// folder, or for cargo at the one that holds .cargo.
func namedPath(value, file string, places *places) string {
	switch dir := filepath.Dir(file); {
	case filepath.IsAbs(value) || strings.HasPrefix(value, "~/"):
		return filepath.Clean(places.onHost(value))
	case filepath.Base(dir) == ".cargo":
		return filepath.Join(dir, "..", value)
	case filepath.Ext(file) == ".toml":
		return filepath.Join(dir, value)
	}
	return ""
}

// copyOf is in the phase above the mask that blacklist mode has for the original.
func (d *detector) copyOf(source, dest string, data []byte) overlay.Mount {
	return overlay.Mount{
		Phase: overlay.Runtime, Kind: overlay.File, Dest: dest, CopyOf: source, Data: data, Rule: d.rule + ", a copy without tokens",
	}
}

// copyFile puts what filter makes of a host file at dest. It is a copy and no
// bind, so that a program can save it by rename. A file that cannot be filtered
// stays out.
func (d *detector) copyFile(source, dest string, filter func([]byte) ([]byte, error)) {
	if !d.isFile(source) || slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool { return m.Dest == dest }) {
		return
	}
	if !d.trusted(source) {
		d.linkIntoProject(source, dest)
		return
	}
	// Listed before it is filtered, which ends a loop of includes.
	at := len(d.Mounts)
	d.Mounts = append(d.Mounts, d.copyOf(source, dest, nil))
	content, err := d.read(source)
	if err == nil {
		content, err = filter(content)
	}
	if err != nil {
		// The parser's message could quote a token.
		d.Notices = append(d.Notices, fmt.Sprintf("%s is empty in the sandbox: it cannot be read, "+
			"is over %s or has a syntax error", text.Path(source), text.Bytes(maxSettingsFile)))
		return
	}
	d.Mounts[at].Data = content
}

// linkIntoProject serves a project of dotfiles. Jobs write the file, so we take
// nothing from it; but they see it, so the tool can read it there.
func (d *detector) linkIntoProject(source, dest string) {
	target, err := d.resolve(source)
	if err == nil && overlay.Within(d.Project, target) && !overlay.Within(d.Project, dest) {
		d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Work, Kind: overlay.Symlink, Source: target, Dest: dest, Rule: d.rule})
	}
}
