package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// No error in this file repeats its input: a malformed name is often a value.

var errEnvName = errors.New("a variable's name has only letters, digits and _, or before a = also . and -, and starts with a letter or _")

func isEnvName(name string) bool {
	for i, r := range name {
		if r != '_' && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != ""
}

// isAssignedName also takes the dots and dashes of Java's settings. A name alone
// may not have them, for it could be a token that strayed.
func isAssignedName(name string) bool {
	return isEnvName(name[:min(len(name), 1)]) && isEnvName(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

func parseEnvName(e entry) (string, error) {
	if !isEnvName(e.text) {
		return "", errEnvName
	}
	return e.text, nil
}

func parsePassed(e entry) (string, error) {
	if !isEnvName(strings.TrimSuffix(e.text, "*")) {
		return "", fmt.Errorf("write NAME or PREFIX_*; %w", errEnvName)
	}
	return e.text, nil
}

func parseEnv(e entry) (EnvVar, error) {
	name, value, literal := strings.Cut(e.text, "=")
	if literal && !isAssignedName(name) || !literal && !isEnvName(strings.TrimSuffix(name, "*")) {
		return EnvVar{}, fmt.Errorf("write NAME, PREFIX_* or NAME=VALUE; %w", errEnvName)
	}
	secret, err := parseEnvValue(name, value)
	return EnvVar{Name: name, Value: secret, Literal: literal}, err
}

// maxEnvSize is the kernel's limit for one NAME=VALUE with its closing NUL.
const maxEnvSize = 128 << 10

func parseEnvValue(name, value string) (Secret, error) {
	if len(name+"="+value) >= maxEnvSize {
		return "", fmt.Errorf("%s is over the kernel's limit of %s for a variable; pass it as a file",
			text.Line(name, 40), text.Bytes(maxEnvSize))
	}
	return parseSecret(entry{text: value})
}

// ReadEnvFile reads lines of [export] NAME=VALUE, or NAME alone for the host's
// value. Nothing is expanded: a $ is a $.
func ReadEnvFile(path string) ([]EnvVar, error) {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return envFileVars(path, data)
}

// ReadExposedEnvFile is ReadEnvFile for a resolved path in a folder that jobs can write.
func ReadExposedEnvFile(path string) ([]EnvVar, error) {
	data, err := untrusted.ReadFile(untrusted.NoLinks, path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return envFileVars(path, data)
}

func envFileVars(path string, data []byte) ([]EnvVar, error) {
	vars, line, err := parseEnvFile(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", text.Path(path), line, err)
	}
	return vars, nil
}

// parseEnvFile returns the line of a fault with it.
func parseEnvFile(data string) (vars []EnvVar, line int, err error) {
	rest := data
	for {
		if rest = strings.TrimLeft(rest, " \t\n"); rest == "" {
			return vars, 0, nil
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		v, after, err := cutAssignment(rest)
		if err != nil {
			return nil, 1 + strings.Count(data[:len(data)-len(rest)], "\n"), err
		}
		vars, rest = append(vars, v), after
	}
}

func cutAssignment(input string) (v EnvVar, rest string, err error) {
	line, rest, _ := strings.Cut(input, "\n")
	left, _, literal := strings.Cut(withoutComment(line), "=")
	names := strings.Fields(left)
	exported := len(names) == 2 && names[0] == "export"
	if exported {
		names = names[1:]
	}
	if len(names) != 1 || !isAssignedName(names[0]) || !literal && !isEnvName(names[0]) {
		return v, "", fmt.Errorf("the line is not NAME=VALUE; %w", errEnvName)
	}
	v = EnvVar{Name: names[0], Literal: literal}
	if literal {
		var value string
		if value, rest, err = cutValue(input[len(left)+1:]); err == nil {
			v.Value, err = parseEnvValue(v.Name, value)
		}
		// A shell would end the value at the blank, and Docker would not.
		if bare := withoutComment(line[len(left)+1:]); exported && bare == value && assignsAgain(bare) {
			err = errors.New("the line exports several variables; give each its own line, or put the value in quotes")
		}
	}
	return v, rest, err
}

func assignsAgain(value string) bool {
	_, later, _ := strings.Cut(strings.ReplaceAll(value, "\t", " "), " ")
	return slices.ContainsFunc(strings.Fields(later), func(word string) bool {
		name, _, assigns := strings.Cut(word, "=")
		return assigns && isEnvName(name)
	})
}

// withoutComment cuts at a # that follows a blank, as a shell does.
func withoutComment(line string) string {
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, "\t#")
	return strings.Trim(line, " \t")
}

// cutValue reads to the end of the line, or to the closing quote on any line.
func cutValue(input string) (value, rest string, err error) {
	quoted := strings.TrimLeft(input, " \t")
	if quoted == "" || (quoted[0] != '"' && quoted[0] != '\'') {
		value, rest, _ = strings.Cut(input, "\n")
		return withoutComment(value), rest, nil
	}
	const escapes, meanings = `nrt"\$`, "\n\r\t\"\\$"
	var out strings.Builder
	for i := 1; i < len(quoted); i++ {
		c := quoted[i]
		if c == quoted[0] {
			tail, rest, _ := strings.Cut(quoted[i+1:], "\n")
			if withoutComment(tail) != "" {
				return "", "", errors.New("text follows the closing quote; put the whole value in one pair of quotes")
			}
			return out.String(), rest, nil
		}
		if c == '\\' && quoted[0] == '"' && i+1 < len(quoted) {
			if n := strings.IndexByte(escapes, quoted[i+1]); n >= 0 {
				c, i = meanings[n], i+1
			}
		}
		out.WriteByte(c)
	}
	return "", "", errors.New("the value's quote is never closed")
}
