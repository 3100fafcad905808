package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const maxNeighbours = 10

// A Neighbour is a package outside the project that one of the project's
// manifests names by a relative path, as in Cargo.toml's path = "../lib".
type Neighbour struct{ Manifest, NamedIn string }

// Neighbours finds those of a command that builds. It scans and does not parse,
// since a folder counts only if it has a manifest of the same toolchain.
func Neighbours(query Query) (found []Neighbour) {
	d := &detector{Query: query}
	d.look()
	var folders []string
	for _, f := range d.folders {
		if d.builds {
			folders = append(folders, f.path)
		}
	}
	for _, p := range d.presets {
		markers := strings.Fields(string(p.markers))
		for _, file := range filesIn(folders, markers) {
			for _, manifest := range filesIn(d.foldersOutside(file), markers) {
				known := slices.ContainsFunc(found, func(n Neighbour) bool { return filepath.Dir(n.Manifest) == filepath.Dir(manifest) })
				if !known && len(found) < maxNeighbours {
					found = append(found, Neighbour{manifest, file})
				}
			}
		}
	}
	return found
}

// filesIn returns the regular files of those names.
func filesIn(folders, names []string) (files []string) {
	for _, folder := range folders {
		for _, name := range names {
			if info, err := os.Lstat(folder + "/" + name); err == nil && info.Mode().IsRegular() {
				files = append(files, folder+"/"+name)
			}
		}
	}
	return files
}

// foldersOutside returns where a manifest's paths lead that start with "../" and leave the project.
func (d *detector) foldersOutside(manifest string) (folders []string) {
	content, _ := untrusted.ReadFile(untrusted.NoLinks, manifest, maxSettingsFile) // a hint can be missed
	for word := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return strings.ContainsRune(" \t\n\"':", r) }) {
		if !strings.HasPrefix(word, "../") {
			continue
		}
		if dir, err := overlay.Resolve(filepath.Join(manifest, "..", word), d.Untrusted...); err == nil && d.trusted(dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}
