package changes

import (
	"fmt"
	"strings"

	"sylph-sbx/internal/text"
)

// namesInFolder is how many deleted files of one folder are named one by one.
const namesInFolder = 1000

// nameDeletions returns an indented line for each of these files of the host. A
// large folder that goes whole gets one line, as do git's objects.
func (r *Run) nameDeletions(files []name) string {
	entries, inside := r.byPath(), map[name]int{}
	for _, path := range files {
		for dir := range path.ancestors() {
			inside[dir]++
		}
	}
	var lines strings.Builder
	named := map[name]bool{}
	for _, path := range files {
		line := text.Path(string(path))
		for dir := range path.ancestors() {
			if !entries[dir].Mode.isDir() && inside[dir] > namesInFolder || dir.inGit() && dir.base() == "objects" {
				path, line = dir, fmt.Sprintf("%d in %s/", inside[dir], text.Path(string(dir)))
			}
		}
		if !named[path] {
			named[path] = true
			lines.WriteString("\n  " + line)
		}
	}
	return lines.String()
}

// deletesFile reports whether the job took away a file of the host, with no other in its place.
func (e entry) deletesFile() bool {
	return e.Host.Mode != 0 && !e.Host.Mode.isDir() && (e.Mode == 0 || e.Mode.isDir())
}
