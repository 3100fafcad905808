package toolchain

import (
	"path/filepath"
	"strings"

	"sylph-sbx/internal/gitdir"
)

// shortestToken is longer than the words that such keys as auth-type take.
const shortestToken = 8

// ProjectSettings returns a package manager's settings without their secrets, and
// whether they have any. A job cannot write a masked file, so only a login that
// stands there in full counts, and not ${NPM_TOKEN} or a checksum.
func ProjectSettings(file gitdir.Config) (clean []byte, hasSecrets bool) {
	content := strings.NewReplacer("\ufeff", "", "\r\n", "\n").Replace(file.Content)
	isComposers := filepath.Base(file.Path) == "auth.json"
	clean, _ = filterFor(file.Path)([]byte(content), func(key, value string) bool { // one that cannot be parsed is empty
		secret := isSecret(key) || isBundlerLogin(key, value) || isComposers
		written := isLiteral(value) && !strings.ContainsAny(value[:1], ".%") && (len(value) >= shortestToken || strings.HasSuffix(strings.ToLower(key), "password"))
		hasSecrets = hasSecrets || secret && written
		return !secret || value == ""
	})
	for word := range strings.FieldsFuncSeq(content, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=,", r) }) {
		hasSecrets = hasSecrets || hasTokenPrefix(word) || !strings.Contains(word, "$") && hasToken(word)
	}
	return clean, hasSecrets
}
