package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
)

// ErrNoCredential says that there is no key for the gateway to add.
var ErrNoCredential = errors.New("no credential")

// placeholderEnd is the same for all jobs, since Claude Code asks before it uses
// a key whose last 20 characters it has not seen.
const placeholderEnd = "-kept-at-the-gateway"

// provider is a key, with the upstream that was named beside it, if any.
type provider struct {
	key      gateway.Key
	upstream string
}

// Key says where the credential that the user named lies. It is zero if there is none.
func (a *Agent) Key() gateway.Key { return a.provider().key }

func (a *Agent) provider() provider {
	switch {
	case a.vendor == nil:
		return provider{}
	case a.config.CredentialFile != "":
		return provider{key: gateway.Key{File: a.config.CredentialFile}}
	}
	p := provider{gateway.Key{Env: a.config.CredentialEnv}, os.Getenv(a.vendor.api.upstreamEnv)}
	if p.key.Env != "" {
		return p
	}
	own := a.setup().provider
	if own.key != (gateway.Key{}) {
		return provider{own.key, cmp.Or(own.upstream, p.upstream)}
	}
	for _, name := range a.vendor.api.keyEnv {
		if os.Getenv(name) != "" {
			return provider{gateway.Key{Env: name}, p.upstream}
		}
	}
	return provider{upstream: cmp.Or(own.upstream, p.upstream)}
}

// hostLogin is where the host's own CLI keeps its login.
func (a *Agent) hostLogin() string { return filepath.Join(a.hostFolder(), a.vendor.api.login) }

// ModelFor returns the agent's API with a new placeholder, for one job with that
// state folder. It is nil for an agent whose API is not known, and whose cost
// cannot be metered.
func (a *Agent) ModelFor(stateDir string) (*gateway.Model, error) {
	if a.vendor == nil {
		if a.config.CredentialFile+a.config.CredentialEnv+a.config.BaseURL != "" {
			return nil, text.Hint(
				fmt.Errorf("agents.%s: credential-file, credential-env and base-url are for %s", a.Name, Metered()),
				"put its key under [credentials.NAME] and grant it with --credential")
		}
		return nil, nil
	}
	api, p := a.vendor.api, a.provider()
	upstream := api.versioned(cmp.Or(a.config.BaseURL, p.upstream))
	if p.key == (gateway.Key{}) {
		if err := a.mayBorrowLogin(stateDir, upstream); err != nil {
			return nil, err
		}
		p.key, upstream = gateway.Key{File: a.hostLogin()}, ""
	}
	model := &gateway.Model{
		Endpoints: api.endpoints, Key: p.key, ParseLogin: api.parseLogin, Placeholder: gateway.NewPlaceholder() + placeholderEnd,
		Header: parseHeaders(a.getenv(api.headersEnv)), CAFile: a.getenv(api.caEnv), Prices: a.settings.Prices,
	}
	token, err := model.Token()
	if err != nil && a.Key() == (gateway.Key{}) {
		return nil, a.noCredential(err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the credential of %s: %w", a.Name, err)
	}
	if model.Upstream = cmp.Or(upstream, api.upstream); token.Login && model.Upstream == api.upstream {
		model.Upstream = api.loginUpstream
	}
	return model, nil
}

// mayBorrowLogin says why the host's login cannot stand in for a key, if it cannot.
func (a *Agent) mayBorrowLogin(stateDir, upstream string) error {
	api := a.vendor.api
	if _, err := os.Stat(a.hostLogin()); err != nil || a.LoggedIn(stateDir) {
		return a.noCredential("")
	}
	if route := a.otherRoute(); route != "" {
		return a.noCredential(route + " chooses a service that the gateway does not speak, so your login is not used in its place")
	}
	if upstream != "" && upstream != api.upstream && upstream != api.loginUpstream {
		return a.noCredential(fmt.Sprintf("your login goes to another address than its vendor's only if credential-file names %s", text.Path(a.hostLogin())))
	}
	return nil
}

// otherRoute returns the variable that leads the host's CLI to another service, if one does.
func (a *Agent) otherRoute() string {
	for _, name := range a.vendor.api.routeEnv {
		if !slices.Contains([]string{"", "0", "false"}, a.getenv(name)) {
			return name
		}
	}
	return ""
}

func (a *Agent) noCredential(why string) error {
	err := text.Hint(fmt.Errorf("%w for %s", ErrNoCredential, a.Name), "%s", a.vendor.api.keyHint)
	return text.Hint(err, "%s", cmp.Or(why, "or save it in a file, and set credential-file under [agents."+a.Name+"]"))
}

// versioned spells a base URL as the vendor's own is spelled: with or without /v1.
func (api api) versioned(base string) string {
	base = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(base), "/"), "/v1")
	if base != "" && strings.HasSuffix(api.upstream, "/v1") && !strings.HasSuffix(base, filepath.Base(api.loginUpstream)) {
		return base + "/v1"
	}
	return base
}

// parseHeaders reads lines of "Name: value".
func parseHeaders(lines string) map[string]config.Secret {
	header := map[string]config.Secret{}
	for line := range strings.Lines(lines) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header[strings.TrimSpace(name)] = config.Secret(strings.TrimSpace(value))
		}
	}
	return header
}

// OnSubscription reports whether a subscription pays for the model, under which
// a cost is only an equivalent.
func (a *Agent) OnSubscription(model *gateway.Model) bool {
	token, _ := model.Token() // one that cannot be read pays for nothing
	prefix := a.vendor.api.subscription
	return token.Login || prefix != "" && strings.HasPrefix(string(token.Secret), prefix)
}

// Notices returns what the user should know as the agent starts. The model may be nil.
func (a *Agent) Notices(model *gateway.Model) (lines []string) {
	if model != nil && a.Key() == (gateway.Key{}) {
		lines = append(lines, fmt.Sprintf("%s uses your login in %s, which stays at the gateway", a.Name, text.Path(model.Key.File)))
	}
	if model != nil && a.otherRoute() != "" {
		lines = append(lines, fmt.Sprintf("%s has no effect here: the requests of %s go to %s", a.otherRoute(), a.Name, model.Upstream))
	}
	if s := a.setup(); !s.empty() {
		lines = append(lines, fmt.Sprintf("%s gets your set-up from %s (--bare: none of it); left out: %s",
			a.Name, text.Path(s.folder), text.Line(strings.Join(append([]string{"login", "history"}, s.leftOut...), ", "), 0)))
	}
	return lines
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
	info, err := state.Lstat(a.vendor.api.login)
	return err == nil && info.Mode().IsRegular()
}

// LoginHosts are the hosts that the agent needs when it uses its own login.
func (a *Agent) LoginHosts() []string {
	if a.vendor == nil {
		return nil
	}
	return a.vendor.api.loginHosts
}
