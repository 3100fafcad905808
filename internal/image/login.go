package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	dockerconfig "github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"sylph-sbx/internal/text"
)

// loginFiles are where docker login and podman login write.
func loginFiles() []string {
	home := os.Getenv("HOME")
	return []string{
		os.Getenv("REGISTRY_AUTH_FILE"),
		filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), home+"/.docker"), "config.json"),
		filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid())), "containers/auth.json"),
		fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid()),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "containers/auth.json"),
	}
}

// logins returns those for a repository, then none at all; and why others could not be read.
func logins(repository name.Repository) (found []authn.Authenticator, unread error) {
	var known []authn.AuthConfig
	for _, file := range loginFiles() {
		login, err := loginIn(file, repository)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			unread = errors.Join(unread, fmt.Errorf("the login in %s could not be used: %w", text.Path(file), err))
		}
		if login != (authn.AuthConfig{}) && !slices.Contains(known, login) {
			known, found = append(known, login), append(found, authn.FromConfig(login))
		}
	}
	return append(found, authn.Anonymous), unread
}

func loginIn(file string, repository name.Repository) (authn.AuthConfig, error) {
	content, err := text.ReadFile(file, maxJSON)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	parsed, err := dockerconfig.LoadFromReader(bytes.NewReader(content))
	if err != nil {
		return authn.AuthConfig{}, errors.New("it is not what docker login writes") // the library would quote it
	}
	server, podmans := repository.RegistryStr(), repository.Name()
	if server == name.DefaultRegistry {
		server, podmans = authn.DefaultAuthKey, strings.TrimPrefix(podmans, "index.")
	}
	// Podman has a login for each part of a registry, and the nearest counts.
	for ; podmans != "."; podmans = path.Dir(podmans) {
		if _, has := parsed.AuthConfigs[podmans]; has {
			server = podmans
			break
		}
	}
	login, err := parsed.GetAuthConfig(server)
	if own := parsed.AuthConfigs[server]; own.Password != "" && login.Password == "" {
		login, err = own, nil
	}
	return authn.AuthConfig{
		Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	}, err
}
