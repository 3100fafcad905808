package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
)

// maxIncludes is git's own limit on their depth.
const maxIncludes = 10

type gitPreset struct {
	Files, Copies, Sections []string
	DropKeys                []string `toml:"drop-keys"`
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
// versions, and a commit needs a name.
func Git(query Query) Needs {
	d := &detector{Query: query, rule: "git preset"}
	g := gitFiles{d, load[gitPreset]("git"), d.newPlaces(nil)}
	files := g.Files
	if global := d.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(global) {
		files, d.Env = []string{global}, []Variable{{"GIT_CONFIG_GLOBAL", global}}
	}
	for _, file := range files {
		g.copyConfig(g.places.onHost(file), g.places.inside(file), 0)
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
		var out strings.Builder
		header := ""
		err := gitdir.ScanConfig(source, string(content), func(section, subsection, name, value string) {
			section, name = strings.ToLower(section), strings.ToLower(name)
			if !g.keeps(section, subsection, name, value) {
				return
			}
			if next := sectionHeader(section, withoutCredentials(subsection)); next != header {
				header = next
				out.WriteString(header)
			}
			fmt.Fprintf(&out, "\t%s = %s\n", name, gitQuote(withoutCredentials(value)))
			g.follow(section+"."+name, value, source, dest, depth)
		})
		return []byte(out.String()), err
	})
}

func (g gitFiles) keeps(section, subsection, name, value string) bool {
	if section == "alias" { // its names mean nothing, but its scripts may hold a token
		return !slices.ContainsFunc(strings.Fields(value), func(word string) bool {
			key, _, assigns := strings.Cut(word, "=")
			return assigns && isSecret(key) || strings.Contains(strings.ToLower(word), "authorization:")
		})
	}
	// Without its token, a rewrite that exists to add one is best left out.
	return slices.Contains(g.Sections, section) && !isSecret(name) && !slices.Contains(g.DropKeys, name) &&
		!g.bypassesGateway(name) && (section != "url" || withoutCredentials(subsection) == subsection)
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
	}
}

func sectionHeader(section, subsection string) string {
	if subsection == "" {
		return "[" + section + "]\n"
	}
	return "[" + section + " " + gitQuote(subsection) + "]\n"
}

func gitQuote(text string) string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
	return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
}
