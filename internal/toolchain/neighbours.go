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

// A Neighbour is a package outside the project that a manifest of the project, or
// of another neighbour, names by a relative path, as in Cargo.toml's path = "../lib".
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
		manifests := append(filesIn(folders, markers), d.workspaceAbove(markers)...)
		for i := 0; i < len(manifests); i++ {
			file := manifests[i]
			for _, manifest := range filesIn(d.foldersOutside(file), markers) {
				known := slices.ContainsFunc(found, func(n Neighbour) bool { return overlay.Within(filepath.Dir(n.Manifest), manifest) })
				if !known && len(found) < maxNeighbours {
					found, manifests = append(found, Neighbour{manifest, file}), append(manifests, manifest)
				}
			}
		}
	}
	return found
}

// workspaceAbove returns the go.work that holds the project, for Go's markers.
func (d *detector) workspaceAbove(markers []string) []string {
	for dir := filepath.Dir(d.Project); d.builds && slices.Contains(markers, "go.work") && len(dir) > 1; dir = filepath.Dir(dir) {
		if files := filesIn([]string{dir}, []string{"go.work"}); files != nil {
			return files
		}
	}
	return nil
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

// foldersOutside returns where a manifest's relative paths lead that leave the project.
func (d *detector) foldersOutside(manifest string) (folders []string) {
	content, _ := untrusted.ReadFile(untrusted.NoLinks, manifest, maxSettingsFile) // a hint can be missed
	for word := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return strings.ContainsRune(" \t\n\"':", r) }) {
		if !strings.HasPrefix(word, "../") && !strings.HasPrefix(word, "./") {
			continue
		}
		if dir, err := overlay.Resolve(filepath.Join(manifest, "..", word), d.Untrusted...); err == nil && d.trusted(dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}
