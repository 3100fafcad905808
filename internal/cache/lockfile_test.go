package cache

import (
	"slices"
	"testing"
	"testing/fstest"
)

// FuzzLockfile puts what a job may have written before a sound entry, which must still be found.
func FuzzLockfile(f *testing.F) {
	host := fstest.MapFS{"index/r/config.json": {}, "db/lib-0a1b/HEAD": {}}
	kinds := []struct{ cache, entry, file string }{
		{"go-modules", "example.org/Big v1.0.0/go.mod h1:x\n", "cache/download/example.org/!big/@v/v1.0.0.mod"},
		{"cargo-registry", "name = \"ab\"\nversion = \"1.0.0\"\nsource = \"registry+r\"\n", "cache/r/ab-1.0.0.crate"},
		{"cargo-git", "name = \"lib\"\nsource = \"git+https://example.org/lib.git?tag=1#c\"\n", "db/lib-0a1b"},
		{"npm", `"integrity": "sha512-AQIDBA=="`, "content-v2/sha512/01/02/0304"},
	}
	for _, kind := range kinds {
		f.Add(kind.entry)
	}
	f.Fuzz(func(t *testing.T, written string) {
		for _, kind := range kinds {
			if files := lockedFiles(kind.cache, written+"\n"+kind.entry, host); !slices.Contains(files, kind.file) {
				t.Errorf("%s: after %q, found only %q", kind.cache, written, files)
			}
		}
	})
}
