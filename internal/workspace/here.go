package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// ObjectsDest is where an agent in a copy of the checkout reads the checkout's objects.
const ObjectsDest = historyDest + "/base"

// underWay are the files in which git keeps a merge or its kin that has stopped at a conflict.
var underWay = []string{"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD"}

// passedOverTags are how ls-files -v marks assume-unchanged, skip-worktree and both. People
// keep local edits under those.
var passedOverTags = []string{"h", "S", "s"}

// IgnoredFolders lists the topmost folders of a checkout that git ignores.
func IgnoredFolders(ctx context.Context, dirs store.Dirs, root string) (folders []string, err error) {
	t, err := newTarget(ctx, dirs, root)
	if err != nil {
		return nil, err
	}
	list, err := t.git("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
	for path := range strings.FieldsFuncSeq(list, isNUL) {
		if dir, is := strings.CutSuffix(path, "/"); is {
			// One that is listed with its contents only holds ignored files, and may get others.
			if n := len(folders); n > 0 && strings.HasPrefix(path, folders[n-1]+"/") {
				folders = folders[:n-1]
			}
			folders = append(folders, dir)
		} else if n := len(folders); n > 0 && strings.HasPrefix(path, folders[n-1]+"/") {
			folders = folders[:n-1]
		}
	}
	return folders, err
}

// Mirror gives the copy of a checkout a git folder with that checkout's branches and
// index, and none of its hooks, tokens or stashes. dir is "." or a repository inside.
// The objects are hard links in History, which no agent can write.
func (c *Checkout) Mirror(ctx context.Context, dir string) error {
	t, err := newTarget(ctx, c.Dirs, filepath.Join(c.Source, dir))
	if err != nil {
		return err
	}
	places, err := t.git("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format")
	if err != nil {
		return err
	}
	own, rest, _ := strings.Cut(places, "\n")
	common, format, _ := strings.Cut(rest, "\n")
	branch, _ := t.git("symbolic-ref", "--quiet", "HEAD")
	head, start := "ref: "+branch, t.commit("HEAD")
	if branch == "" {
		head = start
	}
	refs, err := t.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return err
	}
	if refs != "" {
		refs += "\n"
	}
	conversions := t.conversions()
	settings := conversions + "[core]\nrepositoryformatversion = 0\n"
	if format == "sha256" {
		settings += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	to := filepath.Join(c.Path, dir, ".git")
	files := map[string]string{
		to + "/HEAD": head + "\n", to + "/packed-refs": refs, to + "/config": settings, to + "/objects/info/alternates": ObjectsDest + "\n",
	}
	if dir == "." {
		c.Start = start
		files[c.History+"/config"], files[c.History+"/known"] = conversions, refs+strings.TrimPrefix(start+" HEAD\n", " HEAD\n")
	}
	err = cmp.Or(os.MkdirAll(to+"/refs", 0o755), os.MkdirAll(to+"/info", 0o755), os.MkdirAll(to+"/objects/info", 0o755))
	for path, content := range files {
		err = cmp.Or(err, os.WriteFile(path, []byte(content), 0o644))
	}
	shared, _ := fs.Glob(os.DirFS(own), "sharedindex.*")
	rebase, _ := fs.Glob(os.DirFS(own), "rebase-*/*")
	for _, name := range slices.Concat(shared, rebase, underWay, []string{"index", "info/sparse-checkout"}) {
		err = cmp.Or(err, copyFile(filepath.Join(own, name), filepath.Join(to, name)))
	}
	for _, name := range []string{"shallow", "info/exclude"} {
		err = cmp.Or(err, copyFile(filepath.Join(common, name), filepath.Join(to, name)))
	}
	// After the refs, so that all that they name is there.
	for _, objects := range append(gitdir.Borrowed(common), common+"/objects") {
		err = cmp.Or(err, linkObjects(objects, c.History+"/base"))
	}
	return err
}

// conversions returns the checkout's own settings of how files become objects.
func (t target) conversions() string {
	list, _ := t.git("config", "--get-regexp", `^core\.(autocrlf|eol|filemode|symlinks|sparsecheckout|sparsecheckoutcone)$`, "^[a-zA-Z0-9]+$")
	return "[core]\n" + strings.NewReplacer("core.", "", " ", " = ").Replace(list) + "\n"
}

// linkObjects takes loose objects first, since a gc moves them into a pack.
func linkObjects(from, to string) error {
	folders, err := os.ReadDir(from)
	for _, folder := range folders {
		if name := folder.Name(); err == nil && (len(name) == 2 || name == "pack") {
			err = linkFolder(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return cmp.Or(err, os.MkdirAll(to, 0o755))
}

func linkFolder(from, to string) error {
	files, _ := os.ReadDir(from) // a gc may have removed it
	err := os.MkdirAll(to, 0o755)
	for _, file := range files {
		name := file.Name()
		if err != nil || !file.Type().IsRegular() || strings.HasPrefix(name, "multi-") || strings.HasSuffix(name, ".bitmap") {
			continue
		}
		if err = os.Link(from+"/"+name, to+"/"+name); errors.Is(err, fs.ErrExist) {
			err = nil
		} else if err != nil { // on another disk
			err = copyFile(from+"/"+name, to+"/"+name)
		}
	}
	return err
}

// copyFile keeps the time, by which git judges an index. It passes over an absent file.
func copyFile(from, to string) error {
	source, err := untrusted.Open(untrusted.NoFollow, from)
	if err != nil {
		return nil
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	_ = os.MkdirAll(filepath.Dir(to), 0o755) // the next call tells
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// Origin is what TakeBase needs of the checkout.
type Origin struct {
	touched bytes.Buffer // the index's entries for the files that may differ from it
	heritage
}

// ReadOrigin may run while the checkout is copied: a later edit shows in its file's time.
func (c *Checkout) ReadOrigin(ctx context.Context, session *config.Settings, repo gitdir.Repo) (*Origin, error) {
	t, err := newTarget(ctx, c.Dirs, c.Source)
	if err != nil {
		return nil, err
	}
	raw, err := t.inert().git("diff-files", "-z", "--raw", "--no-abbrev", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	o := &Origin{heritage: t.heritage(repo, session)}
	for _, change := range parseRaw(raw) {
		if change.Old.Mode != "" {
			fmt.Fprintf(&o.touched, "%s %s\t%s\x00", change.Old.Mode, change.Old.ID, change.Path)
		}
	}
	entries, err := t.inert().git("ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	for tagged := range strings.FieldsFuncSeq(entries, isNUL) {
		if tag, entry, _ := strings.Cut(tagged, " "); slices.Contains(passedOverTags, tag) {
			_, path, _ := strings.Cut(entry, "\t")
			if _, err := os.Lstat(filepath.Join(c.Source, path)); err == nil || tag == "h" { // else the checkout is sparse
				o.touched.WriteString(entry + "\x00")
			}
		}
	}
	if len(o.settings) > 0 && o.settings[0] == "remote.origin.url" {
		o.settings = append(o.settings, "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
	}
	return o, nil
}

// TakeBase makes the copy's files, as they are, the base. leftOut are the paths of
// the checkout that the copy lacks.
func (c *Checkout) TakeBase(ctx context.Context, session *config.Settings, o *Origin, leftOut []string) error {
	if err := os.WriteFile(c.History+"/left-out", []byte(strings.Join(leftOut, "\x00")), 0o600); err != nil {
		return err
	}
	answer := text.Head{Limit: maxMessage}
	_, err := run(ctx, policy.Request{
		Settings: session, Dirs: c.Dirs, Argv: append(shell("common.sh", "configure.sh", "here.sh"), o.settings...),
		Own:  []overlay.Mount{bind(overlay.Writable, c.Path, cloneDest), bind(overlay.Writable, c.History, historyDest)},
		Help: policy.Help{Env: append(append(c.variables(), o.variables()...), variable("FILTERS", strings.Join(o.filters, " ")))},
	}, &o.touched, &answer)
	c.Base, c.Notices = strings.TrimSpace(answer.String()), o.notices
	return err
}
