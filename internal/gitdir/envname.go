package gitdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// namesVersion is part of each stored listing. Change it with the names in this file,
// or a file of a new name stays unseen in a folder that was listed before.
const namesVersion = "2 "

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

// isRegistrySettings reports whether a package manager reads a project's file at
// that path, where it may find a token beside its other settings.
func isRegistrySettings(dir, name string) bool {
	switch strings.ToLower(name) {
	case ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "uv.toml", "nuget.config":
		return true
	case "config", "config.toml", "credentials.toml":
		return filepath.Base(dir) == ".bundle" || filepath.Base(dir) == ".cargo"
	case "auth.json": // elsewhere, browser tests write one
		_, err := os.Lstat(filepath.Join(dir, "composer.json"))
		return err == nil
	}
	return false
}
