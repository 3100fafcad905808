package workspace

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Source checks a repository as the user typed it in cwd. It returns a URL as
// it is, and for a local path the absolute path of the repository that holds it.
func Source(repo, cwd string) (string, error) {
	if repo == "" || repo[0] == '-' || strings.ContainsFunc(repo, unicode.IsControl) {
		return "", fmt.Errorf("%q is no repository; give a URL or a path", repo)
	}
	repo = strings.TrimPrefix(repo, "file://")
	if !isLocal(repo) {
		return repo, checkURL(repo)
	}
	if !filepath.IsAbs(repo) {
		repo = filepath.Join(cwd, repo)
	}
	dir, err := filepath.EvalSymlinks(repo)
	if err != nil {
		return "", text.Hint(fmt.Errorf("repository %s: %w", text.Path(repo), errors.Unwrap(err)),
			"give the path of a checkout, or a URL such as https://HOST/ORG/REPO.git")
	}
	if _, err := os.Stat(filepath.Join(dir, "objects", "info")); err == nil {
		return dir, nil // a bare repository
	}
	if root := gitdir.Root(dir); root != "" {
		return root, nil
	}
	return "", text.Hint(fmt.Errorf("%s is not in a git repository", text.Path(dir)),
		"commit its files first, or share the folder with --ro or --rw")
}

// isLocal follows git: a colon before the first slash makes a URL.
func isLocal(repo string) bool {
	before, _, found := strings.Cut(repo, ":")
	return !found || strings.Contains(before, "/")
}

// UsesSSH reports whether git reaches repo over ssh.
func UsesSSH(repo string) bool {
	return strings.HasPrefix(repo, "ssh://") || !isLocal(repo) && !strings.Contains(repo, "://")
}

func checkURL(repo string) error {
	if _, rest, _ := strings.Cut(repo, ":"); strings.HasPrefix(rest, ":") && !strings.Contains(repo, "[") {
		return errors.New("a repository of the form HELPER::ADDRESS is not supported; give a URL or a path")
	}
	if !strings.Contains(repo, "://") {
		return nil
	}
	// No message shows the URL, which may hold a password.
	parsed, err := url.Parse(repo)
	if err != nil || parsed.Host == "" {
		return errors.New("the repository's URL is not of the form https://HOST/PATH")
	}
	if _, has := parsed.User.Password(); has {
		return text.Hint(fmt.Errorf("the repository's URL on %s has a password, which the agent could read", parsed.Host),
			"put it in a [credentials.NAME] table of the config, and pass --credential NAME")
	}
	// Forges take a token in the user's place, and nothing tells the two apart.
	if parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http") {
		return text.Hint(fmt.Errorf("the repository's URL on %s has a user or a token, which the agent could read", parsed.Host),
			"leave it out; put a token in a [credentials.NAME] table of the config, and pass --credential NAME")
	}
	if !slices.Contains([]string{"https", "http", "ssh", "git"}, parsed.Scheme) {
		return fmt.Errorf("cannot clone over %s; use https, http, ssh or git", parsed.Scheme)
	}
	return nil
}

// shareable returns a remote's URL without what may be a token, or "" if an
// agent has no use for it.
func shareable(remote string) string {
	if parsed, err := url.Parse(remote); err == nil && strings.HasPrefix(parsed.Scheme, "http") {
		parsed.User, parsed.RawQuery = nil, ""
		remote = parsed.String()
	}
	if isLocal(remote) || checkURL(remote) != nil {
		return ""
	}
	return remote
}

// reachable turns an ssh remote into the URL of a granted credential that covers
// it, if the session has no ssh.
func reachable(remote string, session *config.Settings) string {
	if session.SSH || !UsesSSH(remote) {
		return remote
	}
	address := remote
	if !strings.HasPrefix(remote, "ssh://") {
		address = "ssh://" + strings.Replace(remote, ":", "/", 1)
	}
	ssh, err := url.Parse(address)
	if err != nil {
		return remote
	}
	for _, name := range session.UseCredentials {
		forge, err := url.Parse(session.Credentials[name].URL)
		if err == nil && strings.EqualFold(forge.Hostname(), ssh.Hostname()) &&
			overlay.Within(path.Clean("/"+forge.Path), path.Clean(ssh.Path)) {
			return (&url.URL{Scheme: forge.Scheme, Host: forge.Host, Path: path.Clean(ssh.Path)}).String()
		}
	}
	return remote
}

// Name returns the name that git would give to a clone of repo.
func Name(repo string) (string, error) {
	name := strings.TrimSuffix(strings.TrimRight(repo, "/"), "/.git")
	if !isLocal(name) && !strings.Contains(name, "/") {
		name = name[strings.LastIndex(name, ":")+1:]
	}
	name = strings.TrimSuffix(path.Base(name), ".git")
	if name == "" || name == "." || name == ".." || name == "/" {
		return "", fmt.Errorf("cannot tell a folder name from the repository %q; give its whole path", repo)
	}
	return name, nil
}
