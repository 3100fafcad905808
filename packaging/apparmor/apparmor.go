// Package apparmor holds the AppArmor profile that the packages install.
package apparmor

import (
	_ "embed"
	"fmt"
	"strings"
	"unicode"

	"sylph-sbx/internal/text"
)

//go:embed sylph-sbx
var profile string

// Profile returns the profile for the binary at that absolute path.
func Profile(binary string) (string, error) {
	if binary == "/usr/bin/sylph-sbx" || binary == "/usr/local/bin/sylph-sbx" {
		return profile, nil
	}
	// These would make a pattern of the path, or end its quotes.
	if strings.ContainsAny(binary, `"\*?[]{}^,`) || strings.ContainsFunc(binary, unicode.IsControl) {
		return "", text.Hint(fmt.Errorf("an AppArmor profile cannot name %s", text.Path(binary)),
			"install sylph-sbx in /usr/local/bin")
	}
	return strings.Replace(profile, "/usr/{,local/}bin/sylph-sbx", binary, 1), nil
}
