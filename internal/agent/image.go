package agent

import (
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/config"
)

// imageLookup returns a test for programs in the job's root file system, or
// nil if that is the host's.
func imageLookup(settings *config.Settings) (func(program string) bool, error) {
	root, path := settings.Rootfs, "/usr/local/bin:/usr/bin:/bin"
	if root == "" {
		return nil, nil
	}
	return func(program string) bool {
		dirs := filepath.SplitList(path)
		if filepath.IsAbs(program) {
			dirs = []string{"/"}
		}
		return slices.ContainsFunc(dirs, func(dir string) bool {
			_, err := os.Lstat(filepath.Join(root, dir, program))
			return err == nil
		})
	}, nil
}
