package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

// maxChanges bounds the list of changed files, which is about 150 bytes for each.
const maxChanges = 64 << 20

// Version is a file as git knows it. The zero value is no file.
type Version struct {
	Mode string `json:"mode,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Change is one file of a diff.
type Change struct {
	Path     string
	Old, New Version
}

// IsSubmodule reports whether it is about a repository inside, and not a file.
func (c Change) IsSubmodule() bool { return c.Old.Mode == "160000" || c.New.Mode == "160000" }

func parseRaw(raw string) (changes []Change) {
	version := func(mode, id string) Version {
		if mode == "000000" {
			return Version{}
		}
		return Version{mode, id}
	}
	for pair := range slices.Chunk(strings.Split(raw, "\x00"), 2) {
		about := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(pair) == 2 && len(about) == 5 && filepath.IsLocal(pair[1]) && !strings.Contains("/"+pair[1]+"/", "/.git/") {
			changes = append(changes, Change{pair[1], version(about[0], about[2]), version(about[1], about[3])})
		}
	}
	return changes
}

// Changes lists the files of Diff, and returns the commit that stands for the work.
// Notice is told what they leave out.
func (c Checkout) Changes(ctx context.Context, notice func(string)) (commit string, changes []Change, err error) {
	answer := text.Head{Limit: maxChanges}
	notes, err := c.inspect(ctx, inspection{scripts: []string{"upstream.sh", "changes.sh"}, stdout: &answer})
	if err != nil {
		return "", nil, err
	}
	for _, note := range notes {
		notice(note)
	}
	if answer.Cut {
		return "", nil, errTooMany
	}
	commit, raw, _ := strings.Cut(answer.String(), "\n")
	return commit, parseRaw(raw), nil
}

// SourceHas reports for each path whether the checkout that c came from has that
// version of it, as it lies there or as git would store it.
func (c Checkout) SourceHas(ctx context.Context, versions map[string]Version) (map[string]bool, error) {
	t, err := openTarget(ctx, c.Dirs, c.Source)
	if err != nil {
		return nil, err
	}
	has, modesCount := map[string]bool{}, t.setting("core.filemode") != "false"
	var files []string
	for path, version := range versions {
		switch info, err := os.Lstat(filepath.Join(t.dir, path)); {
		case err != nil || info.IsDir() || version.ID == "":
			has[path] = (err != nil || info.IsDir()) && version.ID == ""
		case info.Mode().IsRegular() && (!modesCount || info.Mode()&0o100 != 0 == (version.Mode == "100755")):
			has[path], files = false, append(files, path)
		default:
			link, _ := os.Readlink(filepath.Join(t.dir, path))
			id, _ := t.feed(strings.NewReader(link), "hash-object", "--stdin")
			has[path] = version == Version{"120000", id}
		}
	}
	for _, filters := range []string{"--no-filters", "--filters"} {
		for paths := range slices.Chunk(slices.DeleteFunc(slices.Clone(files), func(path string) bool { return has[path] }), 200) {
			ids, err := t.git(append([]string{"hash-object", filters, "--"}, paths...)...)
			if err != nil {
				return nil, err
			}
			for i, id := range strings.Fields(ids) {
				has[paths[i]] = id == versions[paths[i]].ID
			}
		}
	}
	return has, nil
}
