package gitdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxRepos bounds the time spent on a project full of git folders.
const maxRepos = 5000

// Project is what a project's folder held when it was surveyed. The survey
// covers that folder, its direct subfolders and the submodules of every
// repository that it finds, never the whole tree.
type Project struct {
	dir        string
	own        *repo // the checkout that is or holds dir, if any
	repos      []*repo
	visited    map[string]bool // folders, and git folders
	folders    []string        // the visited folders that lie in dir
	userConfig repo            // the files and settings that all repositories share
	configs    map[string]configFile
	hooks      map[string][]fs.DirEntry // by folder; a thousand worktrees share these two
	hazards    map[hazard]bool
	problems   []error
}

// Survey looks at the project in dir, which is absolute and has no symlinks.
func Survey(dir string) *Project {
	p := &Project{dir: dir, visited: map[string]bool{}, hazards: map[hazard]bool{},
		configs: map[string]configFile{}, hooks: map[string][]fs.DirEntry{}}
	for _, file := range userConfigFiles() {
		p.addConfig(&p.userConfig, file, 0)
	}
	aboutUser := len(p.problems)
	if top := Root(dir); top != "" {
		p.own = p.addCheckout(top)
	}
	p.addFolder(dir)
	for _, entry := range p.list(dir) {
		if entry.IsDir() && entry.Name() != ".git" {
			p.addFolder(filepath.Join(dir, entry.Name()))
		}
	}
	// The list grows as the loop runs, so nearer repositories come first.
	for i := 0; i < len(p.repos); i++ {
		p.addRelatives(p.repos[i])
	}
	if !p.HasRepo() { // then the user's config has no bearing
		p.problems = p.problems[aboutUser:]
	}
	return p
}

// Err returns the first thing that the survey could not read. With one, the
// protected paths may be incomplete.
func (p *Project) Err() error {
	return cmp.Or(p.problems...)
}

// Values returns what the user's and then the checkout's git config give a key,
// in lower case, whatever the conditions of their includes.
func (p *Project) Values(key string) []string {
	if p.own == nil {
		return values(p.userConfig.settings, key)
	}
	return append(values(p.userConfig.settings, key), values(p.own.settings, key)...)
}

// SetsItself reports whether the checkout's own config has a key.
func (p *Project) SetsItself(key string) bool {
	return p.own != nil && values(p.own.settings, key) != nil
}

// HasRepo reports whether the survey found a repository.
func (p *Project) HasRepo() bool { return len(p.repos) > 0 }

// addFolder looks for a checkout or a bare repository in dir.
func (p *Project) addFolder(dir string) {
	if !overlay.Within(p.dir, dir) || slices.Contains(p.folders, dir) {
		return
	}
	p.folders = append(p.folders, dir)
	if p.own == nil || p.own.top != dir {
		p.addCheckout(dir)
	}
	if exists(dir, "HEAD") && (exists(dir, "objects") || exists(dir, "commondir")) {
		p.addRepo(dir, "")
	}
}

// list returns the entries of a folder, or none if it is absent.
func (p *Project) list(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	p.failed(dir, err)
	return entries
}

// failed records why path could not be read, and reports whether it could not.
// What belongs to another user is closed to a job as well, but a job can reopen
// a folder of this user's that an earlier job has closed.
func (p *Project) failed(path string, err error) bool {
	if err == nil {
		return false
	}
	if errors.Is(err, fs.ErrPermission) {
		err = closedByOwner(path, err)
	}
	if err != nil && !absent(err) {
		p.problems = append(p.problems, err)
		p.hazards[hazard{file: path, what: "cannot be checked", detail: err.Error()}] = true
	}
	return true
}

// closedByOwner finds the file or folder that denies access to path. It drops
// the error if that is another user's.
func closedByOwner(path string, err error) error {
	var stat syscall.Stat_t
	for path = resolve(path); path != "/" && syscall.Stat(path, &stat) != nil; {
		path = filepath.Dir(path)
	}
	if int(stat.Uid) != os.Getuid() {
		return nil
	}
	return text.Hint(err, "open it with: chmod u+rX %s", text.Line(text.Quote(path), 0))
}
