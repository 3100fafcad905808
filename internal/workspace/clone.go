package workspace

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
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
	c := cloner{Checkout: Checkout{Dir: dir}, ctx: ctx, dirs: dirs, session: session, repo: repo}
	if err := c.clone(); err != nil {
		return Checkout{}, fmt.Errorf("cannot clone %s: %w", text.Path(repo), err)
	}
	return c.Checkout, nil
}

// Caveat says so if cloning repo will reach further than the session's --net.
func Caveat(session *config.Settings, repo string) string {
	if isLocal(repo) || session.Net == "" || session.Net == config.NetHost {
		return ""
	}
	return fmt.Sprintf("%s is cloned over the host's network; --net %s holds from then on", text.Path(repo), session.Net)
}

type cloner struct {
	Checkout
	ctx     context.Context
	dirs    store.Dirs
	session *config.Settings
	repo    string

	// Of a repository on this host:
	reads  []config.Path
	origin string // the remote that the clone takes over
	gitDir string // empty if it is bare
}

func (c *cloner) clone() (err error) {
	// An agent has had a clone that is there, so git gets no access to go with it.
	if _, err := os.Lstat(filepath.Join(c.Dir, ".git")); err == nil {
		return c.takeBase(policy.Help{})
	}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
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

// fromURL leaves the session's network rules aside: the user named the address,
// and none of the repository's code runs.
func (c *cloner) fromURL() error {
	_, noAgent := os.Stat(os.Getenv("SSH_AUTH_SOCK"))
	help := policy.Help{Reach: policy.Anywhere, SSH: UsesSSH(c.repo) && noAgent == nil}
	err := c.takeBase(help)
	if err != nil && UsesSSH(c.repo) && !help.SSH {
		return text.Hint(err, "no key file is let into a sandbox; start ssh-agent and run ssh-add")
	}
	return err
}

func (c *cloner) fromFolder() error {
	show := func(path string) { c.reads = append(c.reads, config.Path{Path: path, Origin: "--repo"}) }
	if gitdir.Root(c.repo) != c.repo {
		show(c.repo)
		return c.takeBase(policy.Help{})
	}
	survey := gitdir.Survey(c.repo)
	outside, err := survey.Outside()
	if err != nil {
		return err
	}
	if show(filepath.Join(c.repo, ".git")); outside != "" {
		show(outside)
	}
	c.gitDir, c.origin = survey.Repo().Dir, reachable(shareable(survey.Repo().Origin), c.session)
	if c.origin == "" && (c.session.SSH || len(c.session.UseCredentials) > 0) {
		c.Notices = append(c.Notices, text.Path(c.repo)+" has no remote with a URL, so the agent has nowhere to push; use handoff")
	}
	return c.takeBase(policy.Help{})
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
	if _, err := os.Lstat(filepath.Join(c.Dir, ".gitmodules")); err != nil {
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
	help.Reads, help.Env = c.reads, []config.EnvVar{
		variable("REPO", c.repo), variable("BRANCH", c.session.Session.Branch), variable("ORIGIN", c.origin),
		variable("HOST_GIT_DIR", c.gitDir), variable("GIT_TERMINAL_PROMPT", "0"),
	}
	request := policy.Request{Settings: c.session, Dirs: c.dirs, Help: help, Argv: shell(script)}
	answer := text.Head{Limit: maxMessage}
	err := run(c.ctx, request, overlay.Mount{Kind: overlay.Writable, Source: c.Dir}, &answer)
	return strings.TrimSpace(answer.String()), err
}
