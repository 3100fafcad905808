package gitdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// setting is one line of a config file. Its key is in lower case, with * for a
// subsection: remote.*.url.
type setting struct{ key, subsection, value string }

func (s setting) String() string {
	return strings.Replace(s.key, "*", s.subsection, 1)
}

func parseConfig(file, content string) ([]setting, error) {
	var settings []setting
	err := ScanConfig(file, content, func(section, subsection, name, value string) {
		if subsection != "" {
			section += ".*"
		}
		settings = append(settings, setting{section + "." + name, subsection, value})
	})
	return settings, err
}

// userConfigFiles are the files that git reads before a repository's own.
func userConfigFiles() []string {
	files := []string{"/etc/gitconfig", expandHome("~/.config/git/config"), expandHome("~/.gitconfig"),
		os.Getenv("GIT_CONFIG_SYSTEM"), os.Getenv("GIT_CONFIG_GLOBAL")}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		files[1] = filepath.Join(dir, "git", "config")
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}

func values(settings []setting, key string) []string {
	var found []string
	for _, s := range settings {
		if s.key == key {
			found = append(found, s.value)
		}
	}
	return found
}

// credentialFile returns the file of secrets that a setting names, if it does.
func (s setting) credentialFile() string {
	switch strings.Replace(s.key, ".*", "", 1) {
	case "http.cookiefile", "http.sslkey":
		return s.value
	case "credential.helper":
		_, file, _ := strings.Cut(s.value, "store --file")
		return strings.Trim(file, `= "'`)
	}
	return ""
}

// inert reports whether a setting cannot make git run a program. These are the
// keys that everyday commands write; git has too many of the others to list.
func (s setting) inert() bool {
	switch s.key {
	case "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
		"core.ignorecase", "core.symlinks", "core.precomposeunicode", "core.autocrlf", "core.eol",
		"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse",
		"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
		"extensions.relativeworktrees", "lfs.repositoryformatversion",
		"user.name", "user.email", "init.defaultbranch", "gc.auto", "pull.rebase", "push.default",
		"branch.*.remote", "branch.*.pushremote", "branch.*.merge", "branch.*.rebase", "branch.*.vscode-merge-base",
		"remote.*.fetch", "remote.*.tagopt", "remote.*.mirror", "submodule.active", "submodule.*.active":
		return true
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		return !strings.Contains(s.value, "::") // HELPER::ADDRESS runs a helper
	}
	return false
}
