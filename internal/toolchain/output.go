package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
)

// buildOutputs are what a build makes again. Where a name could hold anything else,
// one of the files under beside must lie next to it.
var buildOutputs = []struct{ names, beside words }{
	{`node_modules __pycache__ *.pyc .venv *.egg-info .pytest_cache .mypy_cache .ruff_cache .tox .nox .gradle *.class
		*.o *.a *.so CMakeFiles CMakeCache.txt .ccache .next .turbo .pnpm-store *.tsbuildinfo .eslintcache .bundle`, ""},
	{"target", "Cargo.toml pom.xml"},
	{"build", "build.gradle build.gradle.kts CMakeLists.txt meson.build setup.py"},
	{"venv", "venv/pyvenv.cfg"},
	{"vendor", "composer.json Gemfile go.mod"},
	{"bin obj", "*.csproj *.fsproj"},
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
	for _, output := range buildOutputs {
		if output.names.any(named) && (output.beside == "" || output.beside.any(present)) {
			return true
		}
	}
	return false
}
