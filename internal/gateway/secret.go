package gateway

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

const maxSecretFile = 64 << 10

// NewPlaceholder returns a random stand-in for a secret, for one job.
func NewPlaceholder() string { return "sylph-placeholder-" + rand.Text() }

// Key names a secret on the host: a file that holds it alone, else a variable.
type Key struct{ File, Env string }

// Read returns the secret as it is now.
func (k Key) Read() (config.Secret, error) {
	origin, content, err := k.content()
	if err != nil {
		return "", err
	}
	return parseToken(origin, content)
}

func (k Key) content() (origin, content string, err error) {
	if k.File == "" {
		return "$" + k.Env, os.Getenv(k.Env), nil
	}
	content, err = readSecretFile(k.File)
	return k.File, content, err
}

func readSecretFile(path string) (string, error) {
	content, err := text.ReadFile(path, maxSecretFile)
	return string(content), err
}

// parseToken accepts one word that can stand in a header. Its errors never
// quote the content.
func parseToken(origin, content string) (config.Secret, error) {
	token := strings.TrimSpace(content)
	if token == "" {
		return "", fmt.Errorf("%s is empty; put the token there", text.Path(origin))
	}
	if strings.ContainsAny(token[:1], `{["`) && strings.Contains(token, `"`) {
		return "", fmt.Errorf("%s holds JSON, which would be sent whole; leave only the token there", text.Path(origin))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s holds more than one word of ASCII; leave only the token there", text.Path(origin))
	}
	return config.Secret(token), nil
}

// takePlaceholder removes each header that carries the placeholder, alone or
// after a scheme or as a password, and returns their names.
func takePlaceholder(r *http.Request, placeholder string) (headers []string) {
	is := func(word string) bool {
		return placeholder != "" && subtle.ConstantTimeCompare([]byte(word), []byte(placeholder)) == 1
	}
	if user, password, ok := r.BasicAuth(); ok && (is(user) || is(password)) {
		r.Header.Set("Authorization", placeholder)
	}
	for name, values := range r.Header {
		if slices.ContainsFunc(values, func(value string) bool { return is(value[strings.LastIndexByte(value, ' ')+1:]) }) {
			headers = append(headers, name)
			delete(r.Header, name)
		}
	}
	return headers
}
