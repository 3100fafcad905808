package toolchain

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
)

// loginSetting matches a key that names a login, and its value, in every format of
// these files and in their comments.
var loginSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:token|password|_auth|authident|secret)(?:["']?\s*(?:[=:]|value=)\s*|"\s+)("[^"]*"|'[^']*'|[^\s"']+)`)
})

// ProjectSettings returns a package manager's settings without their logins, and
// whether they have any. A job cannot write a masked file, so only a login that stands
// there in full counts, and not ${NPM_TOKEN}. All else stays as it is.
func ProjectSettings(file gitdir.Config) (clean []byte, hasSecrets bool) {
	if filepath.Base(file.Path) == "auth.json" { // Composer keeps nothing else there
		return []byte("{}\n"), strings.Contains(file.Content, `"`)
	}
	clean = []byte{}
	for line := range strings.Lines(file.Content) {
		clean = append(clean, withoutLogin(withoutURLLogins(line))...)
	}
	return clean, string(clean) != file.Content
}

// withoutLogin drops a line that is only a login, so that the tool goes on without one.
func withoutLogin(line string) string {
	if key, value := cutSetting(line); isBundlerLogin(key, value) && isWritten(value) {
		return ""
	}
	for _, match := range loginSetting().FindAllStringSubmatch(line, -1) {
		before, _, _ := strings.Cut(line, match[0])
		switch value := strings.Trim(match[1], `"'`); {
		case !isWritten(value):
		case strings.ContainsAny(before, "={<"):
			line = strings.Replace(line, match[0], strings.TrimSuffix(match[0], match[1])+strings.Replace(match[1], value, leftOut, 1), 1)
		default:
			return ""
		}
	}
	for word := range strings.FieldsFuncSeq(line, text.NotInName) {
		if hasTokenPrefix(word) {
			line = strings.Replace(line, word, leftOut, 1)
		}
	}
	return line
}

// isWritten is false for a reference to a variable, and for a switch.
func isWritten(value string) bool {
	return value != "" && !strings.HasPrefix(value, "$") && !strings.HasPrefix(value, "%") && !strings.Contains(value, "${") &&
		!words("true false").has(value)
}

func withoutURLLogins(line string) string {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'<>", r) }) {
		address, _, _ := strings.Cut(word, "?")
		clean := address
		if hasToken(address) && !strings.Contains(address, "${") && !strings.Contains(address, ":$") {
			clean = withoutCredentials(address)
		}
		if strings.Contains(clean, "://") {
			clean = withoutPathTokens(clean)
		}
		line = strings.Replace(line, address, clean, 1)
	}
	return line
}
