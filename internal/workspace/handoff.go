package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Handoff brings c's work into the checkout that holds hostDir, as branch, with
// uncommitted changes as a last commit. Other unpushed branches and stashes
// come as branch-NAME. It returns the branches, none if the checkout has it all,
// and adds their commits to c.HandedOff. No file of the checkout's tree changes.
func Handoff(ctx context.Context, dirs store.Dirs, c *Checkout, hostDir, branch string) ([]string, error) {
	target, err := openTarget(ctx, dirs, hostDir)
	if err != nil {
		return nil, err
	}
	if _, err := target.git("check-ref-format", "refs/heads/"+branch); err != nil {
		return nil, fmt.Errorf("%q is not a name that git takes for a branch", branch)
	}
	bundle, err := os.CreateTemp("", "sylph-sbx-*.bundle")
	if err != nil {
		return nil, text.Hint(err, "point TMPDIR at a folder with free space")
	}
	defer func() { _ = os.Remove(bundle.Name()) }()
	defer bundle.Close()
	if err := c.inspect(ctx, dirs, bundle, "bundle.sh", target.commit(c.Base)); err != nil {
		return nil, c.unreadable(err)
	}
	if info, err := bundle.Stat(); err != nil || info.Size() == 0 {
		return nil, err
	}
	branches, err := target.fetch(bundle.Name(), c, branch)
	if err != nil {
		return nil, fmt.Errorf("cannot hand off into %s: %w", text.Path(target.dir), err)
	}
	return branches, nil
}

// target is the user's own checkout, the only one that the host's git is run in.
type target struct {
	ctx          context.Context
	program, dir string
}

func openTarget(ctx context.Context, dirs store.Dirs, hostDir string) (target, error) {
	dir, err := overlay.Resolve(hostDir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return target{}, err
	}
	if overlay.Within(dirs.State, dir) || overlay.Within(dirs.Data, dir) {
		return target{}, fmt.Errorf("%s is a folder that agents write; hand off into a checkout of your own", text.Path(dir))
	}
	root := gitdir.Root(dir)
	if root == "" {
		return target{}, text.Hint(fmt.Errorf("%s is not in a git checkout", text.Path(dir)),
			"name your checkout: sylph-sbx handoff NAME DIR")
	}
	program, found := host.Program("git", root, dirs.State, dirs.Data)
	if !found {
		return target{}, errors.New("git is not on PATH; install it")
	}
	return target{ctx, program, root}, nil
}

// fetch makes a branch of each head of the bundle, or of none. The bundle names
// no branch itself, and only what an earlier handoff left is overwritten.
func (t target) fetch(bundle string, c *Checkout, branch string) ([]string, error) {
	heads, err := t.git("bundle", "list-heads", bundle)
	if err != nil {
		return nil, err
	}
	var branches, commits []string
	args := []string{"-c", "fetch.fsckObjects=true", "fetch", "--quiet", "--atomic", "--no-tags", "--no-prune",
		"--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--", bundle}
	for line := range strings.Lines(heads) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		name := branch
		if side, ok := strings.CutPrefix(ref, "refs/handoff/side/"); ok && !strings.ContainsAny(side, ":*") {
			name += "-" + side
		} else if ref != "refs/handoff/work" {
			continue
		}
		if now := t.commit("refs/heads/" + name); now != "" && now != commit && !slices.Contains(c.HandedOff, now) {
			return nil, text.Hint(fmt.Errorf("the branch %s exists, and is not where a handoff left it", text.Line(name, 0)),
				"rename it first: git branch -m %s NEW", text.Line(text.Quote(name), 0))
		}
		args = append(args, "+"+ref+":refs/heads/"+name)
		branches, commits = append(branches, name), append(commits, commit)
	}
	if _, err := t.git(args...); err != nil {
		return nil, err
	}
	c.HandedOff = slices.Compact(slices.Sorted(slices.Values(append(commits, c.HandedOff...))))
	slices.Sort(branches)
	return branches, nil
}

// commit returns the commit that name stands for, or "" if there is none.
func (t target) commit(name string) string {
	commit, _ := t.git("rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	return commit
}

func (t target) git(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.ctx, t.program, args...)
	cmd.Dir, cmd.Stderr = t.dir, &stderr
	out, err := cmd.Output()
	if err != nil && stderr.Len() > 0 {
		err = errors.New(text.Line(stderr.String(), 0))
	}
	return strings.TrimSpace(string(out)), err
}
