package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const (
	scriptPath   = policy.BuildDir + "/script"
	maxAccounts  = 4 << 20
	failureBytes = 4 << 10 // of a failed step's output, under --quiet
)

// run carries out a RUN on a private tree, and notes what it changed there.
func (b *builder) run(ctx context.Context, t *tree, s *step, sums map[*pick]string) error {
	before, err := t.survey()
	if err == nil {
		err = t.makeRunnable()
	}
	if err == nil {
		_, err = t.folder(s.Dir)
	}
	if err != nil {
		return err
	}
	inputs, err := newDraft(b.lease)
	if err != nil {
		return err
	}
	defer b.lease.DropRoot(inputs.root)
	locks, err := b.prepareMounts(ctx, s.Run, inputs.tree, sums)
	for _, lock := range locks {
		defer lock.Close()
	}
	if err != nil {
		return err
	}
	argv, request := b.request(s, t.root, inputs.root)
	if err := t.lookUp(s.Run.User, &request); err != nil {
		return err
	}
	for i, m := range request.Mounts {
		request.Mounts[i].Dest = t.follow(m.Dest)
	}
	planned, err := b.resolve(argv, request)
	if err != nil {
		return err
	}
	stubs := t.absent(planned.Spec.Mounts)
	// Stdout is kept for the result of the build.
	output, last := io.Writer(os.Stderr), &text.Tail{Limit: failureBytes}
	if b.Settings.Quiet {
		output = last
	}
	if err := b.start(ctx, planned, output, output); err != nil {
		fmt.Fprint(os.Stderr, text.Plain(last.String()))
		return err
	}
	t.removeStubs(stubs)
	t.forget()
	return t.compare(before)
}

func (b *builder) resolve(argv []string, request policy.BuildStep) (*plan.Plan, error) {
	return policy.Resolve(policy.Request{Purpose: policy.Build, Host: host.Read(), Settings: b.Settings, Dirs: b.Dirs, Argv: argv, Build: request})
}

// start runs a job, which must succeed.
func (b *builder) start(ctx context.Context, planned *plan.Plan, stdout, stderr io.Writer) error {
	result, err := job.Run(ctx, planned, b.Tell, job.Command{Stdout: stdout, Stderr: stderr})
	switch {
	case err != nil:
		return err
	case result.Cause != job.Exit:
		reason, hint := result.Explain("it", &planned.Spec, time.Duration(result.WallSeconds*float64(time.Second)))
		if err = errors.New(cmp.Or(reason, "it was ended: "+string(result.Cause))); hint != "" {
			err = text.Hint(err, "%s", hint)
		}
		return err
	case result.ExitCode != 0:
		return fmt.Errorf("it exited with status %d", result.ExitCode)
	}
	return nil
}

// request describes a RUN as root's. Its script and binds lie in inputs.
func (b *builder) request(s *step, root, inputs string) (argv []string, _ policy.BuildStep) {
	run := s.Run
	request := policy.BuildStep{
		Root: root, Dir: s.Dir, User: "root", Home: "/root", Env: slices.Concat(run.proxies, run.Env), Offline: run.Offline,
	}
	add := func(m overlay.Mount) {
		m.Phase = overlay.User
		request.Mounts = append(request.Mounts, m)
	}
	if argv = run.Argv; run.Script != "" {
		argv = []string{scriptPath}
		add(overlay.Mount{Kind: overlay.ReadOnly, Source: inputs + "/script", Dest: scriptPath, Rule: "the here-document"})
	}
	for i, m := range run.Mounts {
		shown := overlay.Mount{Kind: overlay.Writable, Dest: m.Target, Rule: "--mount=type=" + string(m.Type)}
		if m.ReadOnly {
			shown.Kind = overlay.ReadOnly
		}
		switch m.Type {
		case instructions.MountTypeBind:
			shown.Source = inputs + "/" + strconv.Itoa(i)
		case instructions.MountTypeCache:
			shown.Source = b.Dirs.CacheMountPath(m.ID)
		case instructions.MountTypeTmpfs:
			shown.Kind, shown.Size = overlay.Tmpfs, m.Size
		case instructions.MountTypeSecret, instructions.MountTypeSSH:
			given, found := b.secrets[m.ID]
			if found && m.Variable != "" {
				request.Env = append(request.Env, m.Variable+"="+string(given.value))
			}
			if shown.Kind, shown.Data = overlay.File, []byte(given.value); !found || m.Target == "" {
				continue
			}
		}
		add(shown)
	}
	return argv, request
}

// prepareMounts fills inputs, and locks the caches in an order that all builds share.
func (b *builder) prepareMounts(ctx context.Context, run *running, inputs *tree, sums map[*pick]string) (locks []*os.File, _ error) {
	if run.Script != "" {
		if err := os.WriteFile(inputs.root+"/script", []byte(run.Script), 0o700); err != nil {
			return nil, err
		}
	}
	alone := map[string]bool{}
	for i, m := range run.Mounts {
		if m.Pick != nil {
			if err := b.copyPick(ctx, inputs, &copying{Dest: "/" + strconv.Itoa(i)}, m.Pick, sums); err != nil {
				return nil, fmt.Errorf("--mount=type=%s: %w", m.Type, err)
			}
		}
		if m.Type == instructions.MountTypeCache {
			alone[m.ID] = alone[m.ID] || m.Locked || m.Pick != nil
		}
	}
	for _, id := range slices.Sorted(maps.Keys(alone)) {
		how := filelock.Shared
		if alone[id] {
			how = filelock.Exclusive
		}
		lock, err := b.Dirs.UseCacheMount(ctx, id, how, func() { b.Tell.Waiting("another build uses the cache " + text.Line(id, 60)) })
		if err != nil {
			return locks, err
		}
		locks = append(locks, lock)
	}
	for i, m := range run.Mounts {
		if m.Type != instructions.MountTypeCache || m.Pick == nil {
			continue
		}
		if entries, err := os.ReadDir(b.Dirs.CacheMountPath(m.ID)); err == nil && len(entries) == 0 {
			if err := merge(ctx, inputs.root+"/"+strconv.Itoa(i), b.Dirs.CacheMountPath(m.ID), copied, nil); err != nil {
				return locks, err
			}
		}
	}
	return locks, nil
}

// preview is a dry run.
func (b *builder) preview(r *recipe) error {
	drafts := filepath.Join(b.Dirs.Data, "images", "roots")
	for _, s := range r.order {
		for _, next := range s.steps {
			b.begun++
			fmt.Printf("[%d/%d] %s:%d: %s\n", b.begun, b.steps, next.at.file, next.at.line, text.Line(next.at.source, 0))
			show := func(argv []string, request policy.BuildStep) error {
				request.Foreseen = true
				planned, err := b.resolve(argv, request)
				if err != nil {
					return err
				}
				defer fmt.Println()
				return b.Preview(planned)
			}
			var err error
			if next.Run != nil {
				err = show(b.request(next, drafts+"/STAGE", drafts+"/INPUTS"))
			}
			for _, p := range next.picks() {
				if p.URL != "" {
					err = cmp.Or(err, show(fetchRequest(p, drafts+"/EMPTY")))
				}
			}
			if err != nil {
				return next.at.fail(err)
			}
		}
	}
	return nil
}

// lookUp gives a request the ids and the home of a USER[:GROUP] of the image.
func (t *tree) lookUp(user string, request *policy.BuildStep) (err error) {
	name, group, _ := strings.Cut(cmp.Or(user, "root"), ":")
	uid, gid := name, "0"
	if account := t.account("/etc/passwd", name); len(account) >= 6 {
		request.User, uid, gid, request.Home = account[0], account[2], account[3], path.Join("/", account[5])
	} else if name == "root" || name == "0" {
		uid = "0"
	} else {
		request.User, request.Home = name, "/"
	}
	if account := t.account("/etc/group", group); account != nil {
		gid = account[2]
	} else if group != "" && group != "root" {
		gid = group
	}
	if request.UID, err = strconv.Atoi(uid); err != nil || request.UID < 0 {
		return fmt.Errorf("the image's /etc/passwd has no user %q, whom USER names", name)
	}
	if request.GID, err = strconv.Atoi(gid); err != nil || request.GID < 0 {
		return fmt.Errorf("the image's /etc/group has no group %q, which USER names", group)
	}
	return nil
}

// account returns the fields of the first line with that name or number.
func (t *tree) account(file, name string) []string {
	resolved, err := t.resolve(file)
	if err != nil || name == "" {
		return nil
	}
	content, _ := untrusted.Head(os.OpenFile, resolved, maxAccounts)
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 3 && (fields[0] == name || fields[2] == name) {
			return fields
		}
	}
	return nil
}

// follow returns where a name leads in the image, as far as it is there.
func (t *tree) follow(name string) string {
	if file, err := t.resolve(name); err == nil || name == "/" {
		return path.Join("/", strings.TrimPrefix(file, t.root))
	}
	return path.Join(t.follow(path.Dir(name)), path.Base(name))
}

// absent returns the mount points that bwrap will make, and the folders above those, deepest first.
func (t *tree) absent(mounts []overlay.Mount) (stubs []string) {
	for _, m := range mounts {
		for name := m.Dest; len(name) > 1; name = path.Dir(name) {
			if _, err := t.resolve(name); errors.Is(err, fs.ErrNotExist) {
				stubs = append(stubs, name)
			}
		}
	}
	slices.SortFunc(stubs, func(a, b string) int { return len(b) - len(a) })
	return stubs
}

// removeStubs removes those that are still empty.
func (t *tree) removeStubs(stubs []string) {
	for _, name := range stubs {
		dir, err := t.resolve(path.Dir(name) + "/")
		if err != nil {
			continue
		}
		file := filepath.Join(dir, path.Base(name))
		if info, err := os.Lstat(file); err == nil && (info.IsDir() || info.Size() == 0) {
			_ = os.Remove(file) // the step has put something in it
		}
	}
}
