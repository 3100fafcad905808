package image

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"sylph-sbx/internal/text"
)

const maxDockerfile = 1 << 20

// idleInstructions describe a container, and a job is given its command, ports and user.
var idleInstructions = []string{"CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "VOLUME"}

// An instruction is a line of a Dockerfile.
type instruction struct {
	*parser.Node
	name  string // in upper case
	words []string
	place string // FILE:LINE
}

func (i instruction) fail(err error) error { return fmt.Errorf("%s: %s: %w", i.place, i.name, err) }

// A step changes the root file system. With no Argv and no Copy it only makes Dir.
type step struct {
	Dir  string
	Env  []string
	Argv []string
	Copy *copying

	from instruction
}

// A recipe turns instructions into steps, with their variables expanded.
type recipe struct {
	expander expander
	given    map[string]string // by --build-arg
	global   []string          // the ARGs before FROM, as NAME=VALUE
	args     []string
	used     []string // the names of all ARGs
	env      []string
	dir      string
	steps    []step
	notes    []string
}

// readDockerfile refuses at once whatever a build could not carry out.
func readDockerfile(file string, given map[string]string) (*recipe, []instruction, error) {
	content, err := text.ReadFile(file, maxDockerfile)
	if err != nil {
		return nil, nil, err
	}
	parsed, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", text.Path(file), err)
	}
	var instructions []instruction
	stages := 0
	for _, node := range parsed.AST.Children {
		i := instruction{Node: node, name: strings.ToUpper(text.Line(node.Value, 40)), place: fmt.Sprintf("%s:%d", text.Path(file), node.StartLine)}
		for word := node.Next; word != nil; word = word.Next {
			i.words = append(i.words, word.Value)
		}
		if i.name == "FROM" {
			stages++
		}
		if err := i.check(stages); err != nil {
			return nil, nil, i.fail(err)
		}
		instructions = append(instructions, i)
	}
	if stages == 0 {
		return nil, nil, fmt.Errorf("%s has no FROM", text.Path(file))
	}
	return &recipe{expander: expander{escape: parsed.EscapeToken}, given: given, global: []string{
		"TARGETOS=linux", "TARGETARCH=" + runtime.GOARCH, "TARGETPLATFORM=" + platform, "BUILDPLATFORM=" + platform,
	}}, instructions, nil
}

const platform = "linux/" + runtime.GOARCH

func (i instruction) check(stages int) error {
	const elsewhere = "build such a file with docker or podman, and use sylph-sbx image import"
	known := map[string][]string{
		"FROM": {"--platform"}, "ARG": nil, "ENV": nil, "RUN": nil, "WORKDIR": nil, "USER": nil,
		"COPY": {"--chmod", "--chown", "--link"},
	}
	flags, isKnown := known[i.name]
	switch {
	case slices.Contains(idleInstructions, i.name):
		return nil
	case !isKnown:
		return text.Hint(errors.New("not supported; only FROM, ARG, ENV, RUN, COPY and WORKDIR are"), elsewhere)
	case stages > 1:
		return text.Hint(errors.New("a second stage is not supported"), elsewhere)
	case stages == 0 && i.name != "ARG":
		return errors.New("only ARG may come before FROM")
	case len(i.Heredocs) > 0:
		return text.Hint(errors.New("a here-document is not supported"), "put the text in a file, and COPY that")
	case len(i.words) == 0 || i.name == "COPY" && len(i.words) < 2:
		return errors.New("an argument is missing")
	}
	for _, flag := range i.Flags {
		if name, _, _ := strings.Cut(flag, "="); !slices.Contains(flags, name) {
			return text.Hint(fmt.Errorf("%s is not supported", text.Line(name, 40)), elsewhere)
		}
	}
	return nil
}

// variables are what an instruction sees: ENV wins over ARG.
func (r *recipe) variables() []string { return slices.Concat(r.args, r.env) }

func (r *recipe) expand(word string) (string, error) {
	return r.expander.word(word, r.variables())
}

func (r *recipe) expandAll(words []string) (expanded []string, err error) {
	expanded = make([]string, len(words))
	for i, word := range words {
		if expanded[i], err = r.expand(word); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// base reads up to FROM, and returns its image's name and the instructions after it.
func (r *recipe) base(instructions []instruction) (string, []instruction, error) {
	at := slices.IndexFunc(instructions, func(i instruction) bool { return i.name == "FROM" })
	r.args = slices.Clone(r.global)
	if err := r.follow(instructions[:at]); err != nil {
		return "", nil, err
	}
	from := instructions[at]
	words, err := r.expandAll(append(from.words[:1:1], from.Flags...))
	if err != nil {
		return "", nil, from.fail(err)
	}
	if len(words) > 1 && words[1] != "--platform="+platform {
		return "", nil, from.fail(fmt.Errorf("%q is not this machine's, %s", words[1], platform))
	}
	r.global, r.args = r.args, nil
	return words[0], instructions[at+1:], nil
}

func (r *recipe) follow(instructions []instruction) error {
	for n, i := range instructions {
		var err error
		switch i.name {
		case "ARG":
			err = r.declare(i.words)
		case "ENV":
			err = r.setenv(i.words)
		case "WORKDIR":
			err = r.changeDir(i)
		case "COPY":
			err = r.copy(i)
		case "RUN":
			argv := i.words
			if !i.Attributes["json"] {
				argv = []string{"/bin/sh", "-c", i.words[0]}
			}
			r.steps = append(r.steps, step{Dir: r.dir, Env: r.variables(), Argv: argv, from: i})
		case "USER":
			err = checkUser(i.words[0], instructions[n:])
			fallthrough
		default:
			r.notes = append(r.notes, fmt.Sprintf("%s: %s has no effect on a run", i.place, i.name))
		}
		if err != nil {
			return i.fail(err)
		}
	}
	return nil
}

func checkUser(user string, rest []instruction) error {
	name, _, _ := strings.Cut(user, ":")
	if name != "root" && name != "0" && slices.ContainsFunc(rest, func(i instruction) bool { return i.name == "RUN" }) {
		return text.Hint(errors.New("not supported before a RUN, which is always root's"), "leave it out: a job runs as you")
	}
	return nil
}

func (r *recipe) declare(words []string) error {
	for _, word := range words {
		name, fallback, hasDefault := strings.Cut(word, "=")
		r.used = append(r.used, name)
		value, found := r.given[name]
		if !found && hasDefault {
			var err error
			if value, err = r.expand(fallback); err != nil {
				return err
			}
		} else if !found {
			if value, found = variables(r.global).Get(name); !found {
				continue
			}
		}
		r.args = withVariable(r.args, name, value)
	}
	return nil
}

// setenv takes the parser's triples of name, value and separator. All values of
// one line see the variables as they were before it.
func (r *recipe) setenv(triples []string) error {
	words, err := r.expandAll(triples)
	for triple := range slices.Chunk(words, 3) {
		if triple[0] == "" || len(triple) < 2 {
			return errors.New("write NAME=VALUE")
		}
		r.env = withVariable(r.env, triple[0], triple[1])
	}
	return err
}

func withVariable(env []string, name, value string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(others, name+"="+value)
}

func (r *recipe) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(r.dir, name)
}

func (r *recipe) changeDir(i instruction) error {
	dir, err := r.expand(i.words[0])
	r.dir = r.absolute(dir)
	r.steps = append(r.steps, step{Dir: r.dir, from: i})
	return err
}
