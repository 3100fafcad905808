package work

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/internal/workspace"
	"sylph-sbx/overlay"
)

// An overlay shows what the host changes below it, so a session's view of a
// checkout is a copy. Only ignored folders that would be slow to copy get overlays.
const (
	largeFiles, largeBytes = 200, 16 << 20
	maxLayers              = 64
)

// usualEnvFiles are hidden at the top of an overlay before the host has them, and so not
// even for the moment that an envWatch takes.
var usualEnvFiles = []string{".env", ".env.local", ".env.development", ".env.production", ".env.test"}

// Here returns the clone that is a view of the checkout that holds dir. It makes nothing.
func Here(ctx context.Context, dirs store.Dirs, dir string) (store.Clone, error) {
	root := gitdir.Root(dir)
	if project, ok := host.Project(dir); root == "" || !ok || project != root {
		return store.Clone{}, text.Hint(fmt.Errorf("--here needs a git checkout, and %s is in none that can be a project", text.Path(dir)),
			"change to one, or run git init")
	}
	if dirs.JobsWrite(root) || overlay.Within(root, dirs.Data) || overlay.Within(root, dirs.State) {
		return store.Clone{}, fmt.Errorf("--here cannot copy %s, which holds or is a folder of sylph-sbx's own", text.Path(root))
	}
	clone := store.Clone{Source: root, Dir: ".", Here: true}
	facts := host.Read()
	bwrap, err := facts.Bwrap(host.Bwrap{}, root, dirs.Data)
	if err != nil {
		return clone, err
	}
	if clone.Copied = !bwrap.CanLayer(dirs.Data); clone.Copied {
		return clone, nil
	}
	ignored, err := workspace.IgnoredFolders(ctx, dirs, root)
	for _, folder := range ignored {
		if path := filepath.Join(root, folder); len(clone.Layers) < maxLayers && isLarge(path) && facts.CanLayer(bwrap, path, dirs.Data) {
			clone.Layers = append(clone.Layers, folder)
		}
	}
	return clone, err
}

// isLarge is false for a folder with files of another owner or group, which an overlay cannot change.
func isLarge(dir string) bool {
	var files, size int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info == nil {
			return nil
		}
		if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != os.Getuid() || int(owner.Gid) != os.Getgid() {
			files, size = 0, 0
			return filepath.SkipAll
		}
		if files, size = files+1, size+info.Size(); files > largeFiles || size > largeBytes {
			return filepath.SkipAll
		}
		return nil
	})
	return files > largeFiles || size > largeBytes
}

func (w Workspace) isHere() bool { return len(w.record.Clones) == 1 && w.record.Clones[0].Here }

func (w Workspace) layer(index int) string {
	return filepath.Join(w.Folder(), "layers", fmt.Sprint(index))
}

// startMark has the time from which a change in the copy is the agent's.
func (w Workspace) startMark() string { return filepath.Join(w.Folder(), "started") }

// Mounts returns what a sandbox of the session needs besides the workspace's folder.
func (w Workspace) Mounts() (mounts []overlay.Mount) {
	if !w.isHere() {
		return nil
	}
	clone := w.checkout(0)
	for i, folder := range clone.Layers {
		// Since the start, a job in the checkout may have put a link there.
		path := filepath.Join(clone.Source, folder)
		if resolved, _ := filepath.EvalSymlinks(path); resolved == path {
			mounts = append(mounts, overlay.Mount{
				Phase: overlay.Work, Kind: overlay.Layered, Source: path, Dest: path, Optional: true,
				Upper: w.layer(i) + "/upper", Scratch: w.layer(i) + "/work", Rule: "--here, an ignored folder",
			})
		}
	}
	return append(mounts, overlay.Mount{
		Phase: overlay.Work, Kind: overlay.ReadOnly, Source: clone.History + "/base", Dest: workspace.ObjectsDest, Rule: "--here, git's objects",
	})
}

// CopyCheckout fixes the session's view of the checkout as that is now. It returns
// the clone, ready, and lines for the user.
func (w Workspace) CopyCheckout(ctx context.Context, settings *config.Settings) (store.Clone, []string, error) {
	clone := w.checkout(0)
	if err := w.copyCheckout(ctx, settings, &clone); err != nil {
		return clone.Clone, nil, fmt.Errorf("--here cannot copy %s: %w", text.Path(clone.Source), err)
	}
	if clone.Ready = true; clone.Copied {
		clone.Notices = append(clone.Notices, "there are no overlays here, so --here has copied the whole checkout; see sylph-sbx doctor")
	}
	return clone.Clone, clone.Notices, nil
}

func (w Workspace) copyCheckout(ctx context.Context, settings *config.Settings, clone *workspace.Checkout) error {
	survey := gitdir.Survey(clone.Source)
	if _, err := survey.Outside(); err != nil {
		return err
	}
	if err := os.MkdirAll(clone.History, 0o700); err != nil {
		return err
	}
	hidden, standIns, err := w.hiddenPaths(settings)
	if err != nil {
		return err
	}
	var mirrored errgroup.Group
	var origin *workspace.Origin
	mirrored.Go(func() error { return clone.Mirror(ctx, ".") })
	mirrored.Go(func() (err error) {
		origin, err = clone.ReadOrigin(ctx, settings, survey.Repo())
		return err
	})
	var inner []string
	unread, err := changes.CopyTree(clone.Source, clone.Path, func(path string) bool {
		isGit := filepath.Base(path) == ".git"
		if isGit && path != ".git" {
			inner = append(inner, filepath.Dir(path))
		}
		return !isGit && !slices.Contains(hidden, path) && !slices.Contains(clone.Layers, path)
	})
	if err = cmp.Or(mirrored.Wait(), err); err != nil {
		return err
	}
	if err := placeStandIns(clone.Path, standIns); err != nil {
		return err
	}
	for _, dir := range inner {
		if top := filepath.Join(clone.Source, dir); gitdir.Root(top) == top && ownsGitDir(top, clone.Source, survey) {
			if err := clone.Mirror(ctx, dir); err != nil {
				clone.Notices = append(clone.Notices, fmt.Sprintf("the repository in %s comes without its history: %v", text.Path(dir), err))
			}
		}
	}
	for i, folder := range clone.Layers {
		err = cmp.Or(err, os.Mkdir(filepath.Join(clone.Path, folder), 0o755), w.makeLayer(i, filepath.Join(clone.Source, folder), hidden))
	}
	if len(unread) > 0 {
		defer func() { clone.Notices = append(clone.Notices, "left out, as you cannot read them: "+Some(unread)) }()
	}
	return cmp.Or(err, clone.TakeBase(ctx, settings, origin, append(hidden, unread...)), os.WriteFile(w.startMark(), nil, 0o600))
}

// ownsGitDir is false for a .git file that leads to some other repository of the
// user's, as one that a job left may.
func ownsGitDir(top, checkout string, survey *gitdir.Project) bool {
	outside, _ := survey.Outside()
	dir := gitdir.Survey(top).Repo().Dir
	return overlay.Within(checkout, dir) || outside != "" && overlay.Within(outside, dir)
}

// Uncommitted returns how the checkout differed from its last commit at the start.
func (w Workspace) Uncommitted() (files workspace.Uncommitted) {
	if !w.isHere() {
		return files
	}
	list, _ := os.ReadFile(w.checkout(0).History + "/uncommitted")
	for fields := strings.Split(string(list), "\x00"); len(fields) >= 2; fields = fields[2:] {
		if fields[0] == "A" {
			files.Added = append(files.Added, fields[1])
		} else {
			files.Edited = append(files.Edited, fields[1])
		}
	}
	return files
}

// hiddenPaths are those of the checkout that a plain job would find masked, from its top.
// The stand-ins are a tool's settings without their tokens.
func (w Workspace) hiddenPaths(settings *config.Settings) (hidden []string, standIns map[string][]byte, _ error) {
	root := w.record.Clones[0].Source
	masked, err := policy.Masked(settings, w.dirs, root)
	if err != nil {
		return nil, nil, err
	}
	sealed, err := policy.Hidden(settings, root)
	for _, path := range sealed {
		masked[path] = nil
	}
	standIns = map[string][]byte{}
	for _, path := range slices.Sorted(maps.Keys(masked)) {
		if overlay.Within(path, root) {
			return nil, nil, fmt.Errorf("the config hides %s", text.Path(path))
		}
		inside, is := strings.CutPrefix(path, root+"/")
		if is {
			hidden = append(hidden, inside)
		}
		if is && masked[path] != nil && !strings.Contains("/"+inside, "/.git/") {
			standIns[inside] = masked[path]
		}
	}
	return hidden, standIns, err
}

// placeStandIns keeps a tool from asking the public registry for private names.
func placeStandIns(dir string, standIns map[string][]byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for path, content := range standIns {
		// Its folder may be hidden too, or an overlay.
		if err := root.WriteFile(path, content, 0o600); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
}

// makeLayer readies an overlay on lower, in which the hidden files count as deleted.
func (w Workspace) makeLayer(index int, lower string, hidden []string) error {
	upper, folder := w.layer(index)+"/upper", w.record.Clones[0].Layers[index]
	info, err := os.Stat(lower)
	if err != nil {
		return err
	}
	err = cmp.Or(os.MkdirAll(w.layer(index)+"/work", 0o700), os.MkdirAll(upper, 0o700), os.Chmod(upper, info.Mode().Perm()|0o700))
	names := slices.DeleteFunc(slices.Clone(usualEnvFiles), func(name string) bool { return host.Exists(filepath.Join(lower, name)) })
	for _, path := range hidden {
		if name, below := strings.CutPrefix(path, folder+"/"); below {
			names = append(names, name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		path := filepath.Join(upper, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), syscall.Mknod(path, syscall.S_IFCHR, 0))
	}
	return cmp.Or(err, os.Chtimes(upper, info.ModTime(), info.ModTime()))
}

// writtenSinceStart narrows the ignored paths of a view to those that the agent wrote.
func (w Workspace) writtenSinceStart(ignored []string) []string {
	clone := w.checkout(0)
	start, err := os.Stat(w.startMark())
	written := func(dir string) (found bool) {
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
			if info == nil || info.IsDir() || info.Mode()&fs.ModeCharDevice != 0 {
				return nil
			}
			if found = err != nil || info.Sys().(*syscall.Stat_t).Ctim.Nano() > start.ModTime().UnixNano(); found {
				return filepath.SkipAll
			}
			return nil
		})
		return found
	}
	ignored = slices.DeleteFunc(ignored, func(path string) bool { return !written(filepath.Join(clone.Path, path)) })
	for i, folder := range clone.Layers {
		if !toolchain.IsBuildOutput(filepath.Join(clone.Path, folder)) && written(w.layer(i)+"/upper") {
			ignored = append(ignored, folder+"/")
		}
	}
	return ignored
}
