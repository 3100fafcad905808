package changes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// namesInMessage is how many paths a message lists.
const namesInMessage = 50

// Applied is what Apply did.
type Applied struct {
	Summary  Summary
	Left     Summary  // what the run still holds
	Warnings []string // as lines for the user
}

// Apply brings the changes at or below the absolute paths into the project, or
// all changes if there is no path. It writes nothing if the host has changed any
// of the same files. If it is cut short, it can be called again. The run is
// removed once nothing is left in it.
func (r *Run) Apply(paths []string) (Applied, error) {
	if !lstat(r.Project).Mode.isDir() {
		return Applied{}, fmt.Errorf("the project %s is gone; the run's files are in %s", text.Path(r.Project), text.Path(r.upper()))
	}
	chosen, err := r.choose(paths)
	if err != nil {
		return Applied{}, err
	}
	survey := gitdir.Survey(r.Project)
	if err := survey.Err(); err != nil {
		return Applied{}, err
	}
	allowed, withheld := r.withhold(chosen, survey)
	pending, err := r.check(allowed)
	if err != nil {
		return Applied{}, err
	}
	r.Applying = true
	if err := r.save(); err != nil {
		return Applied{}, err
	}
	if err := r.write(pending); err != nil {
		return Applied{}, text.Hint(fmt.Errorf("the run %s is partly applied: %w", r.Name, err),
			"mend that, then run the same command again to finish")
	}
	applied := Applied{Summary: summarize(allowed), Warnings: survey.Warnings()}
	if len(withheld) > 0 {
		applied.Warnings = append(applied.Warnings,
			"warning: not applied, as they tell git what to run: "+listSome(withheld, namesInMessage, ", "),
			"hint: to take them all the same, copy them from "+text.Path(r.upper()))
	}
	err = r.forget(allowed)
	applied.Left = summarize(r.Entries)
	return applied, err
}

// choose returns the entries at or below the paths, and the folders above them.
func (r *Run) choose(paths []string) ([]entry, error) {
	if len(paths) == 0 {
		return r.Entries, nil
	}
	chosen := map[name]entry{}
	for _, path := range paths {
		matched := false
		for _, e := range r.Entries {
			if overlay.Within(path, e.Path.in(r.Project)) {
				chosen[e.Path], matched = e, true
			}
		}
		if !matched || !overlay.Within(r.Project, path) {
			return nil, text.Hint(fmt.Errorf("the run %s has no change at %s", r.Name, text.Path(path)),
				"see what it has with sylph-sbx diff --stat --ignored %s", r.Name)
		}
	}
	// A folder that the job removed stays unless it was chosen, as it may hold more.
	all := r.byPath()
	return slices.DeleteFunc(withAncestors(maps.Clone(chosen), all), func(e entry) bool {
		_, asked := chosen[e.Path]
		return !asked && !e.Mode.isDir()
	}), nil
}

// withhold takes out the changes to git's config and hooks, and those that would
// replace a folder on the way to them.
func (r *Run) withhold(entries []entry, survey *gitdir.Project) (allowed []entry, withheld []string) {
	controls, onTheWay := survey.Controls()
	held := map[name]bool{}
	for _, e := range entries {
		path, addsFolder := e.Path.in(r.Project), e.Mode.isDir() && (e.Host.Mode == 0 || e.isPassage())
		switch {
		case held[e.Path.parent()]:
			held[e.Path] = true
		case addsFolder:
			allowed = append(allowed, e)
		case controls(path), onTheWay(path) && (e.Mode.isLink() || e.Host.Mode.isLink()),
			e.Mode != 0 && gitdir.Plants(string(e.Path), e.Path.in(r.upper())):
			held[e.Path], withheld = true, append(withheld, string(e.Path))
		default:
			allowed = append(allowed, e)
		}
	}
	// A folder cannot go while it holds one of them.
	stays := map[name]bool{}
	for path := range held {
		for dir := range path.ancestors() {
			stays[dir] = true
		}
	}
	return slices.DeleteFunc(allowed, func(e entry) bool { return stays[e.Path] && !e.Mode.isDir() }), withheld
}

// check returns the entries that the host does not have yet, with every folder,
// or an error that names the conflicts.
func (r *Run) check(entries []entry) (pending []entry, err error) {
	host, known := newHostTree(r.Project), r.byPath()
	var conflicts []string
	for _, e := range entries {
		now := host.lstat(e.Path)
		if e.Touched && r.hostChanged(e, now) || !e.Touched && !e.Mode.isDir() && host.has(e, r.upper()) {
			continue
		}
		pending = append(pending, e)
		if r.hostChanged(e, now) {
			conflicts = append(conflicts, string(e.Path))
		}
		if now.Mode.isDir() && !e.Mode.isDir() {
			children, _ := os.ReadDir(e.Path.in(r.Project))
			for _, child := range children {
				if path := e.Path.child(child.Name()); known[path].Path == "" {
					conflicts = append(conflicts, string(path))
				}
			}
		}
	}
	if len(conflicts) > 0 {
		err = errors.New("nothing was applied: the host has changed what the run " + r.Name + " changed too:\n  " +
			listSome(conflicts, namesInMessage, "\n  "))
		err = text.Hint(err, "apply the others by name (sylph-sbx apply %s PATH...), or run the job again", r.Name)
	}
	return pending, err
}

// hostChanged reports whether now is not the file that the job started from.
func (r *Run) hostChanged(e entry, now state) bool {
	switch {
	case now.Mode.isDir():
		return !e.Host.Mode.isDir() && !e.Mode.isDir()
	case e.Staged != "" && now != e.Host && now.Mode.isFile():
		return e.Staged != gitdir.Survey(r.Project).IndexDigest(e.Path.in(r.Project))
	case r.Applying && now.Mode == 0:
		return false // cut short between removing one file and making the other
	case r.Applying:
		now.Ctime = e.Host.Ctime // replacing a file changes that of its hard links
	}
	return e.Raced || now != e.Host
}

// forget drops applied entries from the run, and the run with its last one.
func (r *Run) forget(applied []entry) error {
	all, left, host := r.byPath(), r.byPath(), newHostTree(r.Project)
	for _, e := range applied {
		delete(left, e.Path)
		e.Host, e.Raced = host.lstat(e.Path), false
		all[e.Path] = e
	}
	maps.DeleteFunc(left, func(_ name, e entry) bool { return e.isPassage() })
	r.Entries, r.Applying = withAncestors(left, all), false
	if !slices.ContainsFunc(r.Entries, entry.isChange) {
		return r.remove()
	}
	return cmp.Or(r.save(), r.tidy())
}
