package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

type outputPreset struct {
	Output []struct{ Names, Beside []string }
}

// IsBuildOutput reports whether a file or folder of a project is one that a build makes again.
func IsBuildOutput(path string) bool {
	named := func(pattern string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(path))
		return matches
	}
	present := func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(filepath.Dir(path)), pattern)
		return len(found) > 0
	}
	for _, output := range outputs().Output {
		if slices.ContainsFunc(output.Names, named) && (output.Beside == nil || slices.ContainsFunc(output.Beside, present)) {
			return true
		}
	}
	return false
}

var outputs = sync.OnceValue(func() *outputPreset { return load[outputPreset]("output") })
