package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// checkpointLimit is how long a part of a checkpoint may hold up a request.
const checkpointLimit = 30 * time.Second

var errTooMany = errors.New("too many files have changed")

// Recorder takes checkpoints of a clone. Its sandbox lasts from one to the next,
// since starting one would take as long as the rest.
type Recorder struct {
	Checkout
	job  *job.Job
	head string // the last that was taken in
}

// Record starts a Recorder that goes on from last. The first one copies the clone's objects.
func (c Checkout) Record(ctx context.Context, last store.Checkpoint) (*Recorder, error) {
	if err := os.MkdirAll(c.History, 0o700); err != nil {
		return nil, err
	}
	planned, err := policy.Resolve(policy.Request{
		Purpose: policy.Helper, Host: host.Read(), Dirs: c.Dirs, Argv: []string{"checkpoints"}, Help: policy.Help{Env: c.variables()},
		Own: []overlay.Mount{bind(overlay.ReadOnly, c.Path, cloneDest), bind(overlay.Writable, c.History, historyDest)},
	})
	if err != nil {
		return nil, err
	}
	r := &Recorder{Checkout: c, head: cmp.Or(last.Head, c.start())}
	if r.job, err = job.Start(ctx, planned, job.Tell(func(plan.Note) {})); err != nil {
		return nil, err
	}
	if _, err := r.call(ctx, inspectLimit, nil, "open"); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends the sandbox.
func (r *Recorder) Close() { r.job.Close() }

func (r *Recorder) call(ctx context.Context, limit time.Duration, stdin io.Reader, args ...string) (string, error) {
	stdout, stderr := text.Head{Limit: maxChanges}, text.Tail{Limit: maxMessage}
	process, err := r.job.Exec(job.Command{
		Argv: append(shell("common.sh", "history.sh"), args...), Stdin: stdin, Stdout: &stdout, Stderr: &stderr, Timeout: limit,
	})
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(job.Stopped) })()
	if end := process.Wait(); end.ExitCode != 0 {
		return "", errors.New(cmp.Or(text.Line(strings.TrimSpace(stderr.String()), 200), "git ended by "+string(end.Cause)))
	}
	if stdout.Cut {
		return "", errTooMany
	}
	return stdout.String(), nil
}

// Take stores what has changed since last, and returns the changed paths and their
// size. It refuses to store more than room. It may call read once the clone is free to change.
func (r *Recorder) Take(ctx context.Context, last store.Checkpoint, room int64, read func()) (now store.Checkpoint, paths []string, size int64, err error) {
	answer, err := r.call(ctx, checkpointLimit, nil, "look", r.head, fmt.Sprint(max(room, 1)))
	if err != nil {
		return last, nil, 0, err
	}
	head, list, _ := strings.Cut(answer, "\n")
	if r.head = head; list == "" && head == last.Head && last.Tree != "" {
		return last, nil, 0, nil
	}
	for path := range strings.FieldsFuncSeq(list, isNUL) {
		if info, err := os.Lstat(filepath.Join(r.Path, path)); err == nil && !info.IsDir() {
			size += info.Size()
		}
	}
	if size > room {
		return last, nil, 0, fmt.Errorf("its files take %s, and the session's checkpoints have room for %s more", text.Bytes(size), text.Bytes(max(room, 0)))
	}
	if _, err := r.call(ctx, checkpointLimit, strings.NewReader(list), "stage"); err != nil {
		return last, nil, 0, err
	}
	read()
	if answer, err = r.call(ctx, checkpointLimit, nil, "keep", head, last.Tree); err != nil {
		return last, nil, 0, err
	}
	tree, answer, _ := strings.Cut(answer, "\n")
	work, changed, _ := strings.Cut(answer, "\n")
	return store.Checkpoint{Head: head, Tree: tree, Work: work}, slices.Collect(strings.FieldsFuncSeq(changed, isNUL)), size, nil
}

// Restore puts the clone back to c.At. A checkpoint of it must just have been taken.
func (c Checkout) Restore(ctx context.Context) error {
	_, err := run(ctx, policy.Request{
		Dirs: c.Dirs, Argv: shell("common.sh", "restore.sh"), Help: policy.Help{Timeout: inspectLimit, Env: c.variables()},
		Own: []overlay.Mount{bind(overlay.Writable, c.Path, cloneDest), bind(overlay.ReadOnly, c.History, historyDest)},
	}, nil, io.Discard)
	return err
}
