package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/overlay"
)

// watchWorktrees does for a worktree that is added during the run what the plan
// does for the others: an empty folder in the place of its .git file keeps the
// job's git from taking it for gone.
func (j *Job) watchWorktrees(context.Context) error {
	if len(j.spec.Worktrees) == 0 {
		return nil
	}
	known := gitdir.Records{}
	j.whileRunning(watchDelay, func(running context.Context) {
		watchFolders(running, func() (folders []string) {
			for _, records := range j.spec.Worktrees {
				dotGits, unfinished := known.Changed(records)
				for _, dotGit := range dotGits {
					j.makePrivateFolder(dotGit)
				}
				folders = append(append(folders, filepath.Dir(records), records), unfinished...)
			}
			return folders
		})
	})
	return nil
}

// madeFolders are those that makePrivateFolder was asked for.
type madeFolders struct {
	sync.Mutex
	paths []string
}

func (m *madeFolders) add(path string) {
	m.Lock()
	defer m.Unlock()
	m.paths = append(m.paths, path)
}

func (m *madeFolders) list() []string {
	m.Lock()
	defer m.Unlock()
	return slices.Clone(m.paths)
}

// makePrivateFolder makes a folder in the sandbox, if that is writable there and
// shows nothing of the host.
func (j *Job) makePrivateFolder(path string) {
	top := j.config.View.At(path)
	if top.Kind != overlay.Tmpfs {
		return
	}
	j.made.add(path)
	dir, err := j.sandbox.Open(top.Dest)
	if err != nil {
		return
	}
	defer dir.Close()
	if root, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", dir.Fd())); err == nil {
		_ = root.MkdirAll("."+path[len(top.Dest):], 0o755)
		root.Close()
	}
}
