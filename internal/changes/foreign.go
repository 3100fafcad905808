package changes

import (
	"cmp"
	"maps"
	"os"
	"slices"
)

// Files are changes that lie in a whole tree and not in a layer, as a session's do.
type Files struct {
	Name    string
	From    string // the tree
	Project string
	Paths   []string // of the files and links that were changed, added or deleted
	// AreOriginal reports for which of the paths the project still has what the job
	// started from, be that a file or none.
	AreOriginal func() (map[string]bool, error)
}

// Apply is that of a Run. It also returns the paths that the project now has as the tree does.
func (f Files) Apply(chosen []string, notice func(string)) (applied Applied, done []string, err error) {
	r := &Run{record: record{Info: Info{Name: f.Name, Project: f.Project}}, foreign: f.From}
	// With no record of an apply that was killed, what it had moved aside goes back.
	r.Entries = f.entries(false)
	w, err := r.lockProject(notice)
	if err != nil {
		return applied, nil, err
	}
	if err := cmp.Or(w.clearLeftovers(), w.top.Close()); err != nil {
		return applied, nil, err
	}
	r.Entries = f.entries(true) // before they are judged, so that a later edit shows
	original, err := f.AreOriginal()
	if err != nil {
		return applied, nil, err
	}
	for i, e := range r.Entries {
		isOriginal, judged := original[string(e.Path)]
		r.Entries[i].Raced = judged && !isOriginal || !judged && e.Host.Mode != 0 && !e.Host.Mode.isDir()
	}
	applied, err = r.Apply(chosen, notice)
	left := r.byPath()
	return applied, slices.DeleteFunc(slices.Clone(f.Paths), func(path string) bool {
		e, listed := left[name(path)]
		return listed && e.isChange()
	}), err
}

func (f Files) entries(withHost bool) []entry {
	host, tree, all := newHostTree(f.Project), newHostTree(f.From), map[name]entry{}
	for _, path := range f.Paths {
		for _, path := range slices.AppendSeq([]name{name(path)}, name(path).ancestors()) {
			e := entry{Path: path, Mode: tree.lstat(path).Mode.carried()}
			if withHost {
				e.Host = host.lstat(path)
			}
			all[path] = e
		}
	}
	paths := slices.Sorted(maps.Keys(all))
	entries := make([]entry, len(paths))
	for i, path := range slices.Backward(paths) {
		// A folder keeps its mode, and stays while it holds anything else.
		e := all[path]
		if e.Host.Mode.isDir() && (e.Mode.isDir() || e.Mode == 0 && !allGo(path, f.Project, all)) {
			e.Mode = e.Host.Mode
		}
		all[path], entries[i] = e, e
	}
	return entries
}

func allGo(dir name, project string, all map[name]entry) bool {
	children, err := os.ReadDir(dir.in(project))
	return err == nil && !slices.ContainsFunc(children, func(child os.DirEntry) bool {
		e, listed := all[dir.child(child.Name())]
		return !listed || e.Mode != 0
	})
}
