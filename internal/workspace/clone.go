package workspace

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Clone clones repo, which Source returned, into dir. A clone that is there
// already stays as it is, and its HEAD becomes the base.
func Clone(ctx context.Context, dirs store.Dirs, session *config.Settings, repo, dir string) (Checkout, error) {
	c := cloner{Checkout: Checkout{Dirs: dirs, Path: dir}, ctx: ctx, session: session, repo: repo}
	if err := c.clone(); err != nil {
		return Checkout{}, fmt.Errorf("cannot clone %s: %w", text.Path(repo), err)
	}
	c.Notices = append(c.heritage.notices, c.Notices...)
	return c.Checkout, nil
}

type cloner struct {
	Checkout
	ctx     context.Context
	session *config.Settings
	repo    string

	// Of a repository on this host:
	reads           []config.Path
	heritage        heritage
	gitDir          string // empty if it is bare
	partial, sparse string
}

func (c *cloner) clone() (err error) {
	// An agent has had a clone that is there, so git gets no access to go with it.
	if _, err := os.Lstat(filepath.Join(c.Path, ".git")); err == nil {
		return c.takeBase(policy.Help{})
	}
	if err := os.MkdirAll(c.Path, 0o755); err != nil {
		return err
	}
	if isLocal(c.repo) {
		err = c.fromFolder()
	} else {
		err = c.fromURL()
	}
	if err != nil {
		return err
	}
	return c.submodules()
}

func asksForLogin(err error) bool {
	signs := []string{"could not read Username", "could not read Password", "Authentication failed", "error: 401", "error: 403"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}

// fromURL leaves the session's network rules aside: the user named the address,
// and none of the repository's code runs.
func (c *cloner) fromURL() error {
	_, noAgent := os.Stat(os.Getenv("SSH_AUTH_SOCK"))
	help := policy.Help{Reach: policy.Anywhere, SSH: UsesSSH(c.repo) && noAgent == nil}
	err := c.takeBase(help)
	if err != nil && UsesSSH(c.repo) && !help.SSH {
		return text.Hint(err, "no key file is let into a sandbox; start ssh-agent and run ssh-add")
	}
	if err != nil && asksForLogin(err) {
		return text.Hint(err, "no credential helper is let into a sandbox; put a token in a [credentials.NAME] table of the config "+
			"and pass --credential NAME, or clone it yourself and pass that folder as --repo")
	}
	return err
}

func (c *cloner) fromFolder() error {
	show := func(path string) { c.reads = append(c.reads, config.Path{Path: path, Origin: "--repo"}) }
	common := c.repo
	if gitdir.Root(c.repo) == c.repo {
		survey := gitdir.Survey(c.repo)
		outside, err := survey.Outside()
		if err != nil {
			return err
		}
		if common = filepath.Join(c.repo, ".git"); outside != "" {
			show(common)
			common = outside
		}
		c.inherit(survey.Repo())
	}
	show(common)
	for _, objects := range gitdir.Borrowed(common) {
		show(objects)
		c.Notices = append(c.Notices, "the clone takes what your repository borrows from "+text.Path(objects))
	}
	return c.takeBase(policy.Help{})
}

// inherit only reads the checkout's config, so it may be one that an agent wrote.
func (c *cloner) inherit(repo gitdir.Repo) {
	c.gitDir = repo.Dir
	t, err := newTarget(c.ctx, c.Dirs, c.repo)
	if err != nil {
		return // without git, the clone fails and says so
	}
	c.heritage, c.partial = t.heritage(repo, c.session), t.partialFilter()
	if c.partial != "" && t.setting("core.sparsecheckout") == "true" {
		c.sparse = filepath.Join(repo.Dir, "info", "sparse-checkout")
	}
}

func (c *cloner) takeBase(help policy.Help) (err error) {
	if c.Base, err = c.run(help, "clone.sh"); err == nil {
		_, err = hex.DecodeString(c.Base)
	}
	return err
}

// submodules reaches no further than the agent could, since their addresses come
// from the repository. The agent can do without them, so a failure is a notice.
func (c *cloner) submodules() error {
	if _, err := os.Lstat(filepath.Join(c.Path, ".gitmodules")); err != nil {
		return nil
	}
	var help policy.Help
	if c.gitDir == "" {
		help = policy.Help{Reach: policy.LikeSession, SSH: c.session.SSH}
	}
	missing, err := c.run(help, "submodules.sh")
	if err != nil {
		missing = err.Error()
	}
	for line := range strings.Lines(missing) {
		c.Notices = append(c.Notices, "a submodule was not cloned: "+text.Line(line, 300))
	}
	return c.ctx.Err()
}

// run runs a script under the session's caps.
func (c *cloner) run(help policy.Help, script string) (string, error) {
	help.Reads, help.Env = c.reads, append(c.heritage.variables(),
		variable("REPO", c.repo), variable("BRANCH", c.session.Session.Branch), variable("HOST_GIT_DIR", c.gitDir),
		variable("PARTIAL", c.partial), variable("SPARSE", c.sparse), variable("GIT_TERMINAL_PROMPT", "0"))
	answer := text.Head{Limit: maxMessage}
	_, err := run(c.ctx, policy.Request{
		Settings: c.session, Dirs: c.Dirs, Help: help, Argv: append(shell("configure.sh", script), c.heritage.settings...),
		Own: []overlay.Mount{bind(overlay.Writable, c.Path, cloneDest)},
	}, nil, &answer)
	return strings.TrimSpace(answer.String()), err
}
