package policy

import (
	"cmp"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// hiddenInputs trusts a script that succeeded to have done without.
func (a aftermath) hiddenInputs() (notes []plan.Note) {
	var told []string
	for _, m := range append(a.mentions(), a.implied()...) {
		if !m.whole && !a.Failed || !a.lacks(m) {
			continue
		}
		path, flag := m.outside, cmp.Or(m.advice, "to let it in, add --ro")
		if dir := filepath.Dir(path); !a.Host.Exists(path) && a.Failed && m.whole && !a.has(filepath.Dir(m.inside)) {
			path, flag = dir, "to let it write there, add --rw"
		}
		if a.Host.Usable(path) && !a.View.Shows(path) && !slices.Contains(told, path) && len(told) < maxNamed {
			told = append(told, path)
			notes = append(notes, plan.Hintf("the job cannot see %s; %s", text.Path(path), a.offer(flag, path, "secrets are kept there, so give --ro only the part that it needs")))
		}
	}
	return notes
}

// lacks reports whether the job had nothing of the host's where it looked. The
// masks in a project have a line of their own.
func (a aftermath) lacks(m mention) bool {
	if a.hasImage() && !overlay.Within(a.home, m.outside) {
		return false
	}
	switch top := a.View.At(m.inside); {
	case top.Kind == overlay.Hide:
		return top.Phase == overlay.Base
	case top.Kind == overlay.Tmpfs, top.Kind == overlay.Folder, top.CopyOf == "/etc":
		return !a.has(m.inside) || m.inside == a.View.Follow(a.home)
	}
	return false
}

// implied returns what a command that failed may have needed without naming it: git's
// folders, and a build folder that is a link to another disk. A job could have made
// that link or git's list, so the advice leaves the judgement to the user.
func (a aftermath) implied() (found []mention) {
	if !a.Failed {
		return nil
	}
	add := func(path, advice string) {
		if target, err := a.Host.Resolve(path); filepath.IsAbs(path) && err == nil && !overlay.Within(a.project, target) {
			found = append(found, mention{inside: target, outside: target, advice: advice})
		}
	}
	add(a.Host.Getenv("GIT_DIR"), "")
	if config := a.gitSurvey().Repo().Config; config != "" {
		for _, objects := range gitdir.Borrowed(filepath.Dir(config)) {
			add(objects, "if you made git borrow from there, add --ro")
		}
	}
	for _, name := range namesIn(a.root, a.Spec.Dir) {
		if path := filepath.Join(a.Dir, name); toolchain.IsBuildOutput(path) {
			add(path, "if you made the link "+text.Line(name, 40)+", add --rw")
		}
	}
	return found
}
