package gateway

import (
	"fmt"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

const maxSecretFile = 64 << 10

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
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s holds more than one word of ASCII; leave only the token there", text.Path(origin))
	}
	return config.Secret(token), nil
}
