package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxIncludes is git's own limit on their depth.
const maxIncludes = 10

type gitPreset struct {
	Files, Copies, Sections []string
	DropKeys                []string `toml:"drop-keys"`
	SignKeys                []string `toml:"sign-keys"`
	CopyKeys                []string `toml:"copy-keys"` // name a file to copy
	PathKeys                []string `toml:"path-keys"` // name a path to show
}

// gitFiles copies the user's git settings. Each included file is copied to its
// own place, so that git still judges the conditions.
type gitFiles struct {
	*detector
	*gitPreset
	places *places
}

// Git returns the user's git settings, which every job gets: builds ask git for
// versions, and a commit needs a name. Those that ask for signatures are kept if the job can sign.
func Git(query Query, signs bool) Needs {
	d := &detector{Query: query, rule: "git preset"}
	g := gitFiles{d, load[gitPreset]("git"), d.newPlaces(nil)}
	if !signs {
		g.DropKeys = slices.Concat(g.DropKeys, g.SignKeys)
	}
	files := g.Files
	if global := d.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(global) {
		files, d.Env = []string{global}, []Variable{{"GIT_CONFIG_GLOBAL", global}}
	}
	for _, file := range files {
		g.copyConfig(g.places.onHost(file), g.places.inside(file), 0)
		d.Settings = append(d.Settings, g.places.inside(file))
	}
	for _, file := range g.Copies {
		d.copyFile(g.places.onHost(file), g.places.inside(file), unfiltered)
	}
	return d.Needs
}

func unfiltered(content []byte) ([]byte, error) { return content, nil }

func (g gitFiles) copyConfig(source, dest string, depth int) {
	if depth > maxIncludes || strings.HasPrefix(source, "/dev/") {
		return
	}
	g.copyFile(source, dest, func(content []byte) ([]byte, error) {
		return rewriteGitConfig(source, string(content), func(s gitSetting) bool {
			kept := g.keeps(s)
			if kept {
				g.follow(s.key(), s.value, source, dest, depth)
			}
			return kept
		})
	})
}

func (g gitFiles) keeps(s gitSetting) bool {
	return slices.Contains(g.Sections, s.section) && !s.isSecret() && (s.section != "url" || withoutCredentials(s.subsection) == s.subsection) &&
		(s.section == "alias" || !slices.Contains(g.DropKeys, s.name) && !g.bypassesGateway(s.name))
}

// follow brings in the file that a setting names.
func (g gitFiles) follow(key, value, source, dest string, depth int) {
	path := value
	if strings.HasPrefix(value, "~/") {
		path = g.places.onHost(value)
	}
	switch isInclude := key == "include.path" || key == "includeif.path"; {
	case isInclude && !filepath.IsAbs(path):
		g.copyConfig(filepath.Join(source, "..", path), filepath.Join(dest, "..", path), depth+1)
	case !filepath.IsAbs(path):
	case isInclude:
		g.copyConfig(filepath.Clean(path), filepath.Clean(path), depth+1)
	case slices.Contains(g.CopyKeys, key) && !g.Shown(path):
		g.copyFile(filepath.Clean(path), filepath.Clean(path), unfiltered)
	case slices.Contains(g.PathKeys, key):
		g.show(filepath.Clean(path))
		if key == "core.hookspath" && g.trusted(path) {
			g.showLinkedHooks(path)
		}
	}
}

func (g gitFiles) showLinkedHooks(dir string) {
	hooks, _ := os.ReadDir(dir)
	for _, hook := range hooks {
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, hook.Name())); err == nil && hook.Type() == fs.ModeSymlink {
			g.show(target)
		}
	}
}
