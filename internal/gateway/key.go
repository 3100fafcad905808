package gateway

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/meter"
	"sylph-sbx/internal/text"
)

// Model is an agent's API. It works in every network mode, and its host needs
// no place on the allowlist. The callbacks may be nil; no two run at once.
type Model struct {
	Upstream  string     // the base URL; a request's path is appended to it
	Endpoints []Endpoint // the key goes to these alone
	Key       Key
	// ParseLogin reads a Key's file that holds JSON: the login of the vendor's CLI.
	ParseLogin func([]byte) (Token, error)
	// Placeholder is what the job holds for a key: see NewPlaceholder. The key
	// takes its place in the header that carried it, x-api-key or Authorization.
	Placeholder string
	Header      map[string]config.Secret // added to each request
	CAFile      string                   // authorities to trust beside the system's
	Prices      map[string]config.Price  // over the built-in table

	// WithinBudget is asked before each metered request. False refuses it with 402.
	WithinBudget func() bool
	// Meanwhile runs beside each metered request, and the job gets no answer before its end.
	Meanwhile func()
	// Charged gets each metered reply's cost before the job sees the reply's end.
	Charged func(meter.Charge)
	// Unauthorized is called when the key is refused, revoked or cannot be read.
	// A login that has merely expired is a Trouble.
	Unauthorized func(error)

	rejected atomic.Pointer[config.Secret] // the login's token that the API last refused
}

// Endpoint is one kind of request to a Model.
type Endpoint struct {
	Method string
	Path   string       // exact, without the query
	Meter  meter.Format // empty: the request is free
}

// Token is what the gateway adds to a model's request.
type Token struct {
	Secret config.Secret
	// Login is set for the access token of a CLI's login, which that CLI renews.
	// We never do: a refresh token works once, and the host would be logged out.
	Login   bool
	Expires time.Time // zero if unknown
	Account string    // the ChatGPT account that it is for
}

// Token returns the key as it is now, so that the host's renewal acts at once.
func (m *Model) Token() (Token, error) {
	origin, content, err := m.Key.content()
	if err != nil {
		return Token{}, err
	}
	token := Token{Secret: config.Secret(content)}
	if m.ParseLogin != nil && strings.HasPrefix(strings.TrimSpace(content), "{") {
		if token, err = m.ParseLogin([]byte(content)); err != nil {
			return Token{}, fmt.Errorf("%s: %w", text.Path(origin), err)
		}
	}
	token.Secret, err = parseToken(origin, string(token.Secret))
	return token, err
}

// Renewed reports whether a login that had expired is worth another try.
func (m *Model) Renewed() bool {
	token, err := m.Token()
	rejected := m.rejected.Load()
	return err == nil && !token.Expired() && (rejected == nil || *rejected != token.Secret)
}

// Expired reports whether the token is past the time that its login gives.
func (t Token) Expired() bool { return !t.Expires.IsZero() && time.Now().After(t.Expires) }

// authorize adds the token to a request, and returns the secrets that it added.
func (m *Model) authorize(header http.Header, token Token, asAPIKey bool) []string {
	secrets := []string{string(token.Secret)}
	header.Del("Authorization")
	header.Del("X-Api-Key")
	if asAPIKey && !token.Login {
		header.Set("X-Api-Key", secrets[0])
	} else {
		header.Set("Authorization", "Bearer "+secrets[0])
	}
	if token.Account != "" {
		header.Set("Chatgpt-Account-Id", token.Account)
	}
	for name, value := range m.Header {
		header.Set(name, string(value))
		secrets = append(secrets, string(value[strings.LastIndexByte(string(value), ' ')+1:]))
	}
	return secrets
}

// authorities returns nil for the system's alone.
func (m *Model) authorities() (*x509.CertPool, error) {
	if m.CAFile == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(m.CAFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the agent's certificate authorities: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err == nil && !pool.AppendCertsFromPEM(certificates) {
		err = errors.New(text.Path(m.CAFile) + " holds no certificate in PEM form")
	}
	return pool, err
}
