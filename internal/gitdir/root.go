// Package gitdir reads a git checkout's layout without running git. It says
// which paths a job needs, which it must not change because the host's git
// would run what they name, and what changed in the ones no mount can guard.
package gitdir

import (
	"os"
	"path/filepath"
)

// Root returns the top folder of the checkout that holds dir, or "" if there is
// none. dir must be absolute.
func Root(dir string) string {
	for {
		if isCheckout(dir) {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// isCheckout passes over a .git folder without HEAD, as git does.
func isCheckout(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}
