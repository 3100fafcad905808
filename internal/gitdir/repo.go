package gitdir

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// repo is one git folder. All of its paths but those in guarded are resolved.
type repo struct {
	top      string // the working tree; empty if there is none
	dir      string // holds HEAD and the index
	common   string // holds config, hooks and objects: dir, but for a linked worktree
	settings []setting
	guarded  []string // what tells git to run things, or where to look for them
	tracking string   // changes with the index or .gitmodules
}

func (r *repo) trackingNow() string { return stamp(r.dir+"/index") + stamp(r.top+"/.gitmodules") }

func (r *repo) isSHA256() bool {
	return slices.Contains(values(r.settings, "extensions.objectformat"), "sha256")
}

func (r *repo) hash() hash.Hash {
	if r.isSHA256() {
		return sha256.New()
	}
	return sha1.New()
}

// addCheckout adds the repository of the working tree at top, if it is one.
// top has no symlinks.
func (p *Project) addCheckout(top string) *repo {
	dotGit := filepath.Join(top, ".git")
	info, err := os.Lstat(dotGit)
	if p.failed(dotGit, err) {
		return nil
	}
	if info.IsDir() {
		return p.addRepo(dotGit, top)
	}
	if info, err = os.Stat(dotGit); p.failed(dotGit, err) {
		return nil
	}
	if info.IsDir() {
		return p.addRepo(resolve(dotGit), top)
	}
	dir, err := readPointer(dotGit, "gitdir: ")
	if err != nil {
		return nil // git stops here too; some tools leave an empty .git file for that
	}
	r := p.addRepo(dir, top)
	if r != nil && !slices.Contains(r.guarded, dotGit) {
		r.guarded = append(r.guarded, dotGit)
	}
	return r
}

// addRepo adds the git folder dir. One that several working trees share is
// added for each, since a relative core.hooksPath differs between them.
func (p *Project) addRepo(dir, top string) *repo {
	for _, r := range p.repos {
		if r.dir == dir && (r.top == top || top == "") {
			return r
		}
	}
	if len(p.repos) == maxRepos {
		p.failed(p.dir, fmt.Errorf("%s holds over %d git repositories", text.Path(p.dir), maxRepos))
		return nil
	}
	if _, err := os.Stat(dir + "/."); p.failed(dir, err) {
		return nil
	}
	r := &repo{top: top, dir: dir, common: dir}
	r.tracking = r.trackingNow()
	p.repos = append(p.repos, r)
	p.addCommonDir(r)
	p.addConfig(r, filepath.Join(r.common, "config"), 0)
	p.addConfig(r, filepath.Join(r.dir, "config.worktree"), 0)
	p.addHooks(r, filepath.Join(r.common, "hooks"))
	for _, path := range append(values(p.userConfig.settings, "core.hookspath"), values(r.settings, "core.hookspath")...) {
		if path != "" {
			p.addHooks(r, from(cmp.Or(r.top, r.dir), expandHome(path)))
		}
	}
	p.addSequences(r)
	return r
}

func (p *Project) addCommonDir(r *repo) {
	file := filepath.Join(r.dir, "commondir")
	common, err := readPointer(file, "")
	if p.failed(file, err) {
		return
	}
	r.common = common
	r.guarded = append(r.guarded, file)
	if !r.isWorktree() {
		p.hazards[hazard{file: file, what: "sends git to " + text.Path(common) + " for its config and hooks"}] = true
	}
}

func (r *repo) isWorktree() bool {
	name, ok := strings.CutPrefix(r.dir, r.common)
	name, isRecord := strings.CutPrefix(name, "/worktrees/")
	return ok && isRecord && !strings.Contains(name, "/")
}

// addConfig reads a config file and all that it includes, on any condition.
func (p *Project) addConfig(r *repo, file string, depth int) {
	if file == os.DevNull || depth > maxIncludeDepth || slices.Contains(r.guarded, file) {
		return
	}
	config := p.readConfig(r, file)
	if config.err == nil || absent(config.err) {
		r.guarded = append(r.guarded, file)
	}
	if r.settings == nil {
		r.settings = slices.Clip(config.settings) // shared by all worktrees, with a section for each one's branch
	} else {
		r.settings = append(r.settings, config.settings...)
	}
	for _, s := range config.settings {
		if s.key == "include.path" || s.key == "includeif.*.path" {
			p.addConfig(r, from(file[:strings.LastIndex(file, "/")], expandHome(s.value)), depth+1)
		}
	}
}

type configFile struct {
	content  string
	settings []setting
	err      error // of reading it
}

func (p *Project) readConfig(r *repo, file string) configFile {
	config, known := p.configs[file]
	if known {
		return config
	}
	if config.content, config.err = readFile(file); !p.failed(file, config.err) {
		var err error
		config.settings, err = parseConfig(file, config.content)
		p.failed(file, err)
	}
	p.configs[file] = config
	for _, s := range config.settings {
		if !s.inert() && (s.key != "core.worktree" || !overlay.Within(p.dir, resolve(from(r.dir, s.value)))) {
			p.hazards[hazard{file: file, what: "sets " + text.Line(s.String(), 60), detail: s.value}] = true
		}
	}
	return config
}

func (p *Project) addHooks(r *repo, dir string) {
	if dir == os.DevNull {
		return
	}
	if !overlay.Within(resolve(dir), p.dir) { // or the whole project would be read-only
		r.guarded = append(r.guarded, dir)
	}
	hooks, known := p.hooks[dir]
	if !known {
		hooks = slices.DeleteFunc(p.list(dir), func(entry fs.DirEntry) bool { return !isHookName(entry) })
		p.hooks[dir] = hooks
	}
	for _, entry := range hooks {
		hook := filepath.Join(dir, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			r.guarded = append(r.guarded, hook)
		}
		p.addHook(hook)
		if filepath.Base(dir) == "_" { // husky's stubs run their namesakes one folder up
			p.addHook(filepath.Join(dir, "..", entry.Name()))
		}
	}
	if len(hooks) > 0 && r.top != "" {
		for _, name := range []string{".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml"} {
			p.addHook(filepath.Join(r.top, name))
		}
	}
}

// isHookName passes over samples and other files that git has no hook for.
func isHookName(entry fs.DirEntry) bool {
	return !entry.IsDir() && !strings.Contains(entry.Name(), ".")
}

func (p *Project) addHook(file string) {
	if state := stamp(file); state != "" {
		p.hazards[hazard{file: file, what: "is a new or changed hook", detail: state}] = true
	}
}

// addSequences notes what git would run on `rebase --continue`, or when a
// cherry-pick or revert goes on.
func (p *Project) addSequences(r *repo) {
	read := func(name string) (file, content string) {
		file = filepath.Join(r.dir, name)
		content, err := readFile(file)
		p.failed(file, err)
		return file, content
	}
	// Git runs git-merge-STRATEGY, which with a slash is a path in the tree.
	addStrategy := func(file, strategy string) {
		if strings.Contains(strategy, "/") {
			p.hazards[hazard{file: file, what: "names a program as the merge strategy", detail: strategy}] = true
		}
	}
	addStrategy(read("sequencer/opts"))
	if !exists(r.dir, "rebase-merge") {
		return
	}
	addStrategy(read("rebase-merge/strategy"))
	file, todo := read("rebase-merge/git-rebase-todo")
	for line := range strings.Lines(todo) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			p.hazards[hazard{file: file, what: "has a command for the rebase in progress", detail: line}] = true
		}
	}
}
