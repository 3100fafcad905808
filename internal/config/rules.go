package config

import (
	"slices"
	"strings"
)

// rules is a list that limits a credential. It is replaced as a whole, so that
// a profile can narrow it, and an empty one allows nothing.
func rules(place *[]string, parse func(string) (string, error)) field {
	return field{shape: words, emptyCounts: true, set: func(e entry) error {
		*place = append([]string{}, *place...)
		if e.text == "" {
			return nil
		}
		rule, err := parse(e.text)
		*place = append(*place, rule)
		return err
	}}
}

func parseRefPattern(written string) (string, error) {
	pattern := strings.TrimSpace(written)
	if !strings.HasPrefix(pattern, "refs/") && pattern != "*" || strings.ContainsAny(pattern, " \t:?[^~") {
		return "", notA(written, "a whole ref; write one such as refs/heads/agent/*")
	}
	return pattern, nil
}

func parseRequestRule(written string) (string, error) {
	methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "*"}
	words := strings.Fields(written)
	if len(words) != 2 || !slices.Contains(methods, strings.ToUpper(words[0])) || words[1][0] != '/' || strings.ContainsAny(words[1], "?#") {
		return "", notA(written, `a method and a path; write one such as "POST /pulls" or "GET /**"`)
	}
	return strings.ToUpper(words[0]) + " " + words[1], nil
}
