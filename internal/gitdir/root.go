// Package gitdir reads a project's git layout without running git. It says
// which paths a job needs, which it must not change because the host's git
// would run what they name, and what changed in the ones no mount can guard.
//
// An earlier job may have written any file that this package reads.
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

// isCheckout passes over a stray, empty .git folder, as git does.
func isCheckout(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	info, err := os.Lstat(dotGit)
	return err == nil && (!info.IsDir() || isGitDir(dotGit))
}

// isGitDir does not rely on HEAD alone: a job can remove that, but not config.
func isGitDir(dir string) bool {
	return exists(dir, "HEAD") || exists(dir, "config")
}
