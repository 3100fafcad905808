package agent

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const secretWords = `token|secret|passw|credential|auth|cookie|bearer|(^|[^a-z]|api|access|private|license)key|(^|[^a-z])(pat|pass|pwd|dsn)($|[^a-z])`

// shapes tell secrets from settings. They are compiled on first use, since every run starts this program.
var shapes = sync.OnceValue(func() (s struct{ secretName, setting, plain, reference, inText, word *regexp.Regexp }) {
	s.secretName = regexp.MustCompile(`(?i)` + secretWords)
	s.setting = regexp.MustCompile(`(?i)(model|max_\w*tokens|_ms|_timeout|region|level|mode|_env|_dir|path|_host|_url)$`)
	// A switch, a number, a short word, a path, or a URL.
	s.plain = regexp.MustCompile(`^(\d{0,9}|[a-z][a-z_-]{0,11}|(~|\.)?/[\w./:-]*|\w+://[^@?\s]*)$`)
	s.reference = regexp.MustCompile(`^(\w+ )?\$\{?\w+\}?$`)
	// The first group that matched is kept.
	s.inText = regexp.MustCompile(`(?i)(://)[^/@\s]+@|(hooks\.slack\.com/|/api/webhooks/)[\w/-]+|(\b(?:bearer|basic|authorization: *token) +)[\w.~+/=-]{6,}|` +
		`(-[\w-]*(?:token|secret|password|key) +["']?)[^\s"'$-][^\s"']*|` +
		`((?:token|secret|passw|credential|key|auth|sig|\bpat|_pat)[\w-]*\\?["']? *[=:] *\\?["']?)(?:(?:bearer|basic|token) +)?[^\s"'&$*/][^\s"'&\\]*`)
	s.word = regexp.MustCompile(`[\w+=-]{20,}`)
	return s
})

// scrub takes what may be a secret out of a document, and notes where it was.
func (s *setup) scrub(d document, at string) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		where := strings.TrimPrefix(at+"."+name, ".")
		switch value := d[name].(type) {
		case document:
			s.scrub(value, where)
		case []any:
			s.scrubList(value, where)
		case string:
			if isSecret(at, name, value) {
				delete(d, name)
				s.leaveOut(where)
			} else {
				d[name] = s.scrubText(value, where)
			}
		}
	}
}

// isSecret suspects any variable or header that is not plainly a setting.
func isSecret(at, name, value string) bool {
	shape := shapes()
	switch lower := strings.ToLower(name); {
	case shape.reference.MatchString(value), strings.HasSuffix(lower, "env_var"), strings.HasSuffix(at, "env_http_headers"):
		return false // the name of a variable, which the user may pass in
	case shape.setting.MatchString(name):
		return false
	case shape.secretName.MatchString(name):
		return !strings.Contains(lower, "author") || strings.Contains(lower, "authoriz")
	}
	holdsValues := strings.HasSuffix(at, "env") || strings.HasSuffix(at, "headers") || strings.HasSuffix(at, "policy.set")
	return holdsValues && !shape.plain.MatchString(value)
}

func (s *setup) scrubList(list []any, at string) {
	previous := ""
	for i, item := range list {
		switch value := item.(type) {
		case document:
			s.scrub(value, at)
		case string:
			isValue := strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && !strings.HasPrefix(value, "-")
			if isValue && isSecret("", previous, value) {
				list[i] = ""
				s.leaveOut("a secret in " + at)
			} else {
				list[i] = s.scrubText(value, at)
			}
			previous = value
		}
	}
}

// scrubText takes the secrets out of a command line or a URL.
func (s *setup) scrubText(text, at string) string {
	clean := shapes().inText.ReplaceAllString(text, "$1$2$3$4$5")
	// A plugin's folder and version are named by a commit.
	if !strings.HasPrefix(text, s.folder) && !strings.HasSuffix(at, "Sha") && !strings.HasSuffix(at, "version") {
		clean = shapes().word.ReplaceAllStringFunc(clean, func(word string) string {
			if isRandom(word) {
				return ""
			}
			return word
		})
	}
	if clean != text {
		s.leaveOut("a secret in " + at)
	}
	return clean
}

// isRandom reports whether a long word has the look of a token: a known start,
// or digits and letters that alternate as those of no name do.
func isRandom(word string) bool {
	for _, prefix := range []string{"sk-", "sk_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "eyJ"} {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	changes := 0
	for i := 1; i < len(word); i++ {
		if isDigit(word[i]) != isDigit(word[i-1]) && !strings.ContainsAny(word[i-1:i+1], "-_") {
			changes++
		}
	}
	return changes >= 4
}
