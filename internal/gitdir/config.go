package gitdir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/gcfg"

	"sylph-sbx/internal/text"
)

// joint marks where a value goes on in the next line: git drops that newline,
// and gcfg keeps it.
const joint = "\ufffe"

// setting is one line of a config file. Its key is in lower case, with * for a
// subsection: remote.*.url.
type setting struct{ key, subsection, value string }

func (s setting) String() string {
	return strings.Replace(s.key, "*", s.subsection, 1)
}

// ScanConfig calls each for the settings of a git config file, in order, up to
// the first error. A name without a value has the value "true".
func ScanConfig(file, content string, each func(section, subsection, name, value string)) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // gcfg panics on some escapes
			err = fmt.Errorf("%s: %v", text.Path(file), cause)
		}
	}()
	err = gcfg.ReadWithCallback(strings.NewReader(plainSyntax(content)),
		func(section, subsection, name, value string, bare bool) error {
			if bare {
				value = "true"
			}
			if name != "" {
				each(section, subsection, name, strings.ReplaceAll(value, joint+"\n", ""))
			}
			return nil
		})
	if err != nil {
		return fmt.Errorf("%s:%w", text.Path(file), err)
	}
	return nil
}

func parseConfig(file, content string) ([]setting, error) {
	var settings []setting
	err := ScanConfig(file, content, func(section, subsection, name, value string) {
		if subsection != "" {
			section += ".*"
		}
		settings = append(settings, setting{strings.ToLower(section + "." + name), subsection, value})
	})
	return settings, err
}

// plainSyntax rewrites what git accepts and gcfg does not: a byte order mark,
// other encodings, [section.subsection], and a setting on its section's line.
func plainSyntax(content string) string {
	content = strings.ToValidUTF8(strings.TrimPrefix(content, "\ufeff"), "\ufffd")
	var out strings.Builder
	continued := false
	for line := range strings.Lines(strings.ReplaceAll(content, "\r\n", "\n")) {
		header, rest, closed := strings.Cut(line, "]")
		if closed && !continued && strings.HasPrefix(strings.TrimSpace(header), "[") && strings.Count(header, `"`)%2 == 0 {
			if section, subsection, ok := strings.Cut(header, "."); ok && !strings.Contains(header, `"`) {
				header = section + ` "` + subsection + `"`
			}
			if strings.TrimSpace(rest) != "" {
				rest = "\n" + rest
			}
			line = header + "]" + rest
		}
		bare := strings.TrimSuffix(line, "\n")
		continued = (len(bare)-len(strings.TrimRight(bare, `\`)))%2 == 1
		if continued {
			line = bare[:len(bare)-1] + joint + "\\\n"
		}
		out.WriteString(line)
	}
	return out.String()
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
