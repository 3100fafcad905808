package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Build asks for an image to be built from a Dockerfile.
type Build struct {
	Name, File, Dir string
	Args            map[string]string
	NoCache         bool

	Settings *config.Settings
	Dirs     store.Dirs
	Notice   func(line string)
}

// Run builds the image, unless one was built from the same base, steps and files.
func (b Build) Run(ctx context.Context) (store.Image, error) {
	name, err := store.ImageName(b.Name)
	if err != nil {
		return store.Image{}, err
	}
	files, err := b.openContext()
	if err != nil {
		return store.Image{}, fmt.Errorf("cannot read the build's folder: %w", err)
	}
	defer files.root.Close()
	r, base, err := b.plan(ctx)
	if err != nil {
		return store.Image{}, err
	}
	digest, err := r.digest(ctx, base, files)
	if err != nil {
		return store.Image{}, err
	}
	if !b.NoCache {
		image, found, err := reuse(b.Dirs, name, digest)
		if err != nil {
			return store.Image{}, err
		}
		if found {
			b.Notice("nothing has changed; --no-cache builds it anew")
			return image, nil
		}
	}
	return create(b.Dirs, name, func(t *tree) (store.Image, error) {
		if err := t.copyImage(ctx, base); err != nil {
			return store.Image{}, fmt.Errorf("cannot copy %s: %w", base.Name, err)
		}
		for n, s := range r.steps {
			b.Notice(text.Line(fmt.Sprintf("step %d of %d: %s", n+1, len(r.steps), s.from.Original), 68))
			if err := b.carryOut(ctx, s, t, files); err != nil {
				return store.Image{}, s.from.fail(err)
			}
		}
		return store.Image{Digest: digest, Env: r.env, WorkDir: r.dir}, nil
	})
}

// openContext hides what no job may see, since RUN would see a copy of it.
func (b Build) openContext() (*folder, error) {
	dir, err := filepath.Abs(b.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	sealed, err := policy.Hidden(b.Settings, dir)
	if err != nil {
		return nil, err
	}
	sealed = append(sealed, b.Dirs.State, b.Dirs.Data)
	patterns, err := ignoreFiles(cmp.Or(b.File, filepath.Join(b.Dir, "Dockerfile")), b.Dir)
	if err != nil {
		return nil, err
	}
	return openFolder(dir, patterns, func(file string) bool {
		file, _ = overlay.Resolve(file)
		return slices.ContainsFunc(sealed, func(dir string) bool { return overlay.Within(dir, file) })
	})
}

func (b Build) plan(ctx context.Context) (*recipe, store.Image, error) {
	r, instructions, err := readDockerfile(cmp.Or(b.File, filepath.Join(b.Dir, "Dockerfile")), b.Args)
	if errors.Is(err, os.ErrNotExist) {
		err = text.Hint(err, "name the Dockerfile with -f FILE")
	}
	if err != nil {
		return nil, store.Image{}, err
	}
	from, instructions, err := r.base(instructions)
	if err != nil {
		return nil, store.Image{}, err
	}
	var base store.Image
	if from != "scratch" {
		base, err = b.Dirs.Image(from)
	}
	if _, missing := errors.AsType[*store.NoImageError](err); missing {
		b.Notice("pulling " + from)
		base, err = Pull(ctx, b.Dirs, from, "")
	}
	if err != nil {
		return nil, base, err
	}
	r.env, r.dir = withVariable(base.Env, "PATH", base.Getenv("PATH")), filepath.Join("/", base.WorkDir)
	if err := r.follow(instructions); err != nil {
		return nil, base, err
	}
	for _, name := range slices.Sorted(maps.Keys(b.Args)) {
		if !slices.Contains(r.used, name) {
			r.notes = append(r.notes, fmt.Sprintf("--build-arg %s has no effect: no ARG names it%s", name, text.Suggest(name, r.used)))
		}
	}
	for _, note := range r.notes {
		b.Notice(note)
	}
	return r, base, nil
}

// digest covers all that goes into a build, but for what RUN fetches.
func (r *recipe) digest(ctx context.Context, base store.Image, files *folder) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %q\n", base.Digest, r.env)
	for _, s := range r.steps {
		err := json.NewEncoder(hash).Encode(s)
		if err == nil && s.Copy != nil {
			err = files.copy(ctx, s.Copy, false, func(header *tar.Header, content io.Reader) error {
				fmt.Fprintf(hash, "%q %c %o %q %d\n", header.Name, header.Typeflag, header.Mode, header.Linkname, header.Size)
				_, err := io.Copy(hash, content)
				return err
			})
		}
		if err != nil {
			return "", s.from.fail(err)
		}
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

func (t *tree) copyImage(ctx context.Context, base store.Image) error {
	if base.Root == "" {
		return nil
	}
	use := flock.New(base.Root, flock.SetFlag(os.O_RDONLY))
	if err := use.RLock(); err != nil {
		return err
	}
	defer use.Close()
	files, err := openFolder(base.Root, nil, func(string) bool { return false })
	if err != nil {
		return err
	}
	defer files.root.Close()
	return files.walk(ctx, ".", "/", t.put)
}

func (b Build) carryOut(ctx context.Context, s step, t *tree, files *folder) error {
	if _, err := t.folder(s.Dir); err != nil {
		return err
	}
	switch {
	case s.Copy != nil:
		return t.copyIn(ctx, s.Copy, files)
	case s.Argv != nil:
		return b.run(ctx, s, t)
	}
	return nil
}

func (t *tree) copyIn(ctx context.Context, c *copying, files *folder) error {
	isFolder := func(name string) bool {
		_, err := t.resolve(name + "/")
		return err == nil
	}
	return files.copy(ctx, c, isFolder(c.Dest), func(header *tar.Header, content io.Reader) error {
		// A folder merges with the one there, also through a link such as /bin.
		if header.Typeflag == tar.TypeDir && (header.Name == c.Dest || isFolder(header.Name)) {
			_, err := t.folder(header.Name)
			return err
		}
		return t.put(header, content)
	})
}

func (b Build) run(ctx context.Context, s step, t *tree) error {
	if err := t.makeRunnable(); err != nil {
		return err
	}
	planned, err := policy.Resolve(policy.Request{
		Purpose: policy.Build, Host: host.Read(), Settings: b.Settings, Dirs: b.Dirs, Argv: s.Argv,
		Image: store.Image{Root: t.root, Env: s.Env, WorkDir: s.Dir},
	})
	if err != nil {
		return err
	}
	// Stdout is kept for the result of the build.
	observer := job.Tell(func(note plan.Note) { b.Notice(note.String()) })
	result, err := job.Run(ctx, planned, observer, job.Command{Stdout: os.Stderr, Stderr: os.Stderr})
	if err != nil {
		return err
	}
	switch {
	case result.Cause != job.Exit:
		return fmt.Errorf("it was ended: %s", cmp.Or(result.Detail, string(result.Cause)))
	case result.ExitCode != 0:
		return fmt.Errorf("it exited with status %d", result.ExitCode)
	}
	return t.mendModes()
}
