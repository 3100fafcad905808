package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Build asks for an image to be built from a Dockerfile.
type Build struct {
	Names, Secrets          []string
	File, Dir, Target, Pull string
	Args                    map[string]string
	NoCache                 bool

	Settings *config.Settings
	Dirs     store.Dirs
	Tell     job.Tell
	Preview  func(*plan.Plan) error // if not nil, it gets the plan of each job, and nothing is built
}

// A builder carries out a recipe.
type builder struct {
	Build
	lease   *store.Lease
	context *folder
	secrets map[string]secret
	states  map[*stage]*state
	fetched map[*pick]*folder

	steps, begun, cached int
}

// A state is the files of a stage: a base, and layers on it. They are put
// together only when a step needs them.
type state struct {
	base    store.Image
	layers  []store.ImageLayer
	content string // the same only for the same files
	digest  string // of the base, the steps and what they copied

	draft   *draft
	applied int // how many of the layers the draft has
	work    *workCopy
	reader  *folder
}

// Run builds the image, and returns it under its first name.
func (b Build) Run(ctx context.Context) (image store.Image, err error) {
	for i, name := range b.Names {
		if b.Names[i], err = store.ImageName(name); err != nil {
			return image, err
		}
	}
	syscall.Umask(0o022) // as in Docker; each RUN inherits it
	b.File = cmp.Or(b.File, findDockerfile(b.Dir))
	run := &builder{Build: b, lease: b.Dirs.NewLease(), states: map[*stage]*state{}, fetched: map[*pick]*folder{}}
	if b.Preview == nil {
		defer run.lease.Close()
	}
	r, err := run.plan(ctx)
	if err != nil {
		return image, err
	}
	if b.Preview != nil {
		return image, run.preview(r)
	}
	for _, s := range r.order {
		if err := run.buildStage(ctx, s); err != nil {
			return image, withSpaceHint(err)
		}
	}
	image, err = run.save(ctx, r.target())
	return image, withSpaceHint(err)
}

func (b *builder) notice(format string, args ...any) { b.Tell(plan.Noticef(format, args...)) }

// plan finds every fault that can be found before a step runs.
func (b *builder) plan(ctx context.Context) (_ *recipe, err error) {
	if b.Settings.Refusal != nil {
		return nil, b.Settings.Refusal
	}
	if b.secrets, err = readSecrets(b.Secrets); err != nil {
		return nil, err
	}
	if err := b.openContext(); err != nil {
		return nil, err
	}
	file, err := readDockerfile(b.File)
	if err != nil {
		return nil, err
	}
	r := &recipe{dockerfile: file, given: b.Args, secrets: b.secrets}
	r.findImage = func(name string) (store.Image, error) { return b.findImage(ctx, name) }
	if err := r.plan(b.Target); err != nil {
		return nil, err
	}
	for _, s := range r.order {
		b.steps += len(s.steps)
		for _, next := range s.steps {
			for _, p := range next.picks() {
				if err := b.checkPick(p); err != nil {
					return nil, next.at.fail(err)
				}
			}
		}
	}
	for _, note := range r.notes() {
		b.notice("%s", note)
	}
	return r, nil
}

// checkPick looks for the files of a pick in the build's folder. Since a RUN
// would see a copy, what is masked from a job is not copied unasked.
func (b *builder) checkPick(p *pick) (err error) {
	if p.from != nil || p.URL != "" {
		return nil
	}
	if b.context.masked == nil {
		if b.context.masked, err = policy.Masked(b.Settings, b.Dirs, b.context.root.Name()); err != nil {
			return err
		}
		b.context.withheld = func(name string) {
			b.Tell(plan.Warningf("%s is masked from jobs, so it was not copied; COPY it by name, or put it in .dockerignore", text.Path(name)))
		}
	}
	_, err = b.context.sources(p)
	return err
}

// openContext hides what no job may see, since RUN would see a copy of it, and
// the secrets, which belong in no layer.
func (b *builder) openContext() error {
	dir, err := filepath.Abs(b.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		b.context, err = openFolder(dir, "the build's folder, "+text.Path(dir))
	}
	if err != nil {
		return fmt.Errorf("cannot read the build's folder: %w", err)
	}
	hidden, err := policy.Hidden(b.Settings, dir)
	if err != nil {
		return err
	}
	own := []string{b.Dirs.State, b.Dirs.Data}
	for _, given := range b.Settings.Secrets {
		own = append(own, given.Source)
	}
	for id, given := range b.secrets {
		if slices.ContainsFunc(hidden, func(dir string) bool { return overlay.Within(dir, given.file) }) {
			return fmt.Errorf("--secret id=%s: no job may see %s: it is in never-mount, or is the file of a credential", id, text.Path(given.file))
		}
		own = append(own, given.file)
	}
	for _, file := range own {
		if resolved, err := overlay.Resolve(file); err == nil && file != "" {
			hidden = append(hidden, resolved)
		}
	}
	b.context.hidden = hidden
	if b.context.ignored, err = ignoreFiles(b.File, b.Dir); len(b.context.ignored) > 1 {
		b.notice("what either %s or %s names is left out", b.context.ignored[0].source, b.context.ignored[1].source)
	}
	return err
}

func (b *builder) findImage(ctx context.Context, name string) (store.Image, error) {
	image, err := b.Dirs.Image(name)
	_, missing := errors.AsType[*store.NoImageError](err)
	switch {
	case err != nil && !missing:
		return image, err
	case missing && b.Pull == "never":
		return image, text.Hint(err, "--pull never asks no registry; fetch it with: sylph-sbx image pull %s", name)
	case !missing && (b.Pull != "always" || image.Stored.Source == store.MadeHere):
		return image, b.lease.Hold(image)
	case b.Preview != nil:
		b.notice("%s would be pulled; its variables, user and shell may change what follows", name)
		return image, nil
	}
	b.notice("pulling %s", name)
	began := time.Now()
	reference := name
	if short, _ := store.ImageName(name); short == image.Name { // else a digest found it
		reference = cmp.Or(image.Stored.Source, name)
	}
	if image, err = pull(ctx, b.Dirs, b.lease, reference, name); err == nil {
		b.notice("pulled %s in %s", name, text.Duration(time.Since(began)))
	}
	return image, err
}

func (b *builder) buildStage(ctx context.Context, s *stage) error {
	now := &state{base: s.base, content: s.base.Content(), digest: s.base.Digest}
	if before := b.states[s.parent]; before != nil {
		now = &state{base: before.base, layers: slices.Clip(before.layers), content: before.content, digest: before.digest}
	}
	b.states[s] = now
	defer func() {
		if now.work != nil {
			b.putAway(ctx, now.work)
		}
	}()
	for i, next := range s.steps {
		b.begun++
		began := time.Now()
		cached, err := b.take(ctx, now, next, s.steps[i+1:])
		if err != nil {
			return next.at.fail(err)
		}
		if cached {
			b.cached++
			b.report(next, "cached")
		} else {
			b.report(next, fmt.Sprintf("%.1fs", time.Since(began).Seconds()))
		}
	}
	return nil
}

func (b *builder) report(s *step, status string) {
	b.notice("%s", text.Line(fmt.Sprintf("[%d/%d] %-7s %s", b.begun, b.steps, status, s.at.source), text.Width-len("sylph-sbx: ")))
}

func hasRun(steps ...*step) bool {
	return slices.ContainsFunc(steps, func(s *step) bool { return s.Run != nil })
}

// take adds a step's layer to a state, from the cache or by carrying it out.
func (b *builder) take(ctx context.Context, now *state, s *step, later []*step) (cached bool, _ error) {
	described, err := json.Marshal(s)
	if err != nil {
		return false, err
	}
	var layer *store.ImageLayer
	sums := map[*pick]string{}
	key := func(before string) string {
		words := []string{before, string(described)}
		for _, p := range s.picks() {
			words = append(words, sums[p])
		}
		return keyOf(words...)
	}
	if !b.NoCache {
		for _, p := range s.picks() {
			if sums[p], err = b.sum(ctx, p); err != nil {
				return false, err
			}
		}
		layer = b.lease.FindLayer(key(now.content))
	}
	if cached = layer != nil; cached && now.work != nil {
		err = now.work.apply(ctx, b.lease.LayerPath(*layer), copied)
	} else if !cached {
		if s.Run != nil {
			b.report(s, "running")
		}
		how := linked
		if hasRun(later...) { // it could change what the layer holds
			how = copied
		}
		var t *tree
		if t, err = b.treeFor(ctx, now, s.Run != nil || how == copied); err == nil {
			err = b.carryOut(ctx, t, s, sums)
		}
		if err == nil { // the key is made of what the step did read, for a file may have changed since
			layer, err = t.keep(ctx, b.lease, key(now.content), how)
		}
	}
	if err != nil {
		return false, err
	}
	now.layers, now.content, now.digest = append(now.layers, *layer), layer.ID, key(now.digest)
	return cached, nil
}

// treeFor returns the tree for a step to change: a private one if it or a later step is a RUN.
func (b *builder) treeFor(ctx context.Context, now *state, private bool) (_ *tree, err error) {
	if now.work == nil && private {
		now.work, err = b.newWorkCopy(ctx, now)
	}
	if err != nil {
		return nil, err
	} else if now.work != nil {
		return now.work.tree, nil
	}
	if err := b.assemble(ctx, now); err != nil {
		return nil, err
	}
	now.applied++ // the step's own layer
	return now.draft.tree, nil
}

func (b *builder) carryOut(ctx context.Context, t *tree, s *step, sums map[*pick]string) error {
	if t.forget(); s.Run != nil {
		return b.run(ctx, t, s, sums)
	}
	if _, err := t.folder(s.Dir); err != nil || s.Copy == nil {
		return err
	}
	for _, p := range s.Copy.Picks {
		if err := b.copyPick(ctx, t, s.Copy, p, sums); err != nil {
			return err
		}
	}
	return t.copyDocuments(s.Copy)
}

// assemble gives a state a draft with all its layers.
func (b *builder) assemble(ctx context.Context, s *state) (err error) {
	if s.draft != nil {
		err = b.applyAll(ctx, s.draft.tree, s.layers[s.applied:], linked)
	} else if s.draft, err = newDraft(b.lease); err == nil {
		err = b.fill(ctx, s.draft.tree, s, linked)
	}
	s.applied = len(s.layers)
	return err
}

// fill puts a state's files into an empty tree.
func (b *builder) fill(ctx context.Context, t *tree, s *state, how sharing) error {
	if s.base.Root != "" {
		if err := merge(ctx, s.base.Root, t.root, how, nil); err != nil {
			return err
		}
	}
	return b.applyAll(ctx, t, s.layers, how)
}

func (b *builder) applyAll(ctx context.Context, t *tree, layers []store.ImageLayer, how sharing) error {
	for _, layer := range layers {
		if err := t.apply(ctx, b.lease.LayerPath(layer), how); err != nil {
			return err
		}
	}
	return nil
}

// open returns the folder that a pick reads.
func (b *builder) open(ctx context.Context, p *pick) (_ *folder, err error) {
	if p.URL != "" {
		if b.fetched[p] == nil {
			b.fetched[p], err = b.fetch(ctx, p)
		}
		return b.fetched[p], err
	}
	if p.from == nil {
		return b.context, nil
	}
	s := b.states[p.from]
	if s.reader == nil && len(s.layers) == 0 && s.base.Root != "" {
		s.reader, err = openFolder(s.base.Root, "the image "+s.base.Name)
	} else if s.reader == nil {
		if err = b.assemble(ctx, s); err == nil {
			s.reader, err = openFolder(s.draft.root, "that stage")
		}
	}
	return s.reader, err
}

// sum returns what copyPick would note, if it can without reading the files.
func (b *builder) sum(ctx context.Context, p *pick) (string, error) {
	read := func() (string, error) {
		files, err := b.open(ctx, p)
		if err != nil {
			return "", err
		}
		return files.read(ctx, p, nil)
	}
	switch {
	case p.Checksum != "":
		return p.Checksum, nil
	case p.URL != "":
		return read()
	case p.from != nil:
		return b.lease.Sum(keyOf(b.states[p.from].content, fmt.Sprintf("%q %q %t", p.Patterns, p.Exclude, p.Parents)), read)
	}
	fingerprint, err := b.context.fingerprint(ctx, p)
	if err != nil {
		return "", err
	} else if fingerprint == "" {
		return read()
	}
	return b.lease.Sum(fingerprint, read)
}

func (b *builder) copyPick(ctx context.Context, t *tree, c *copying, p *pick, sums map[*pick]string) error {
	files, err := b.open(ctx, p)
	if err != nil {
		return err
	}
	sum, err := t.copyIn(ctx, c, files, p)
	sums[p] = cmp.Or(p.Checksum, sum)
	return err
}

// save names the target's files, which another image may have already.
func (b *builder) save(ctx context.Context, target *stage) (image store.Image, err error) {
	s := b.states[target]
	image = store.Image{Name: b.Names[0], Env: target.env, WorkDir: target.dir}
	image.Digest = "sha256:" + keyOf(s.digest, fmt.Sprintf("%q %q %q", target.env, target.dir, target.config))
	image.Stored = store.Stored{Config: target.config, Source: store.MadeHere, Content: s.content}
	steps := map[string]bool{}
	for _, other := range b.states {
		for _, layer := range other.layers {
			if !slices.Contains(s.layers, layer) {
				steps[layer.ID] = true
			}
		}
	}
	image.Stored.Steps = slices.Sorted(maps.Keys(steps))

	names := b.Names
	if same, found := twin(b.Dirs, b.lease, func(other store.Image) bool { return other.Content() == s.content }); found {
		image.Root, image.Size, image.Created = same.Root, same.Size, time.Now().Truncate(time.Second)
		image.Stored.Parts, image.Stored.Folders = same.Stored.Parts, same.Stored.Folders
	} else {
		if err := b.assemble(ctx, s); err != nil {
			return image, err
		}
		s.draft.parts, names = slices.Concat(s.base.Parts(), s.layers), names[1:]
		if image, err = s.draft.save(image); err != nil {
			return image, err
		}
	}
	unchanged := 0
	for _, name := range names {
		named := image
		named.Name = name
		if old, _ := b.Dirs.Image(name); old.Root == image.Root && old.Digest == image.Digest && reflect.DeepEqual(old.Stored, image.Stored) {
			unchanged++
		} else if err := b.lease.Save(named); err != nil {
			return image, err
		}
	}
	if unchanged == len(b.Names) && b.cached == b.steps && !b.NoCache {
		b.notice("nothing has changed; --no-cache builds it anew")
	}
	return image, nil
}
