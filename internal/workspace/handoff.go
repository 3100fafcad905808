package workspace

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"sylph-sbx/internal/text"
)

// maxExported bounds the branches and commits of one handoff.
const maxExported = 100_000

// Delivery says where a handoff goes.
type Delivery struct {
	Dir     string // in a checkout of the user's own
	Branch  string
	Subject string    // of the commit that uncommitted changes become
	Time    time.Time // of that commit
	// Save stores the clone's record, before the branches change and after.
	Save func(Checkout) error
}

// Handoff brings the work into a checkout as a branch, with its LFS content, and
// with uncommitted changes as a last commit. Other unpushed branches, worktrees and
// stashes come as BRANCH-NAME. It returns the branches, none if the checkout has it
// all. No file of the checkout's tree changes, and the branches are made last, all
// or none.
func (c *Checkout) Handoff(ctx context.Context, to Delivery) ([]string, error) {
	t, err := openTarget(ctx, c.Dirs, to.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := t.git("check-ref-format", "refs/heads/"+to.Branch); err != nil {
		return nil, fmt.Errorf("%q is not a name that git takes for a branch", to.Branch)
	}
	stream, feed := io.Pipe()
	exported := make(chan error, 1)
	go func() {
		_, err := c.inspect(ctx, inspection{scripts: []string{"export.sh"}, args: []string{t.commit(c.start())}, content: true, stdout: feed})
		feed.CloseWithError(err)
		exported <- err
	}()
	got, err := t.receive(bufio.NewReader(stream), to.Branch)
	stream.Close()
	if err = cmp.Or(err, <-exported); err == nil && len(got.tips) > 0 {
		err = c.deliver(t, got, to)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot hand off into %s: %w", text.Path(t.dir), err)
	}
	return slices.Sorted(maps.Keys(got.tips)), nil
}

// export is what export.sh wrote, once its objects are in the checkout.
type export struct {
	tips map[string]string // commits by branch
	own  []string
}

func (t target) receive(stream *bufio.Reader, branch string) (export, error) {
	got := export{tips: map[string]string{}}
	for range maxExported {
		line, err := stream.ReadSlice('\n')
		if errors.Is(err, io.EOF) && len(got.tips) == 0 {
			return got, nil
		}
		if err != nil {
			return got, err
		}
		kind, rest, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), " ")
		id, more, _ := strings.Cut(rest, " ")
		switch {
		case kind == "pack":
			_, err = t.feed(stream, "index-pack", "--stdin", "--strict")
			return got, err
		case !isObjectID(id):
			return got, errors.New("the clone's answer is garbled")
		case kind == "own":
			got.own = append(got.own, id)
		case kind == "lfs":
			err = t.receiveLFS(stream, id, more)
		case more == "":
			got.tips[branch] = id
		default:
			name := branch + "-" + strings.NewReplacer(":", "-", "*", "-").Replace(more)
			for got.tips[name] != "" { // a branch may be called stash-0
				name += "+"
			}
			got.tips[name] = id
		}
		if err != nil {
			return got, err
		}
	}
	return got, fmt.Errorf("the clone has over %d new commits, branches and LFS files", maxExported)
}

func isObjectID(id string) bool {
	_, err := hex.DecodeString(id)
	return err == nil && (len(id) == 40 || len(id) == 64)
}

// receiveLFS stores a file's content under its hash, if it has that hash.
func (t target) receiveLFS(stream io.Reader, id, length string) error {
	size, err := strconv.ParseInt(length, 10, 64)
	if err != nil {
		return err
	}
	storage, _ := t.git("config", "lfs.storage")
	if storage = cmp.Or(storage, "lfs"); !filepath.IsAbs(storage) {
		common, err := t.git("rev-parse", "--path-format=absolute", "--git-common-dir")
		if err != nil {
			return err
		}
		storage = filepath.Join(common, storage)
	}
	path, tmp := filepath.Join(storage, "objects", id[:2], id[2:4], id), filepath.Join(storage, "tmp")
	if info, err := os.Stat(path); err == nil && info.Size() == size {
		_, err = io.CopyN(io.Discard, stream, size)
		return err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.MkdirAll(tmp, 0o777)); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(tmp), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // git-lfs clears its tmp folder
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(file, hash), stream, size); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != id {
		return fmt.Errorf("the clone's LFS object %s is damaged", id)
	}
	return file.CloseAtomicallyReplace()
}

// deliver makes the branches. Only what an earlier handoff left is overwritten.
func (c *Checkout) deliver(t target, got export, to Delivery) error {
	adopted, err := t.adopt(got.own, c.start(), to)
	if err != nil {
		return err
	}
	c.Delivered = slices.Concat(c.Delivered, c.HandedOff)
	args := []string{"-c", "core.fsync=committed,reference", "fetch", "--quiet", "--atomic", "--no-tags", "--no-prune",
		"--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--", "."}
	for name, tip := range got.tips {
		commit, force := cmp.Or(adopted[tip], tip), "+"
		if now := t.commit("refs/heads/" + name); now == "" || !slices.Contains(c.Delivered, now) {
			if _, lost := t.git("merge-base", "--is-ancestor", cmp.Or(now, commit), commit); lost != nil {
				return text.Hint(fmt.Errorf("the branch %s exists, and is not where a handoff left it", text.Line(name, 0)),
					"rename it first: git branch -m %s NEW", text.Line(text.Quote(name), 0))
			}
			force = ""
		}
		args, c.Delivered = append(args, force+commit+":refs/heads/"+name), append(c.Delivered, commit)
	}
	// A full disk refuses these records, and the work is safe all the same: rm will only be cautious.
	c.Delivered, c.HandedOff = slices.Compact(slices.Sorted(slices.Values(c.Delivered))), nil
	if err := to.Save(*c); err != nil && c.At != nil { // but a step may take the place of later work
		return err
	}
	if _, err := t.git(args...); err != nil {
		return err
	}
	c.HandedOff = slices.Sorted(maps.Values(got.tips))
	_ = to.Save(*c)
	return nil
}
