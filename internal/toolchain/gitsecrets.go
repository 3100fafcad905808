package toolchain

import (
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
)

// maxAccountName is shorter than any token that stands as the user of a URL.
const maxAccountName = 19

// plainGitKeys only sound like secrets.
var plainGitKeys = []string{
	"user.signingkey", "core.askpass", "trailer.key", "http.emptyauth", "http.proactiveauth", "http.proxyauthmethod",
	"remote.proxyauthmethod", "http.savecookies", "transfer.credentialsinurl", "format.headers", "color.header",
	"interactive.singlekey", "gpg.defaultkeycommand", "sendemail.smtpauth",
}

// A gitSetting is one line of git's config, with its section and name in lower case.
type gitSetting struct{ section, subsection, name, value string }

func (s gitSetting) key() string { return s.section + "." + s.name }

// isSecret reports whether the setting is of no use without a secret that it holds.
func (s gitSetting) isSecret() bool {
	switch {
	// Its filter would encrypt with an empty password, and the files are there in plain text.
	case slices.Contains(plainGitKeys, s.key()), strings.HasPrefix(s.section, "transcrypt"):
		return false
	case s.section == "url":
		return hasToken(s.subsection)
	case s.section != "alias" && isSecret(s.name): // an alias's name means nothing
		return true
	case slices.ContainsFunc(strings.FieldsFunc(withoutCredentials(s.value), text.NotInName), hasTokenPrefix):
		return true
	}
	// A script, or a header under any name.
	script := strings.Fields(s.value)
	return passesLogin(script) || slices.ContainsFunc(script, func(word string) bool {
		key, value, _ := strings.Cut(word, "=")
		literal := strings.Trim(value, `"';`) != "" && !strings.Contains(value, "$")
		return literal && isSecret(key) && !strings.Contains(key, "://") || strings.Contains(strings.ToLower(word), "authorization:")
	})
}

// passesLogin knows the options by which a script gives a program a password.
func passesLogin(script []string) bool {
	for i := 1; i < len(script); i++ {
		option, value := script[i-1], strings.Trim(script[i], `"'`)
		_, password, _ := strings.Cut(value, ":")
		program := func(name string) bool {
			return slices.ContainsFunc(script[:i], func(word string) bool { return strings.HasSuffix(word, name) })
		}
		if words("-u --user").has(option) && program("curl") && isLiteral(password) ||
			(option == "-p" && program("sshpass") || words("--password --token --api-key").has(option)) && isLiteral(value) {
			return true
		}
	}
	return false
}

// IsGitSecret reports whether a setting, as git -c takes it, holds a secret.
func IsGitSecret(key, value string) bool {
	section, rest, _ := strings.Cut(key, ".")
	last := strings.LastIndex(rest, ".")
	return gitSetting{strings.ToLower(section), rest[:max(last, 0)], strings.ToLower(rest[last+1:]), value}.holdsSecret()
}

func (s gitSetting) holdsSecret() bool {
	return s.isSecret() || hasToken(s.subsection) || hasToken(s.value)
}

// hasToken reports whether a URL in text holds more of a credential than an account's name.
func hasToken(text string) bool {
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL {
		if user, address, named := strings.Cut(rest, "@"); named && len(user) <= maxAccountName && !strings.ContainsAny(user, ":/") {
			text = scheme + "://" + address
		}
	}
	return withoutCredentials(text) != text
}

// rewriteGitConfig writes a config file anew, with the settings that keep accepts
// and without the credentials in their URLs. Comments go: they hold old tokens.
func rewriteGitConfig(file, content string, keep func(gitSetting) bool) ([]byte, error) {
	var out strings.Builder
	header := ""
	err := gitdir.ScanConfig(file, content, func(section, subsection, name, value string) {
		if !keep(gitSetting{section, subsection, name, value}) {
			return
		}
		if next := sectionHeader(section, withoutCredentials(subsection)); next != header {
			header = next
			out.WriteString(header)
		}
		fmt.Fprintf(&out, "\t%s = %s\n", name, gitQuote(withoutCredentials(value)))
	})
	return []byte(out.String()), err
}

// RepoConfig returns a repository's config file without its secrets, and whether it has any.
func RepoConfig(config gitdir.Config) (clean []byte, hasSecrets bool) {
	// What follows an error is left out.
	clean, _ = rewriteGitConfig(config.Path, config.Content, func(s gitSetting) bool {
		hasSecrets = hasSecrets || s.holdsSecret()
		return !s.isSecret()
	})
	for line := range strings.Lines(config.Content) {
		if comment := strings.TrimLeft(line, " \t"); strings.HasPrefix(comment, "#") || strings.HasPrefix(comment, ";") {
			name, value, _ := strings.Cut(strings.Trim(comment, "#; \t\r\n"), "=")
			name = strings.TrimSpace(name)
			hasSecrets = hasSecrets || value != "" && (hasToken(value) || !strings.Contains(name, " ") && isSecret(name))
		}
	}
	return clean, hasSecrets
}

func sectionHeader(section, subsection string) string {
	if subsection == "" {
		return "[" + section + "]\n"
	}
	return "[" + section + " " + gitQuote(subsection) + "]\n"
}

func gitQuote(text string) string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
	return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
}

// Reflog returns one of git's logs without the credentials in its URLs.
func Reflog(content string) string {
	for rest := content; ; {
		at := strings.Index(rest, "://")
		if at < 0 {
			return content
		}
		end := len(rest)
		if length := strings.IndexAny(rest[at:], " \n"); length >= 0 {
			end = at + length
		}
		if url := rest[strings.LastIndexAny(rest[:at], " \t")+1 : end]; hasToken(url) {
			content = strings.ReplaceAll(content, url, withoutCredentials(url))
		}
		rest = rest[end:]
	}
}
