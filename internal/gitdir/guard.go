package gitdir

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxGuarded is how many repositories get mounts. Each takes up to six, and
// bwrap's start-up grows with their square. The audit covers the rest.
const maxGuarded = 16

// Protected returns the paths that a job must not change: config files and
// their includes, hooks, and the pointers that lead git to them. Some may be
// absent, and some symlinks.
func (p *Project) Protected() []string {
	paths := slices.Clone(p.userConfig.guarded)
	// Git may remove these records, and must not be stopped half-way.
	repos := slices.DeleteFunc(slices.Clone(p.repos), func(r *repo) bool {
		return r.top == "" && r.isWorktree() || p.isInnerWorktree(r)
	})
	isOther := func(r *repo) bool { return r != p.own && r.isWorktree() }
	others := slices.DeleteFunc(slices.Clone(repos), func(r *repo) bool { return !isOther(r) })
	repos = append(slices.DeleteFunc(repos, isOther), others...)
	for _, r := range repos[:min(len(repos), maxGuarded)] {
		paths = append(paths, r.guarded...)
		if r == p.own && r.isWorktree() {
			paths = append(paths, filepath.Join(r.dir, "gitdir"))
		}
	}
	return unique(paths)
}

// isInnerWorktree reports whether r is a linked worktree below the project's top,
// of a repository that the survey has found by itself.
func (p *Project) isInnerWorktree(r *repo) bool {
	return r != p.own && overlay.Within(p.dir, r.top) && r.isWorktree() &&
		slices.ContainsFunc(p.repos, func(main *repo) bool { return main.dir == r.common })
}

// Controls returns two tests of a path without symlinks: whether it tells the
// host's git what to run, and whether it is a folder above such a path. Unlike
// Protected they cover every repository that was found, and absent files.
func (p *Project) Controls() (controls, onTheWay func(path string) bool) {
	paths, above := map[string]bool{}, map[string]bool{}
	for _, r := range append([]*repo{&p.userConfig}, p.repos...) {
		guarded := r.guarded
		if r.dir != "" {
			guarded = slices.Concat(guarded, []string{r.dir + "/commondir", r.dir + "/gitdir"})
		}
		for _, path := range guarded {
			for _, path := range []string{filepath.Clean(path), resolve(path)} {
				for paths[path] = true; path != "/"; above[path] = true {
					path = filepath.Dir(path)
				}
			}
		}
		above[r.top+"/.git"] = true
	}
	controls = func(path string) bool {
		for !paths[path] && path != "/" {
			path = filepath.Dir(path)
		}
		return paths[path]
	}
	return controls, func(path string) bool { return above[path] }
}

// Plants reports whether a file would make git run a program in a repository
// that no survey has seen. name is its place in the project, and source is
// where its content is.
func Plants(name, source string) bool {
	_, inside, found := strings.Cut("/"+name, "/.git/")
	if !found || strings.Contains("/"+inside, "/refs/") {
		return false
	}
	switch dir, base := filepath.Split("/" + inside); {
	case base == "hooks":
		return isLink(source)
	case strings.HasSuffix(dir, "/hooks/"):
		return !strings.Contains(base, ".")
	case base == "commondir":
		content, _ := readFile(source)
		return dir == "/" || content != "../..\n"
	case base == "config" || base == "config.worktree":
		content, unread := readFile(source)
		settings, err := parseConfig(source, content)
		return unread != nil || err != nil || isLink(source) ||
			slices.ContainsFunc(settings, func(s setting) bool { return !s.inert() && s.key != "core.worktree" })
	}
	return false
}

// GitDirs returns the git folders, leaving out those that lie inside another.
func (p *Project) GitDirs() []string {
	var dirs []string
	for _, r := range p.repos {
		dirs = append(dirs, r.dir)
	}
	return slices.DeleteFunc(unique(dirs), func(dir string) bool {
		return slices.ContainsFunc(p.repos, func(r *repo) bool { return strings.HasPrefix(dir, r.dir+"/") })
	})
}

// Worktrees returns the folders that hold the records of linked worktrees, which
// may be absent, and the .git files of those worktrees. Git drops the record of a
// worktree whose file it cannot see.
func (p *Project) Worktrees() (records, dotGits []string) {
	for _, r := range p.repos {
		inView := overlay.Within(p.dir, r.common) || p.own != nil && p.own.top == p.dir && overlay.Within(p.own.common, r.common)
		switch {
		case !inView:
		case !r.isWorktree():
			records = append(records, filepath.Join(r.common, "worktrees"))
		case r.top != "":
			dotGits = append(dotGits, filepath.Join(r.top, ".git"))
		}
	}
	return unique(records), dotGits
}

// Outside returns the git folder that the project needs beside its own tree, as
// a linked worktree or a submodule does, or "" if it needs none. A job may have
// written the pointer to it, so the error says when the folder does not point
// back.
func (p *Project) Outside() (string, error) {
	r := p.own
	if r == nil || r.top != p.dir || overlay.Within(p.dir, r.common) && overlay.Within(p.dir, r.dir) {
		return "", nil
	}
	dotGit := filepath.Join(p.dir, ".git")
	fix := "git config core.worktree " + text.Line(text.Quote(p.dir), 0)
	pointsBack := r.dir == r.common && configuredTree(r.dir) == p.dir
	if r.isWorktree() {
		back, _ := readPointer(filepath.Join(r.dir, "gitdir"), "")
		fix, pointsBack = "git worktree repair", back == dotGit
	}
	if pointsBack && exists(r.common, "objects") && isGitDir(r.common) && !overlay.Within(p.dir, r.dir) {
		return r.common, nil
	}
	if r.dir != r.common && !r.isWorktree() {
		dotGit = filepath.Join(r.dir, "commondir")
	}
	err := fmt.Errorf("%s leads to %s, which does not name this checkout as its own", text.Path(dotGit), text.Path(r.common))
	return r.common, text.Hint(err, "if you set it up that way, run: %s", fix)
}

// Repo describes the checkout that is or holds the project. It is zero for none.
type Repo struct {
	Dir     string // holds HEAD and the index
	Config  string
	Exclude string // the file of its own ignore rules, which may be absent
	Origin  string // the URL of that remote, else of the first, if any
	SHA256  bool
}

// Repo returns the checkout that is or holds the project.
func (p *Project) Repo() Repo {
	if p.own == nil {
		return Repo{}
	}
	repo := Repo{Dir: p.own.dir, Config: filepath.Join(p.own.common, "config"), Exclude: p.own.exclude(), SHA256: p.own.isSHA256()}
	for _, s := range p.own.settings {
		if s.String() == "remote.origin.url" {
			repo.Origin = s.value
			return repo
		}
	}
	repo.Origin = cmp.Or(values(p.own.settings, "remote.*.url")...)
	return repo
}

func unique(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}
