package policy

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// maxNamed is how many paths or processes a line names.
const maxNamed = 3

// tellLosses has a command's end say what it wrote in vain, what it left running,
// and which paths on its command line it could not see.
func (p *planner) tellLosses() error {
	p.Inspections = append(p.Inspections, func(outcome plan.Outcome, root *os.Root) []plan.Note {
		a := aftermath{planner: p, Outcome: outcome, root: root}
		return slices.Concat(a.hiddenInputs(), a.lostWrites(), a.lostSettings(), a.foreignACL(), leftRunning(root))
	})
	return nil
}

// warnOfLostWrites puts on a session's record what its agent wrote in vain, such as a
// worktree beside the checkout.
func (p *planner) warnOfLostWrites() error {
	p.Inspections = append(p.Inspections, func(outcome plan.Outcome, root *os.Root) []plan.Note {
		notes := aftermath{planner: p, Outcome: outcome, root: root}.lostWrites()
		for i := range notes {
			notes[i].Level = plan.Warning
		}
		return notes
	})
	return nil
}

// aftermath is a sandbox whose command has exited. Its files are the job's work,
// so they are reached only through root.
type aftermath struct {
	*planner
	plan.Outcome
	root *os.Root
}

func (a aftermath) has(dest string) bool {
	_, err := a.root.Lstat("." + dest)
	return err == nil
}

// isWritten reports whether the job made dest, in a folder that ends with it.
func (a aftermath) isWritten(dest string) bool {
	return a.View.At(dest).Kind == overlay.Tmpfs && a.has(dest) && !overlay.Within(filepath.Dir(binDir), dest) &&
		!slices.ContainsFunc(a.Made, func(made string) bool { return overlay.Within(dest, made) }) &&
		!slices.ContainsFunc(a.View.Mounts(), func(m overlay.Mount) bool { return overlay.Within(dest, m.Dest) })
}

// A mention is a word of the command line, read as a path.
type mention struct {
	inside, outside string
	whole           bool   // it is an argument or an option's value, and no part of a script
	advice          string // how to let it in, if not in the usual words
}

func (a aftermath) mentions() (found []mention) {
	const maxWords = 1000
	add := func(word string, whole bool) {
		for _, home := range []string{"~/", "$HOME/"} {
			if rest, ok := strings.CutPrefix(word, home); ok && !whole {
				word = a.home + "/" + rest
			}
		}
		if !strings.Contains(word, "/") && word != ".." && (!whole || !a.Failed) || len(found) >= maxWords {
			return
		}
		m := mention{inside: filepath.Join(a.Spec.Dir, word), outside: filepath.Join(a.Dir, word), whole: whole}
		if filepath.IsAbs(word) {
			m.inside, m.outside = filepath.Clean(word), filepath.Clean(word)
		}
		m.inside = a.View.Follow(m.inside)
		if a.Failed && overlay.Within(a.project, m.outside) { // a link may lead out of it
			if target, err := a.Host.Resolve(m.outside); err == nil && !overlay.Within(a.project, target) {
				m.inside, m.outside = target, target
			}
		}
		found = append(found, m)
	}
	for _, arg := range a.Argv[min(1, len(a.Argv)):] {
		if _, value, assigns := strings.Cut(arg, "="); assigns {
			add(value, true)
		} else if len(arg) > 2 && arg[0] == '-' { // as in -I../include
			add(arg[2:], true)
		}
		add(arg, true)
		for word := range strings.FieldsFuncSeq(arg, func(r rune) bool { return strings.ContainsRune(" \t\n'\"<>|&;()=,:", r) }) {
			if word != arg {
				add(word, false)
			}
		}
	}
	return found
}

// lostWrites passes over what programs keep for themselves, which is in /tmp or
// under a dot in the home, or is an agent's ~/go, unless the command line names it.
func (a aftermath) lostWrites() []plan.Note {
	var lost []string
	note := func(dest string) {
		if a.isWritten(dest) && !slices.ContainsFunc(lost, func(told string) bool { return overlay.Within(told, dest) }) {
			lost = append(lost, dest)
		}
	}
	home, _ := a.Host.Resolve(a.home)
	folders := []string{home, home + "/.local/bin"}
	for _, m := range a.mentions() {
		if m.whole && m.inside != "/" && a.View.At(m.inside).Dest == m.inside { // as in cp FILE /tmp
			folders = append(folders, m.inside)
		}
		if m.whole || overlay.Within(home, m.inside) && !overlay.Within(home+"/.cache", m.inside) {
			note(m.inside)
		}
	}
	for dir := filepath.Dir(a.projectDest); dir != "/" && dir != "/tmp" && dir != "/var/tmp"; dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	for _, dir := range folders {
		if a.View.At(dir).Kind != overlay.Tmpfs {
			continue
		}
		for _, name := range namesIn(a.root, dir) {
			if !strings.HasPrefix(name, ".") && (a.Purpose != Session || dir+"/"+name != home+"/go") {
				note(dir + "/" + name)
			}
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return []plan.Note{plan.Noticef("thrown away, since it lies outside the project: %s; %s", text.Some(lost, maxNamed, text.Path, ", "), a.wayToKeep(lost[0]))}
}

// lostSettings is for git config --global, npm login and their like.
func (a aftermath) lostSettings() []plan.Note {
	const maxCopy = 2 << 20
	changed := slices.DeleteFunc(slices.Clone(a.toolSettings), func(dest string) bool {
		top := a.View.At(dest)
		if dest == "" || top.Kind != overlay.File && top.Kind != overlay.Tmpfs {
			return true
		}
		content, err := untrusted.Head(a.root.OpenFile, "."+dest, maxCopy)
		return err != nil || bytes.Equal(content, top.Data)
	})
	if len(changed) == 0 {
		return nil
	}
	return []plan.Note{plan.Noticef("thrown away, since a job has only a copy: the change to %s; make it outside, or with --caps-only",
		text.Some(changed, maxNamed, text.Path, ", "))}
}

func (a aftermath) wayToKeep(dest string) string {
	if a.Host.Exists(dest) {
		return a.offer("to keep it, add --rw", dest, "write it in the project")
	}
	dir := filepath.Dir(dest)
	for !a.Host.Exists(dir) {
		dir = filepath.Dir(dir)
	}
	return a.offer("to keep it, add --rw", dir, "to keep it, make it first and add --rw "+text.ShellPath(dest))
}

// offer names a flag for a path, unless that would open a secret place.
func (a aftermath) offer(flag, path, otherwise string) string {
	if slices.ContainsFunc(append(a.secretStores(), a.Dirs.State, a.Dirs.Data, "/tmp/.X11-unix"), func(place string) bool {
		return filepath.IsAbs(place) && (overlay.Within(place, path) || overlay.Within(path, place))
	}) {
		return otherwise
	}
	return flag + " " + text.ShellPath(path)
}

// foreignACL explains the EINVAL of a copy that keeps permissions.
func (a aftermath) foreignACL() []plan.Note {
	if !a.Failed {
		return nil
	}
	for _, arg := range a.Argv[1:min(len(a.Argv), 100)] {
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(a.Dir, arg)
		}
		if a.Host.HasACL(arg) {
			return []plan.Note{plan.Hintf("%s has an ACL, and a job cannot copy the entries of other accounts; "+
				"copy without permissions, or use --caps-only", text.Path(arg))}
		}
	}
	return nil
}

// namesIn does not wait for a pipe that a job put in a folder's place.
func namesIn(root *os.Root, dir string) []string {
	const maxNames = 1000
	folder, err := root.OpenFile("."+dir, syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxNames)
	slices.Sort(names)
	return names
}
