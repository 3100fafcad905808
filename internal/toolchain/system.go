package toolchain

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

// These files are read by anyone, and yet hold tokens.
var (
	systemSettings = []string{
		"/etc/environment", "/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/conda/.condarc", "/etc/conda/condarc",
		"/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/yarnrc", "/etc/gemrc", "/etc/maven/settings.xml",
		"/etc/ccache.conf", "/etc/mise/config.toml", "/etc/opt/NuGet/Config/NuGet.Config", "/etc/wgetrc",
	}
	// systemTexts have no keys to drop, so only their tokens go.
	systemTexts = []string{
		"/etc/profile", "/etc/profile.d/*", "/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh/zshenv", "/etc/environment.d/*", "/etc/default/*",
		"/etc/apt/apt.conf", "/etc/apt/apt.conf.d/*", "/etc/apt/sources.list", "/etc/apt/sources.list.d/*",
		"/etc/yum.repos.d/*", "/etc/dnf/dnf.conf", "/etc/pacman.conf", "/etc/apk/repositories", "/etc/gitconfig",
		"/etc/systemd/system/*.service", "/etc/systemd/system/*.d/*", "/etc/docker/daemon.json",
	}
)

// SystemFile returns a file of the system as a job gets it: as it is, unless it holds a secret.
func SystemFile(path string, content []byte) []byte { return new(detector).systemFile(path, content) }

func (d *detector) systemFile(path string, content []byte) []byte {
	if slices.ContainsFunc(systemTexts, func(pattern string) bool { matches, _ := filepath.Match(pattern, path); return matches }) {
		return withoutTokens(content)
	}
	if !slices.Contains(systemSettings, path) {
		return content
	}
	// Maven's own file has made-up passwords in its comments, and empty tables for real ones.
	isXML := strings.HasPrefix(string(bytes.TrimSpace(content)), "<")
	dirty := !isXML && !bytes.Equal(withoutTokens(content), content)
	filtered, err := filterFor(path)(content, func(key, value string) bool {
		drop := isSecret(key) || d.bypassesGateway(key)
		dirty = dirty || scrub(value) != value || drop && key != "proxies"
		return !drop || key == "proxies"
	})
	if dirty || err != nil || bytes.Contains(filtered, []byte(leftOut)) {
		return filtered
	}
	return content
}

// withoutTokens scrubs the lines that have a token or a login, and leaves the others whole.
func withoutTokens(content []byte) (clean []byte) {
	for line := range strings.Lines(string(content)) {
		scrubbed := scrub(line)
		if strings.Contains(scrubbed, leftOut) || strings.Count(scrubbed, "@") < strings.Count(line, "@") {
			line = scrubbed
		}
		clean = append(clean, line...)
	}
	return clean
}

// addSystemSettings covers the files that the copy of /etc has not seen to. One with
// nothing to hide costs no mount.
func (d *detector) addSystemSettings() {
	d.rule = "a system-wide setting"
	for _, path := range systemSettings {
		if !d.Proxied && strings.HasPrefix(path, "/etc/") {
			continue
		}
		if content, err := d.read(path); err == nil {
			if filtered := d.systemFile(path, content); !bytes.Equal(filtered, content) && d.Shown(path) {
				d.Mounts = append(d.Mounts, d.copyOf(path, path, filtered))
			}
		}
	}
}
