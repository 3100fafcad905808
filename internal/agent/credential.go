package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
)

// ErrNoCredential says that neither the config nor the environment has a key.
var ErrNoCredential = errors.New("no credential")

// placeholderEnd is the same for all jobs, since Claude Code asks before it uses
// a key whose last 20 characters it has not seen.
const placeholderEnd = "-kept-at-the-gateway"

// api is the service that a vendor's key opens.
type api struct {
	upstream     string
	upstreamEnv  string   // the vendor's own variable for another upstream
	keyEnv       []string // the first that is set wins
	keyHint      string
	subscription string // the prefix of a subscription's token, if there is one
	endpoints    []gateway.Endpoint
}

// Key says where the agent's credential lies. It is zero if there is none.
func (a *Agent) Key() gateway.Key {
	if a.vendor == nil {
		return gateway.Key{}
	}
	if a.config.CredentialFile != "" || a.config.CredentialEnv != "" {
		return gateway.Key{File: a.config.CredentialFile, Env: a.config.CredentialEnv}
	}
	for _, name := range a.vendor.api.keyEnv {
		if os.Getenv(name) != "" {
			return gateway.Key{Env: name}
		}
	}
	return gateway.Key{}
}

// Model returns the agent's API with a new placeholder, for one job. It is nil
// for an agent whose API is not known, and whose cost cannot be metered.
func (a *Agent) Model() (*gateway.Model, error) {
	if a.vendor == nil {
		if a.config.CredentialFile+a.config.CredentialEnv+a.config.BaseURL != "" {
			return nil, text.Hint(
				fmt.Errorf("agents.%s: credential-file, credential-env and base-url are for claude and codex", a.Name),
				"put its key under [credentials.NAME] and grant it with --credential")
		}
		return nil, nil
	}
	api, key := a.vendor.api, a.Key()
	if key == (gateway.Key{}) {
		return nil, text.Hint(text.Hint(fmt.Errorf("%w for %s", ErrNoCredential, a.Name), "%s", api.keyHint),
			"or save it in a file, and set credential-file under [agents.%s]", a.Name)
	}
	if _, err := key.Read(); err != nil {
		return nil, fmt.Errorf("cannot read the credential of %s: %w", a.Name, err)
	}
	upstream := api.upstream
	if key.File == "" {
		// A key from the environment belongs to the upstream named beside it.
		upstream = cmp.Or(os.Getenv(api.upstreamEnv), upstream)
	}
	upstream = strings.TrimRight(cmp.Or(a.config.BaseURL, upstream), "/")
	return &gateway.Model{
		Upstream:    strings.TrimSuffix(upstream, "/v1"), // every endpoint's path has it
		Endpoints:   api.endpoints,
		Key:         key,
		Placeholder: gateway.NewPlaceholder() + placeholderEnd,
		Prices:      a.settings.Prices,
	}, nil
}

// Subscription reports whether the credential is a subscription's token, under
// which a cost is only an equivalent.
func (a *Agent) Subscription() bool {
	if a.vendor == nil || a.vendor.api.subscription == "" {
		return false
	}
	secret, err := a.Key().Read()
	return err == nil && strings.HasPrefix(string(secret), a.vendor.api.subscription)
}

// LoggedIn reports whether the state folder holds an interactive login.
func (a *Agent) LoggedIn(stateDir string) bool {
	if a.vendor == nil {
		return false
	}
	state, err := openState(stateDir)
	if err != nil {
		return false
	}
	defer state.Close()
	info, err := state.Lstat(a.vendor.login)
	return err == nil && info.Mode().IsRegular()
}

// LoginHosts are the hosts that the agent needs when it uses its own login.
func (a *Agent) LoginHosts() []string {
	if a.vendor == nil {
		return nil
	}
	return a.vendor.loginHosts
}
