package gitdir

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// An ignoreRule is a line of gitignore(5).
type ignoreRule struct {
	depth       int      // of its file's folder in the checkout
	parts       []string // of its pattern, from that folder down
	negated     bool
	onlyFolders bool
}

// ignoreFiles holds the rules of each file that has been read.
type ignoreFiles map[string][]ignoreRule

// A standing is what a checkout's ignore rules say of a file.
type standing int

const (
	unignored standing = iota
	invited            // a rule such as !.env.example says that it is to be committed
	ignored
	inIgnoredFolder
)

// standing leaves out the user's own rules, so it errs towards unignored.
func (known ignoreFiles) standing(r *repo, file string) standing {
	parts := strings.Split(strings.TrimPrefix(file, r.top+"/"), "/")
	rules, dir := slices.Clone(known.read(r.exclude(), 0)), r.top
	var last *ignoreRule
	for depth, name := range parts {
		if last != nil && !last.negated {
			return inIgnoredFolder
		}
		rules = append(rules, known.read(filepath.Join(dir, ".gitignore"), depth)...)
		last, dir = nil, filepath.Join(dir, name)
		for i, rule := range rules {
			if (!rule.onlyFolders || dir != file) && matchParts(rule.parts, parts[rule.depth:depth+1]) {
				last = &rules[i]
			}
		}
	}
	switch {
	case last != nil && !last.negated:
		return ignored
	case last != nil && IsEnvName(last.parts[len(last.parts)-1]):
		return invited
	}
	return unignored
}

func (r *repo) exclude() string { return filepath.Join(r.common, "info", "exclude") }

func (known ignoreFiles) read(file string, depth int) []ignoreRule {
	rules, ok := known[file]
	if ok || isLink(file) { // git follows no link to a .gitignore
		return rules
	}
	content, _ := readFile(file)
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		rule := ignoreRule{depth: depth}
		line, rule.negated = strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		line, rule.onlyFolders = strings.CutSuffix(line, "/")
		if line == "" || line[0] == '#' && !rule.negated {
			continue
		}
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		rule.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
		rules = append(rules, rule)
	}
	known[file] = rules
	return rules
}

// matchParts goes back only to the last **, so that no pattern takes long.
func matchParts(pattern, parts []string) bool {
	star, resume := -1, 0
	at := 0
	for i := 0; i < len(parts); {
		if at < len(pattern) && pattern[at] == "**" {
			if at == len(pattern)-1 {
				return true
			}
			star, resume, at = at, i, at+1
		} else if at < len(pattern) && matchName(pattern[at], parts[i]) {
			at, i = at+1, i+1
		} else if star >= 0 {
			resume++
			at, i = star+1, resume
		} else {
			return false
		}
	}
	return at == len(pattern)
}

func matchName(pattern, name string) bool {
	matches, _ := path.Match(pattern, name)
	return matches
}
