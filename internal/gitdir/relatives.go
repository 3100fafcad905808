package gitdir

import (
	"io/fs"
	"path/filepath"
)

// maxModuleDepth bounds the slashes in a submodule's name.
const maxModuleDepth = 16

// addRelatives adds r's submodules and the other worktrees of its repository.
func (p *Project) addRelatives(r *repo) {
	if r.top != "" {
		// A job may edit .gitmodules, and git passes over a broken one.
		content, _ := readFile(filepath.Join(r.top, ".gitmodules"))
		modules, _ := parseConfig(".gitmodules", content)
		for _, path := range values(modules, "submodule.*.path") {
			p.addFolder(resolve(filepath.Join(r.top, path)))
		}
	}
	p.addModules(filepath.Join(r.dir, "modules"), 0)
	if r.isWorktree() {
		p.addRepo(r.common, mainTree(r.common))
	}
	records := filepath.Join(r.common, "worktrees")
	if p.visited[records] {
		return
	}
	p.visited[records] = true
	for _, entry := range p.list(records) {
		p.addWorktree(resolve(filepath.Join(records, entry.Name())))
	}
}

func mainTree(dir string) string {
	if filepath.Base(dir) == ".git" {
		return filepath.Dir(dir)
	}
	return ""
}

// addModules adds the git folders of submodules, whose names may have slashes.
func (p *Project) addModules(dir string, depth int) {
	for _, entry := range p.list(dir) {
		path := resolve(filepath.Join(dir, entry.Name()))
		if p.visited[path] || !entry.IsDir() && entry.Type() != fs.ModeSymlink {
			continue
		}
		p.visited[path] = true
		if isGitDir(path) {
			top := configuredTree(path)
			p.addFolder(top)
			p.addRepo(path, top)
		} else if entry.IsDir() && depth < maxModuleDepth {
			p.addModules(path, depth+1)
		}
	}
}

// addWorktree adds a linked worktree by its record.
func (p *Project) addWorktree(record string) {
	if dotGit := worktreeOf(record); dotGit != "" {
		p.addCheckout(filepath.Dir(dotGit))
	} else {
		p.addRepo(record, "")
	}
}

// worktreeOf returns the .git file of the linked worktree with that record, or
// "" if there is none that points back at it.
func worktreeOf(record string) string {
	if dotGit, err := readPointer(filepath.Join(record, "gitdir"), ""); err == nil && filepath.Base(dotGit) == ".git" {
		if dir, _ := readPointer(dotGit, "gitdir: "); dir == record {
			return dotGit
		}
	}
	return ""
}

// configuredTree returns the core.worktree of a git folder, or "".
func configuredTree(dir string) string {
	tree := ""
	for _, name := range []string{"config", "config.worktree"} {
		content, _ := readFile(filepath.Join(dir, name))
		settings, _ := parseConfig(name, content)
		for _, path := range values(settings, "core.worktree") {
			tree = resolve(from(dir, path))
		}
	}
	return tree
}
