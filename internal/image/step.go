package image

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	mode "github.com/tonistiigi/dchapes-mode"

	"sylph-sbx/internal/text"
)

const maxPath = 4096

// A step changes the files of a stage. With no Copy and no Run it only makes Dir.
// Its exported fields, with the content of its picks, are its key in the cache.
type step struct {
	Dir  string
	Copy *copying
	Run  *running

	at place
}

// A pick is files that a step reads: from the build's folder, a stage or a URL.
type pick struct {
	Patterns, Exclude []string
	Parents           bool
	URL, Checksum     string
	Unpack            bool // if a file is a tar archive

	from *stage
}

// copying is a COPY or an ADD.
type copying struct {
	Picks     []*pick
	Documents []instructions.SourceContent
	Dest      string
	IsFolder  bool // by the spelling of Dest, or the number of sources
	Chmod     string

	chmod mode.Set
}

// running is a RUN.
type running struct {
	Argv    []string
	Script  string // a here-document that starts with #!, in place of Argv
	Env     variables
	User    string
	Offline bool
	Mounts  []mount

	proxies variables
}

// A mount is a RUN --mount.
type mount struct {
	Type             instructions.MountType
	Target           string
	ID, Variable     string // of a cache or a secret
	ReadOnly, Locked bool
	Size             int64
	Pick             *pick // what a bind shows, or a new cache starts with
}

func (s *step) picks() (picks []*pick) {
	if s.Copy != nil {
		return s.Copy.Picks
	}
	if s.Run != nil {
		for _, m := range s.Run.Mounts {
			if m.Pick != nil {
				picks = append(picks, m.Pick)
			}
		}
	}
	return picks
}

var (
	gitSource = regexp.MustCompile(`^(git@|git://|ssh://|https?://[^#?]*\.git($|[#?]))`)
	checksum  = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$`)
)

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

func (r *recipe) copy(s *stage, c *instructions.CopyCommand, at place, expand instructions.SingleWordExpander) (*copying, error) {
	from, err := expand(c.From)
	if err = cmp.Or(err, c.Expand(expand)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.SourcePaths, isURL) {
		return nil, errors.New("only ADD takes a URL")
	}
	files := &pick{Patterns: c.SourcePaths, Exclude: c.ExcludePatterns, Parents: c.Parents}
	if files.from, err = r.source(from); err != nil {
		return nil, err
	}
	return r.copying(s, at, &c.SourcesAndDest, c.Chown, c.Chmod, files)
}

func (r *recipe) add(s *stage, c *instructions.AddCommand, at place, expand instructions.SingleWordExpander) (*copying, error) {
	if err := c.Expand(expand); err != nil {
		return nil, err
	}
	var picks []*pick
	for _, source := range c.SourcePaths {
		files := &pick{Patterns: []string{source}, Exclude: c.ExcludePatterns, Unpack: true}
		if gitSource.MatchString(source) {
			return nil, text.Hint(errors.New("a git repository is not supported"), "use RUN git clone")
		}
		if isURL(source) {
			if _, err := url.Parse(source); err != nil {
				return nil, fmt.Errorf("its URL: %w", errors.Unwrap(err))
			}
			files = &pick{URL: source, Checksum: strings.ToLower(c.Checksum)}
		}
		if c.Unpack != nil {
			files.Unpack = *c.Unpack
		}
		picks = append(picks, files)
	}
	switch {
	case c.Checksum == "":
	case len(picks) != 1 || picks[0].URL == "":
		return nil, errors.New("--checksum is for one URL")
	case !checksum.MatchString(picks[0].Checksum):
		return nil, fmt.Errorf("--checksum=%s is no digest; write sha256: and 64 hexadecimal digits", text.Line(c.Checksum, 80))
	}
	return r.copying(s, at, &c.SourcesAndDest, c.Chown, c.Chmod, picks...)
}

func (r *recipe) copying(s *stage, at place, words *instructions.SourcesAndDest, chown, chmod string, picks ...*pick) (*copying, error) {
	err := words.ExpandRaw(func(content string) (string, error) { return r.expander.document(content, s.variables()) })
	if err != nil {
		return nil, err
	}
	dest := words.DestPath
	c := &copying{Picks: picks, Documents: words.SourceContents, Dest: s.absolute(dest), Chmod: chmod}
	c.IsFolder = strings.HasSuffix(dest, "/") || path.Base(dest) == "." || len(words.SourcePaths)+len(c.Documents) > 1
	if chmod != "" {
		if c.chmod, err = mode.ParseWithUmask(chmod, 0); err != nil {
			return nil, fmt.Errorf("--chmod=%s is no mode; write one such as 755 or u+x", text.Line(chmod, 40))
		}
	}
	if chown != "" {
		r.remark(at, "--chown has no effect: every file of an image is yours")
	}
	return c, nil
}

func (r *recipe) run(s *stage, c *instructions.RunCommand, at place, expand instructions.SingleWordExpander) (*running, error) {
	switch err := c.Expand(expand); {
	case err != nil:
		return nil, err
	case len(c.CmdLine) == 0:
		return nil, errors.New("it has no command")
	case instructions.GetSecurity(c) == instructions.SecurityInsecure:
		return nil, unsupported("--security=insecure")
	case len(instructions.GetDevices(c)) > 0:
		return nil, unsupported("--device")
	}
	run := &running{Argv: c.CmdLine, Env: s.variables(), User: s.config.User, Offline: instructions.GetNetwork(c) == instructions.NetworkNone}
	if c.PrependShell {
		shell := s.config.Shell
		if len(shell) == 0 {
			shell = []string{"/bin/sh", "-c"}
		}
		script, standsAlone := scriptOf(c)
		if run.Argv = append(slices.Clip(shell), script); standsAlone && strings.HasPrefix(script, "#!") {
			run.Argv, run.Script = nil, script
		}
	}
	for _, name := range proxyArgs {
		// As in Docker, either spelling sets both.
		if value := cmp.Or(r.given[name], r.given[strings.ToUpper(name)], r.given[strings.ToLower(name)]); value != "" {
			run.proxies = append(run.proxies, name+"="+value)
		}
	}
	for _, written := range instructions.GetMounts(c) {
		m, err := r.mount(s, written, at)
		if err != nil {
			return nil, err
		}
		run.Mounts = append(run.Mounts, m)
	}
	return run, nil
}

// scriptOf returns the text for the shell, and whether that is one here-document and nothing else.
func scriptOf(c *instructions.RunCommand) (script string, standsAlone bool) {
	script = strings.Join(c.CmdLine, " ")
	if len(c.Files) > 0 && parser.MustParseHeredoc(script) != nil {
		if c.Files[0].Chomp {
			return parser.ChompHeredocContent(c.Files[0].Data), true
		}
		return c.Files[0].Data, true
	}
	lines := []string{script}
	for _, document := range c.Files {
		lines = append(lines, document.Data+document.Name)
	}
	return strings.Join(lines, "\n"), false
}

func (r *recipe) mount(s *stage, written *instructions.Mount, at place) (m mount, err error) {
	m = mount{Type: written.Type, ID: written.CacheID, ReadOnly: written.ReadOnly, Size: written.SizeLimit}
	target := written.Target
	if written.UID != nil || written.GID != nil {
		r.remark(at, "a mount's uid and gid have no effect: it belongs to the step's user")
	}
	switch m.Type {
	case instructions.MountTypeSSH:
		return m, text.Hint(errors.New("--mount=type=ssh is not supported"), "grant the repository with --credential, or pass a key with --secret")
	case instructions.MountTypeSecret:
		m.ID = cmp.Or(written.Source, m.ID, path.Base(target))
		if _, given := r.secrets[m.ID]; !given && written.Required {
			return m, text.Hint(fmt.Errorf("the secret %q is required", m.ID), "pass --secret id=%s,src=FILE", m.ID)
		} else if !given {
			r.remark(at, "no --secret has the id %q, so the step runs without it", m.ID)
		}
		if written.Env == nil {
			target = cmp.Or(target, "/run/secrets/"+path.Base(m.ID))
		} else if m.Variable = cmp.Or(*written.Env, m.ID); target == "" {
			return m, nil
		}
	case instructions.MountTypeCache:
		m.ID = cmp.Or(m.ID, s.absolute(target))
		m.Locked = written.CacheSharing == instructions.MountSharingLocked || written.CacheSharing == instructions.MountSharingPrivate
	case instructions.MountTypeBind, instructions.MountTypeTmpfs:
	}
	if m.Target = s.absolute(target); m.Target == "/" {
		return m, fmt.Errorf("--mount=type=%s needs a target other than /", m.Type)
	}
	if m.Type == instructions.MountTypeBind || m.Type == instructions.MountTypeCache && written.From != "" {
		// A mount's source is a name, and no pattern.
		m.Pick = &pick{Patterns: []string{literal.Replace(cmp.Or(written.Source, "/"))}}
		m.Pick.from, err = r.source(written.From)
	}
	return m, err
}

var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
