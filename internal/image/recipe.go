package image

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const platform = "linux/" + runtime.GOARCH

// proxyArgs reach RUN with no ARG, and are then in no cache key.
var proxyArgs = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy",
}

// A stage is a FROM and its steps, or an image that another stage reads.
type stage struct {
	base   store.Image // if there is no parent
	parent *stage
	steps  []*step

	// These are as the latest instruction left them.
	env, args variables
	dir       string
	config    store.BuildConfig
}

// variables are what an instruction sees: ENV wins over ARG.
func (s *stage) variables() variables { return slices.Concat(s.args, s.env) }

func (s *stage) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(s.dir, name)
}

// A recipe is the stages that a target needs, with their variables expanded.
// Making one refuses whatever a build could not carry out, and runs no step.
type recipe struct {
	*dockerfile
	given     map[string]string // by --build-arg
	secrets   map[string]secret
	findImage func(name string) (store.Image, error)

	order []*stage // each comes after those that it needs, and the target last

	expander expander
	global   variables
	planned  map[int]*stage // by its place in the file; nil while it is being planned
	images   map[string]*stage
	followed int
	remarks  []*remark
}

// A remark is said once, with the lines that it holds for.
type remark struct {
	text  string
	lines []int
}

func (r *recipe) remark(at place, format string, args ...any) {
	said := fmt.Sprintf(format, args...)
	i := slices.IndexFunc(r.remarks, func(other *remark) bool { return other.text == said })
	if i < 0 {
		i, r.remarks = len(r.remarks), append(r.remarks, &remark{text: said})
	}
	r.remarks[i].lines = append(r.remarks[i].lines, at.line)
}

// notes returns what the user should know before the first step.
func (r *recipe) notes() (notes []string) {
	for _, remark := range r.remarks {
		var lines []string
		for _, line := range slices.Compact(slices.Sorted(slices.Values(remark.lines))) {
			lines = append(lines, strconv.Itoa(line))
		}
		notes = append(notes, fmt.Sprintf("%s:%s: %s", r.name, strings.Join(lines, ","), remark.text))
	}
	known := slices.Concat(proxyArgs, r.global.Keys())
	declare := func(c *instructions.ArgCommand) {
		for _, arg := range c.Args {
			known = append(known, arg.Key)
		}
	}
	for i := range r.args {
		declare(&r.args[i])
	}
	for _, written := range r.stages {
		for _, c := range written.Commands {
			if arg, ok := c.(*instructions.ArgCommand); ok {
				declare(arg)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.given)) {
		if !slices.Contains(known, name) && !slices.Contains(r.target().args.Keys(), name) && !strings.HasPrefix(name, "BUILDKIT_") {
			notes = append(notes, fmt.Sprintf("--build-arg %s has no effect: no ARG names it%s", name, text.Suggest(name, known)))
		}
	}
	return notes
}

func (r *recipe) target() *stage { return r.order[len(r.order)-1] }

// plan plans the stage called target, by default the last.
func (r *recipe) plan(target string) error {
	last := len(r.stages) - 1
	if target != "" {
		if last = named(r.stages, target); last < 0 {
			var names []string
			for _, written := range r.stages {
				names = append(names, written.Name)
			}
			return fmt.Errorf("--target: %s has no stage called %q%s", r.name, target, text.Suggest(target, names))
		}
	}
	r.expander.escape, r.planned, r.images = r.escape, map[int]*stage{}, map[string]*stage{}
	predefine := func(name, value string) { r.global = append(r.global, name+"="+cmp.Or(r.given[name], value)) }
	for _, side := range []string{"BUILD", "TARGET"} {
		predefine(side+"PLATFORM", platform)
		predefine(side+"OS", "linux")
		predefine(side+"OSVERSION", "")
		predefine(side+"ARCH", runtime.GOARCH)
		predefine(side+"VARIANT", "")
	}
	predefine("TARGETSTAGE", cmp.Or(r.stages[last].Name, "default"))
	before := &stage{args: r.global}
	for i := range r.args {
		if err := r.declare(before, &r.args[i]); err != nil {
			return r.placeOf(&r.args[i]).fail(err)
		}
	}
	r.global = before.args
	_, err := r.stage(last)
	return err
}

// named returns the place of the last stage with that name, or -1.
func named(stages []instructions.Stage, name string) int {
	for i, written := range slices.Backward(stages) {
		if name != "" && strings.EqualFold(written.Name, name) {
			return i
		}
	}
	return -1
}

func (r *recipe) stage(index int) (*stage, error) {
	if s, begun := r.planned[index]; s != nil {
		return s, nil
	} else if begun {
		return nil, fmt.Errorf("the stage %s needs itself", cmp.Or(r.stages[index].Name, strconv.Itoa(index)))
	}
	r.planned[index] = nil
	from := place{file: r.name, line: r.stages[index].Location[0].Start.Line}
	s, err := r.begin(index)
	if err != nil {
		return nil, from.fail(err)
	}
	triggers := s.config.OnBuild
	s.config.OnBuild = nil
	for _, trigger := range triggers {
		at := place{r.name, from.line, "the base's ONBUILD " + text.Line(trigger, 40), "ONBUILD " + trigger}
		c, err := parseTrigger(trigger)
		if err == nil {
			err = r.follow(s, c, at)
		}
		if err != nil {
			return nil, at.fail(err)
		}
	}
	for _, c := range r.stages[index].Commands {
		if err := r.follow(s, c, r.placeOf(c)); err != nil {
			return nil, r.placeOf(c).fail(err)
		}
	}
	r.planned[index], r.order = s, append(r.order, s)
	return s, nil
}

// begin follows a FROM.
func (r *recipe) begin(index int) (*stage, error) {
	written := r.stages[index]
	name, err := r.expander.word(written.BaseName, r.global)
	wanted, platformErr := r.expander.word(written.Platform, r.global)
	switch {
	case err != nil || platformErr != nil:
		return nil, cmp.Or(err, platformErr)
	case len(written.Reset) > 0:
		return nil, unsupported("--reset")
	case !isOurPlatform(wanted):
		return nil, fmt.Errorf("--platform=%s is not this machine's, %s", text.Line(wanted, 40), platform)
	}
	var parent *stage
	if earlier := named(r.stages[:index], name); earlier >= 0 {
		parent, err = r.stage(earlier)
	} else if _, err = store.ImageName(name); (err != nil || strings.HasSuffix(name, ":")) && name != written.BaseName {
		err = text.Hint(fmt.Errorf("%s expands to %q, which names no image", written.BaseName, text.Line(name, 60)),
			"give its ARG, which must come before the first FROM, a value with --build-arg")
	} else {
		parent, err = r.image(name)
	}
	if err != nil {
		return nil, err
	}
	return &stage{parent: parent, env: parent.env, args: parent.args, dir: parent.dir, config: parent.config}, nil
}

func isOurPlatform(wanted string) bool {
	architecture := strings.TrimPrefix(strings.ToLower(wanted), "linux/")
	return slices.Contains(map[string][]string{
		"amd64": {"x86_64", "x86-64", "amd64/v1"}, "arm64": {"aarch64", "arm64/v8"},
	}[runtime.GOARCH], architecture) || slices.Contains([]string{"", "linux", runtime.GOARCH}, architecture)
}

func (r *recipe) image(name string) (_ *stage, err error) {
	if s := r.images[name]; s != nil {
		return s, nil
	}
	var base store.Image
	if name != "scratch" {
		if base, err = r.findImage(name); err != nil {
			return nil, err
		}
	}
	s := &stage{base: base, env: base.Env, dir: path.Join("/", base.WorkDir), config: base.Stored.Config}
	if _, set := s.env.Get("PATH"); !set {
		err = s.env.set("PATH", store.ImagePath)
	}
	r.images[name], r.order = s, append(r.order, s)
	return s, err
}

// source returns what from= names, and nil for the build's folder.
func (r *recipe) source(from string) (*stage, error) {
	index, err := strconv.Atoi(from)
	switch {
	case from == "":
		return nil, nil
	case named(r.stages, from) >= 0:
		return r.stage(named(r.stages, from))
	case err != nil:
		return r.image(from)
	case index < 0 || index >= len(r.stages):
		return nil, fmt.Errorf("there is no stage %d; the first is 0", index)
	}
	return r.stage(index)
}

// follow changes a stage as an instruction says.
func (r *recipe) follow(s *stage, command instructions.Command, at place) (err error) {
	if r.followed++; r.followed > maxInstructions {
		return fmt.Errorf("there are over %d instructions, which is the limit", maxInstructions)
	}
	// All words of a line see the variables as they were before it.
	seen := s.variables()
	expand := func(word string) (string, error) { return r.expander.word(word, seen) }
	next := &step{at: at, Dir: s.dir}
	switch c := command.(type) {
	case *instructions.ArgCommand:
		return r.declare(s, c)
	case *instructions.EnvCommand:
		if c.Unset {
			return unsupported("--unset")
		}
		err = c.Expand(expand)
		for _, pair := range c.Env {
			err = cmp.Or(err, s.env.set(pair.Key, pair.Value))
		}
		return err
	case *instructions.ShellCommand:
		s.config.Shell = c.Shell
		return nil
	case *instructions.UserCommand:
		s.config.User, err = expand(c.User)
		if name, _, _ := strings.Cut(s.config.User, ":"); name != "root" && name != "0" {
			r.remark(at, "USER gives RUN that id and home, but there is one real user: it may write every file, and sudo cannot work")
		}
		return err
	case *instructions.OnbuildCommand:
		s.config.OnBuild = append(slices.Clip(s.config.OnBuild), c.Expression)
		return nil
	case *instructions.WorkdirCommand:
		err = c.Expand(expand)
		s.dir = s.absolute(c.Path)
		next.Dir = s.dir
	case *instructions.CopyCommand:
		next.Copy, err = r.copy(s, c, at, expand)
	case *instructions.AddCommand:
		next.Copy, err = r.add(s, c, at, expand)
	case *instructions.RunCommand:
		next.Run, err = r.run(s, c, at, expand)
	default: // it describes a container, and a job is given its command and ports
		r.remark(at, "%s has no effect on a run", strings.ToUpper(command.Name()))
		return nil
	}
	if len(s.dir) > maxPath {
		return errors.New("the folder's name is too long")
	}
	s.steps = append(s.steps, next)
	return err
}

func (r *recipe) declare(s *stage, c *instructions.ArgCommand) (err error) {
	for _, arg := range c.Args {
		value, found := r.given[arg.Key]
		if !found && arg.Value != nil {
			if value, err = r.expander.word(*arg.Value, s.variables()); err != nil {
				return err
			}
		} else if !found {
			if value, found = r.global.Get(arg.Key); !found {
				continue
			}
		}
		if err := s.args.set(arg.Key, value); err != nil {
			return err
		}
	}
	return nil
}
