package gitdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/untrusted"
)

// Borrowed returns the folders from which the repository in common takes more objects.
func Borrowed(common string) []string {
	const maxStores, maxListSize = 100, 64 << 10 // a job may have written the lists
	stores := []string{filepath.Join(common, "objects")}
	for i := 0; i < len(stores); i++ {
		list, _ := untrusted.Head(os.OpenFile, filepath.Join(stores[i], "info", "alternates"), maxListSize)
		for dir := range strings.SplitSeq(string(list), "\n") {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(stores[i], dir)
			}
			if dir = filepath.Clean(dir); len(stores) > maxStores || slices.Contains(stores, dir) {
				continue
			}
			if _, err := os.Stat(filepath.Join(dir, "pack")); err == nil {
				stores = append(stores, dir)
			}
		}
	}
	return stores[1:]
}
