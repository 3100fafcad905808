package gitdir

import (
	"slices"
	"strings"
)

// IsEnvName reports whether people keep secrets in a project's file of that name, as
// they do in .env. Builds write other files that end in .env, and read them again.
func IsEnvName(name string) bool {
	if stem, ok := strings.CutSuffix(name, ".env"); ok && stem != "" {
		return slices.Contains([]string{"local", "private", "prod", "production", "secret", "secrets", "staging"}, strings.TrimPrefix(stem, ".")) ||
			strings.HasPrefix(stem, ".env")
	}
	name = strings.TrimPrefix(name, "#") // as Emacs names its unsaved copy
	return strings.HasPrefix(name, ".env") || strings.HasPrefix(name, ".dev.vars") ||
		name == ".netrc" || name == ".git-credentials" || name == ".pypirc"
}
