package workspace

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Clone clones repo, which Source returned, into dir. A clone that is there
// already stays as it is, and its HEAD becomes the base.
func Clone(ctx context.Context, dirs store.Dirs, session *config.Settings, repo, dir string) (Checkout, error) {
	settings := &config.Settings{
		Enforce: session.Enforce, Memory: session.Memory, CPUs: session.CPUs,
		Budget: session.Budget, NeverMount: session.NeverMount, Files: session.Files,
		Net: config.NetNone,
		Env: []config.EnvVar{
			variable("REPO", repo), variable("BRANCH", session.Session.Branch),
			variable("ORIGIN", ""), variable("GIT_TERMINAL_PROMPT", "0"),
		},
	}
	// An agent has had a clone that is there, so git gets no access to go with it.
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	if err != nil {
		err = grantAccess(settings, session, repo)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	base := head{limit: maxMessage}
	if err == nil {
		err = run(ctx, dirs, settings, overlay.Mount{Kind: overlay.Writable, Source: dir}, &base, shell("clone.sh"))
	}
	if err == nil {
		_, err = hex.DecodeString(base.String())
	}
	if err != nil && UsesSSH(repo) && !settings.SSH {
		err = text.Hint(err, "no key file is let into a sandbox; start ssh-agent and run ssh-add")
	}
	if err != nil {
		return Checkout{}, fmt.Errorf("cannot clone %s: %w", text.Path(repo), err)
	}
	return Checkout{Dir: dir, Base: base.String()}, nil
}

// grantAccess lets the first clone reach repo. The session's network rules do
// not apply: the user named the address, and none of the repository's code runs.
func grantAccess(settings, session *config.Settings, repo string) error {
	if !isLocal(repo) {
		settings.Net = config.NetHost
		_, noAgent := os.Stat(os.Getenv("SSH_AUTH_SOCK"))
		settings.SSH = UsesSSH(repo) && noAgent == nil
		settings.Credentials, settings.UseCredentials = session.Credentials, session.UseCredentials
		settings.Env = slices.Concat(session.Env, settings.Env)
		return nil
	}
	shown := []string{repo}
	if gitdir.Root(repo) == repo {
		survey := gitdir.Survey(repo)
		outside, err := survey.Outside()
		if err != nil {
			return err
		}
		settings.Env = append(settings.Env, variable("ORIGIN", shareable(survey.Repo().Origin)))
		shown = slices.DeleteFunc([]string{filepath.Join(repo, ".git"), outside}, func(dir string) bool { return dir == "" })
	}
	for _, path := range shown {
		settings.Binds = append(settings.Binds, config.Bind{Source: path, Origin: "--repo"})
	}
	return nil
}
