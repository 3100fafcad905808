package gitdir

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// Secrets are the files of a project in which people keep them.
type Secrets struct {
	EnvFiles []EnvFile
	Configs  []Config // of every repository in the project
	Stores   []string // the files that those name for passwords, cookies and keys
	Whole    bool     // false if the project has over MaxFolders
	Listings []byte   // if not nil, what the next search should be given
}

// An EnvFile is named .env*, or is a tool's settings with a token, and is not meant for git.
type EnvFile struct {
	Path  string // without symlinks
	Clean []byte // of settings, all but their secrets
	// Unless git is known to ignore it, these are the file of rules that could
	// make it, and its name for such a rule.
	Exclude, Name string
}

// A Config is a file of settings or one of git's logs, as the survey read it.
type Config struct{ Path, Content string }

// A Cleaner returns a tool's settings without their secrets, if they have any.
type Cleaner func(Config) (clean []byte, hasSecrets bool)

// Secrets searches the whole project, given the listings of an earlier search.
//
// Files that were hidden from an earlier job stay in the result even if git now
// tracks them, since that job may have staged the empty stand-in. They leave it
// once the index holds their true content, which no job has seen.
func (p *Project) Secrets(hiddenBefore []string, listings []byte, cleaner Cleaner) (Secrets, error) {
	// Deeper repositories get no guards, and a broken config is no reason to fail here.
	deep := &Project{dir: p.dir, own: p.own, repos: slices.Clip(p.repos), hazards: map[hazard]bool{},
		configs: maps.Clone(p.configs), hooks: maps.Clone(p.hooks)}
	var s Secrets
	var paths []string
	paths, s.Whole, s.Listings = deep.search(listings)
	candidates := slices.DeleteFunc(slices.Clone(hiddenBefore), func(path string) bool { return !overlay.Within(p.dir, path) })
	var checkouts []string
	cleaned := map[string][]byte{}
	for _, path := range paths {
		switch name := filepath.Base(path); {
		case name == ".git":
			checkouts = append(checkouts, filepath.Dir(path))
		case IsEnvName(name):
			candidates = append(candidates, path)
		default:
			candidates = slices.DeleteFunc(candidates, func(hidden string) bool { return hidden == path })
			target := resolve(path)
			if !overlay.Within(p.dir, target) {
				continue
			}
			content, _ := untrusted.Head(untrusted.NoLinks, target, maxFileSize)
			if clean, hasSecrets := cleaner(Config{path, string(content)}); hasSecrets {
				candidates = append(candidates, target)
				if target == path { // else a job could link to a masked file, to be given a copy
					cleaned[path] = clean
				}
			}
		}
	}
	candidates = deep.filesAmong(unique(candidates))
	if err := deep.Err(); err != nil {
		return Secrets{}, err
	}
	for _, top := range checkouts {
		if !slices.ContainsFunc(p.repos, func(r *repo) bool { return r.top == top }) {
			deep.addCheckout(top)
		}
	}
	s.EnvFiles, s.Configs = deep.envFiles(candidates, hiddenBefore), deep.ownConfigs(p.userConfig.guarded)
	for i, file := range s.EnvFiles {
		s.EnvFiles[i].Clean = cleaned[file.Path]
	}
	s.Stores = deep.credentialStores()
	return s, nil
}

func (p *Project) filesAmong(paths []string) (files []string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if os.IsPermission(err) {
			p.failed(path, err)
		}
		// Password managers use pipes.
		if err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeNamedPipe) {
			files = append(files, resolve(path))
		}
	}
	return unique(files)
}

func (p *Project) envFiles(candidates, hiddenBefore []string) (files []EnvFile) {
	staged, rules := p.staged(candidates), ignoreFiles{}
	for _, path := range candidates {
		// A job could link to git's own files, which would then stay masked for good.
		if slices.ContainsFunc(p.repos, func(r *repo) bool { return r.top != "" && overlay.Within(r.dir, path) }) {
			continue
		}
		r, known := p.checkoutOf(path), slices.Contains(hiddenBefore, path)
		if r == nil {
			files = append(files, EnvFile{Path: path})
			continue
		}
		// People fill in a tracked file, and tell git to pass over it.
		entry, tracked := staged[path]
		if filledIn := entry.passedOver && !isEmpty(path); tracked && (!known && !filledIn || r.hashesTo(path, entry.hash)) {
			continue
		}
		switch standing := rules.standing(r, path); {
		case !known && standing == invited:
		case !known && standing == inIgnoredFolder && isEmpty(path): // a build's copy of a masked file
		case standing >= ignored:
			files = append(files, EnvFile{Path: path})
		default:
			files = append(files, EnvFile{Path: path, Exclude: r.exclude(), Name: strings.TrimPrefix(path, r.top)})
		}
	}
	return files
}

// ownConfigs returns the config files that lie in the project or in a git folder.
func (p *Project) ownConfigs(usersOwn []string) (configs []Config) {
	for _, file := range slices.Sorted(maps.Keys(p.configs)) {
		if p.configs[file].content == "" || slices.Contains(usersOwn, file) {
			continue
		}
		if path := resolve(file); p.holds(path) {
			configs = append(configs, Config{path, p.configs[file].content})
		}
	}
	return append(configs, p.configBackups()...)
}

// configBackups are the copies that an editor or sed -i left beside the checkout's config.
func (p *Project) configBackups() (backups []Config) {
	if p.own == nil {
		return nil
	}
	for _, ending := range []string{"~", ".bak", ".backup", ".old", ".orig", ".save"} {
		path := p.own.common + "/config" + ending
		if content, err := untrusted.Head(untrusted.NoLinks, path, maxFileSize); err == nil {
			backups = append(backups, Config{path, string(content)})
		}
	}
	return backups
}

func (p *Project) holds(path string) bool {
	return overlay.Within(p.dir, path) || slices.ContainsFunc(p.repos, func(r *repo) bool { return overlay.Within(r.common, path) })
}

func (p *Project) credentialStores() []string {
	var paths []string
	for _, r := range p.repos {
		if r != p.own && r.isWorktree() {
			continue // it has the settings of another
		}
		for _, s := range r.settings {
			if file := s.credentialFile(); file != "" {
				paths = append(paths, from(cmp.Or(r.top, r.dir), expandHome(file)))
			}
		}
	}
	return slices.DeleteFunc(p.filesAmong(paths), func(file string) bool { return !p.holds(file) })
}

// StagedStandIns returns those of the files that have content, and of which an index
// that has changed since the survey holds what the job saw in their place.
func (p *Project) StagedStandIns(files []EnvFile) (paths []string) {
	shown := map[string][]byte{}
	for _, file := range files {
		if r := p.checkoutOf(file.Path); r != nil && r.tracking != r.trackingNow() {
			shown[file.Path] = file.Clean
		}
	}
	for path, entry := range p.staged(slices.Sorted(maps.Keys(shown))) {
		if !entry.passedOver && bytes.Equal(entry.hash, p.checkoutOf(path).blobHash(string(shown[path]))) && !isEmpty(path) {
			paths = append(paths, path)
		}
	}
	return unique(paths)
}

func isEmpty(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// hashesTo reports whether file is not empty and is the blob with that hash.
func (r *repo) hashesTo(file string, hash []byte) bool {
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		return false // and a pipe is never opened
	}
	content, err := readFile(file)
	return err == nil && bytes.Equal(r.blobHash(content), hash)
}

func (r *repo) blobHash(content string) []byte {
	blob := r.hash()
	fmt.Fprintf(blob, "blob %d\x00%s", len(content), content)
	return blob.Sum(nil)
}
