package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const maxSettingsFile = 1 << 20

// addSettings gives the job its own filtered copy of each of a tool's files.
func (d *detector) addSettings(s settings, places *places) {
	files := slices.Clone(s.Files)
	for dir := d.Project; len(s.AboveProject) > 0 && len(dir) > 1; {
		dir = filepath.Dir(dir)
		for _, name := range s.AboveProject {
			files = append(files, filepath.Join(dir, name))
		}
	}
	for _, file := range files {
		source, filter := places.onHost(file), filterINI
		if s.Format == "toml" || strings.HasSuffix(file, ".toml") {
			filter = filterTOML
		}
		keep := func(key, value string) bool {
			if isSecret(key) || slices.Contains(s.DropKeys, key) || d.bypassesGateway(key) {
				return false
			}
			places.configured[s.PlacePrefix+key] = value
			if slices.Contains(s.PathKeys, key) {
				d.show(namedPath(value, source, places))
			}
			d.showFileURLs(value)
			return true
		}
		d.copyFile(source, places.inside(file), func(content []byte) ([]byte, error) { return filter(content, keep) })
	}
}

// bypassesGateway reports whether a key chooses a proxy that the job cannot reach.
func (d *detector) bypassesGateway(key string) bool {
	key, _, _ = strings.Cut(key, ":") // pip.conf may have a colon for =
	return d.Proxied && slices.Contains([]string{"proxy", "https-proxy", "noproxy", "no-proxy"}, strings.TrimSpace(key))
}

// namedPath reads a path in a settings file. Only cargo's are relative to a
// fixed folder: the one that holds .cargo.
func namedPath(value, file string, places *places) string {
	if filepath.IsAbs(value) || strings.HasPrefix(value, "~/") {
		return filepath.Clean(places.onHost(value))
	}
	if value == "" || filepath.Base(filepath.Dir(file)) != ".cargo" {
		return ""
	}
	return filepath.Join(file, "../..", value)
}

// copyFile puts what filter makes of a host file at dest. It is a copy and no
// bind, so that a program can save it by rename. A file that cannot be filtered
// stays out.
func (d *detector) copyFile(source, dest string, filter func([]byte) ([]byte, error)) {
	if !host.Exists(source) || slices.ContainsFunc(d.Mounts, func(m overlay.Mount) bool { return m.Dest == dest }) {
		return
	}
	if !d.trusted(source) {
		d.linkIntoProject(source, dest)
		return
	}
	// Listed before it is filtered, which ends a loop of includes. The phase puts
	// it above the mask that blacklist mode has for the original.
	at := len(d.Mounts)
	d.Mounts = append(d.Mounts, overlay.Mount{
		Phase: overlay.Runtime, Kind: overlay.File, Dest: dest, CopyOf: source, Rule: d.rule + ", a copy without tokens",
	})
	content, err := text.ReadFile(source, maxSettingsFile)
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
	target, err := overlay.Resolve(source, d.Untrusted...)
	if err == nil && overlay.Within(d.Project, target) && !overlay.Within(d.Project, dest) {
		d.Mounts = append(d.Mounts, overlay.Mount{Phase: overlay.Work, Kind: overlay.Symlink, Source: target, Dest: dest, Rule: d.rule})
	}
}
