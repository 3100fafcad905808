package toolchain

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// isSecret judges a key by its name.
func isSecret(key string) bool {
	key = strings.ReplaceAll(strings.ToLower(key), "author", "")
	has := func(part string) bool { return strings.Contains(key, part) }
	return slices.ContainsFunc([]string{"token", "passw", "secret", "credential", "auth", "cookie", "header", "keyfile"}, has) ||
		strings.HasSuffix(key, "key") || strings.HasSuffix(key, "pass") || key == "otp"
}

// withoutCredentials takes the password and the query out of every URL in text,
// and the user too, who may be a token, unless the URL is for ssh.
func withoutCredentials(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		if out.WriteString(before); !found {
			return out.String()
		}
		end := strings.IndexAny(rest+" ", " \t\n\"'")
		if next := strings.Index(rest[:end], "://"); next >= 0 { // a list
			end = strings.LastIndexAny(rest[:next], ",|")
			if end < 0 {
				end = strings.IndexAny(rest+" ", " \t\n\"'")
			}
		}
		out.WriteString("://" + bareAddress(rest[:end], strings.HasSuffix(before, "ssh")))
		text = rest[end:]
	}
}

func bareAddress(address string, keepUser bool) string {
	// People leave / and @ unescaped in passwords, while a scope's name in a path follows a /.
	for at := strings.LastIndexByte(address, '@'); at >= 0; at = strings.LastIndexByte(address[:at], '@') {
		if at > 0 && address[at-1] == '/' {
			continue
		}
		user, _, _ := strings.Cut(address[:at], ":")
		if address = address[at+1:]; keepUser {
			address = user + "@" + address
		}
		break
	}
	if start := strings.IndexByte(address, '?'); start >= 0 {
		end := start + strings.IndexAny(address[start:]+",", ",|")
		address = address[:start] + address[end:]
	}
	return address
}

// filterINI serves .npmrc, pip.conf and Go's env file. It works by line, since
// their dialects share little else. Comments go: they hold old tokens.
func filterINI(content []byte, keep func(key, value string) bool) ([]byte, error) {
	var out strings.Builder
	kept := true
	for line := range strings.Lines(string(content)) {
		line = withoutComment(line)
		key, value, isSetting := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); key == "" {
			continue
		}
		// An indented line with no key of its own continues the value above it.
		if continues := (!isSetting || strings.Contains(key, "://")) && line != strings.TrimSpace(line); !continues {
			kept = keep(key, strings.Trim(value, " \t\"'"))
		}
		if kept {
			out.WriteString(withoutCredentials(line) + "\n")
		}
	}
	return []byte(out.String()), nil
}

func withoutComment(line string) string {
	for i := range len(line) {
		if (line[i] == '#' || line[i] == ';') && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			line = line[:i]
			break
		}
	}
	return strings.TrimRight(line, " \t\n")
}

func filterTOML(content []byte, keep func(key, value string) bool) ([]byte, error) {
	var document map[string]any // another program's file, whose keys we do not know
	if err := toml.Unmarshal(content, &document); err != nil {
		return nil, err
	}
	return toml.Marshal(filterValue(document, keep))
}

func filterValue(value any, keep func(key, value string) bool) any {
	switch value := value.(type) {
	case string:
		return withoutCredentials(value)
	case []any:
		for i := range value {
			value[i] = filterValue(value[i], keep)
		}
	case map[string]any:
		for key, child := range value {
			text, _ := child.(string)
			// A table's name is a crate's or a registry's, and may be anything; but
			// cargo also writes a variable as NAME = { value = "..." }.
			table, isTable := child.(map[string]any)
			if isTable && table["value"] == nil || keep(key, text) {
				value[key] = filterValue(child, keep)
			} else {
				delete(value, key)
			}
		}
	}
	return value
}
