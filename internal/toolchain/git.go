package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxIncludes is git's own limit on their depth.
const maxIncludes = 10

const (
	// Any tool may keep its token in a section of its own, so only git's are kept.
	gitSections words = `add advice alias am apply attr author bitmappseudomerge blame branch browser bundle checkout clean clone color
		column commit commitgraph committer completion core diff difftool fastimport feature fetch filter format fsck
		fsmonitor gc gpg grep gui guitool help hook http i18n include includeif index init interactive lfs log lsrefs
		mailinfo mailmap maintenance man merge mergetool notes pack pager pretty promisor protocol pull push rebase
		receive reftable remote repack rerere revert safe sendemail sequence showbranch sparse splitindex ssh stash
		status submodule svn tag tar trailer transfer uploadarchive uploadpack url user versionsort web worktree`
	// With the keys hidden, these would fail every commit.
	gitSignKeys words = "gpgsign forcesignannotated"
	// These name a file to copy, and a path to show.
	gitCopyKeys words = `core.excludesfile core.attributesfile commit.template mailmap.file diff.orderfile blame.ignorerevsfile
		gpg.allowedsignersfile`
	gitPathKeys words = "core.hookspath hook.command init.templatedir http.sslcainfo"
)

// gitFiles copies the user's git settings. Each included file is copied to its
// own place, so that git still judges the conditions.
type gitFiles struct {
	*detector
	places *places
	signs  bool
}

// Git returns the user's git settings, which every job gets: builds ask git for
// versions, and a commit needs a name. Those that ask for signatures are kept if the job can sign.
func Git(query Query, signs bool) Needs {
	d := &detector{Query: query, rule: "git preset"}
	g := gitFiles{d, d.newPlaces(nil), signs}
	files := []string{"$XDG_CONFIG_HOME/git/config", "~/.gitconfig"}
	if global := d.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(global) {
		files, d.Env = []string{global}, []Variable{{"GIT_CONFIG_GLOBAL", global}}
	}
	for _, file := range files {
		g.copyConfig(g.places.onHost(file), g.places.inside(file), 0)
		d.Settings = append(d.Settings, g.places.inside(file))
	}
	for _, file := range []string{"$XDG_CONFIG_HOME/git/ignore", "$XDG_CONFIG_HOME/git/attributes"} {
		d.copyFile(g.places.onHost(file), g.places.inside(file), unfiltered)
	}
	return d.Needs
}

func unfiltered(content []byte) ([]byte, error) { return content, nil }

func (g gitFiles) copyConfig(source, dest string, depth int) {
	if depth > maxIncludes || strings.HasPrefix(source, "/dev/") {
		return
	}
	g.copyFile(source, dest, func(content []byte) ([]byte, error) {
		return rewriteGitConfig(source, string(content), func(s gitSetting) bool {
			kept := g.keeps(s)
			if kept {
				g.follow(s.key(), s.value, source, dest, depth)
			}
			return kept
		})
	})
}

func (g gitFiles) keeps(s gitSetting) bool {
	return gitSections.has(s.section) && !s.isSecret() && (s.section != "url" || withoutCredentials(s.subsection) == s.subsection) &&
		(s.section == "alias" || s.name != "sslcert" && (g.signs || !gitSignKeys.has(s.name)) && !g.bypassesGateway(s.name))
}

// follow brings in the file that a setting names.
func (g gitFiles) follow(key, value, source, dest string, depth int) {
	path := value
	if strings.HasPrefix(value, "~/") {
		path = g.places.onHost(value)
	}
	switch isInclude := key == "include.path" || key == "includeif.path"; {
	case isInclude && !filepath.IsAbs(path):
		g.copyConfig(filepath.Join(source, "..", path), filepath.Join(dest, "..", path), depth+1)
	case !filepath.IsAbs(path):
	case isInclude:
		g.copyConfig(filepath.Clean(path), filepath.Clean(path), depth+1)
	case gitCopyKeys.has(key) && !g.Shown(path):
		g.copyFile(filepath.Clean(path), filepath.Clean(path), unfiltered)
	case gitPathKeys.has(key):
		g.show(filepath.Clean(path))
		if key == "core.hookspath" && g.trusted(path) {
			g.showLinkedHooks(path)
		}
	}
}

func (g gitFiles) showLinkedHooks(dir string) {
	hooks, _ := os.ReadDir(dir)
	for _, hook := range hooks {
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, hook.Name())); err == nil && hook.Type() == fs.ModeSymlink {
			g.show(target)
		}
	}
}
