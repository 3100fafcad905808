package host

import (
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/overlay"
)

// sharedFolders hold the sockets and files of other programs, or the system itself.
var sharedFolders = []string{
	"/tmp", "/var", "/var/tmp", "/run", "/dev", "/dev/shm", "/etc", "/proc", "/sys",
	"/usr", "/usr/bin", "/usr/local", "/usr/local/bin",
}

// Project returns the folder that a job started in dir writes by default: the
// enclosing checkout, else dir. It is not ok if that is too wide to give to a job.
func Project(dir string) (project string, ok bool) {
	home, _ := overlay.Resolve(os.Getenv("HOME"))
	// A home that is a checkout of dotfiles is not the project of all that is in it.
	for _, project := range []string{gitdir.Root(dir), dir} {
		if project != "" && !overlay.Within(project, home) && !slices.Contains(sharedFolders, project) &&
			project != filepath.Clean(os.Getenv("XDG_RUNTIME_DIR")) {
			return project, true
		}
	}
	return dir, false
}
