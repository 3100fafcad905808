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
// job's git from taking it for gone. Where no folder can be made, a lock does.
func (j *Job) watchWorktrees(context.Context) error {
	if len(j.spec.Worktrees) == 0 {
		return nil
	}
	locks, known, mounted := &gitdir.WorktreeLocks{}, gitdir.Records{}, map[string]bool{}
	j.afterEnd = append(j.afterEnd, locks.Release)
	for _, m := range j.config.View.Mounts() {
		mounted[m.Dest] = true
	}
	seemsGone := func(dotGit string) bool { return !mounted[dotGit] && !j.config.View.Shows(dotGit) }
	keep := func() (folders []string) {
		for _, records := range j.spec.Worktrees {
			worktrees, unfinished := known.Changed(records)
			for record, dotGit := range worktrees {
				if seemsGone(dotGit) && !j.makePrivateFolder(dotGit) && j.canWrite(record) {
					locks.Add(record)
				}
			}
			folders = append(append(folders, filepath.Dir(records), records), unfinished...)
		}
		return append(folders, locks.Hold()...)
	}
	// A later mount may have covered a planned folder, and git may be the first thing to run.
	if slices.ContainsFunc(j.spec.Mounts, func(m overlay.Mount) bool {
		return m.Kind == overlay.Folder && filepath.Base(m.Dest) == ".git" && seemsGone(m.Dest)
	}) {
		keep()
	}
	j.whileRunning(watchDelay, func(running context.Context) { watchFolders(running, keep) })
	return nil
}

func (j *Job) canWrite(path string) bool {
	view := j.config.View
	return slices.ContainsFunc(view.Places(path), func(dest string) bool {
		return view.At(dest).Kind == overlay.Writable && view.At(dest).CopyOf == ""
	})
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
func (j *Job) makePrivateFolder(path string) (made bool) {
	top := j.config.View.At(path)
	if top.Kind != overlay.Tmpfs {
		return false
	}
	j.made.add(path)
	dir, err := j.sandbox.Open(top.Dest)
	if err != nil {
		return false
	}
	defer dir.Close()
	root, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", dir.Fd()))
	if err != nil {
		return false
	}
	defer root.Close()
	return root.MkdirAll("."+path[len(top.Dest):], 0o755) == nil
}
