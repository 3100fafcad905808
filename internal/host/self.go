package host

import (
	"os"
	"path/filepath"

	"sylph-sbx/overlay"
)

// Self runs this very program again, even after an upgrade has removed its file.
const Self = "/proc/self/exe"

// LastingPath prefers this program's place on PATH to the file behind it, which
// an upgrade may move. A place in the project at dir will not do, since a
// job could put its own program there.
func LastingPath(dir string) (string, error) {
	self, err := os.Executable()
	var untrusted []string
	if project, ok := Project(dir); ok {
		untrusted = append(untrusted, project)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		onPath := filepath.Join(folder, "sylph-sbx")
		if target, refused := overlay.Resolve(onPath, untrusted...); filepath.IsAbs(onPath) && refused == nil && target == self {
			return onPath, nil
		}
	}
	return self, err
}
