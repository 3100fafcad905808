package image

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"sylph-sbx/internal/text"
)

const (
	maxIgnoreFile = 256 << 10
	maxPatterns   = 5000
)

// A filter is a list of patterns, as in .dockerignore.
type filter struct {
	source string // a file or a flag
	*patternmatcher.PatternMatcher
}

func newFilter(source string, patterns []string) (filter, error) {
	if len(patterns) > maxPatterns {
		return filter{}, fmt.Errorf("%s has over %d patterns, which is the limit", source, maxPatterns)
	}
	matcher, err := patternmatcher.New(patterns)
	for i := 0; err == nil && i < len(patterns); i++ {
		// A pattern is compiled at its first use, and one that fails then would hide nothing.
		_, err = patternmatcher.MatchesOrParentMatches("any", []string{strings.TrimPrefix(patterns[i], "!")})
	}
	if err != nil {
		return filter{}, fmt.Errorf("%s: %w", source, err)
	}
	return filter{source, matcher}, nil
}

func (f filter) matches(name string) bool {
	matched, _ := f.MatchesOrParentMatches(name) // newFilter has tried each pattern
	return matched && name != "."
}

// makesExceptionIn reports whether a line with ! could match something below a folder.
func (f filter) makesExceptionIn(dir string) bool {
	folders := strings.Split(dir, "/")
	return slices.ContainsFunc(f.Patterns(), func(pattern *patternmatcher.Pattern) bool {
		if !pattern.Exclusion() {
			return false
		}
		parts := strings.Split(pattern.String(), "/")
		for i := range min(len(parts), len(folders)) {
			if strings.Contains(parts[i], "**") {
				return true
			}
			if matched, err := filepath.Match(parts[i], folders[i]); !matched && err == nil {
				return false
			}
		}
		return len(parts) > len(folders)
	})
}

// ignoreFiles reads the file that Docker would use and the one that Podman would.
// Where those differ both count, since either may be what keeps a secret out.
func ignoreFiles(dockerfile, dir string) (filters []filter, _ error) {
	for _, candidates := range [][]string{
		{dockerfile + ".dockerignore", filepath.Join(dir, ".dockerignore")},
		{dockerfile + ".dockerignore", dockerfile + ".containerignore", filepath.Join(dir, ".containerignore"), filepath.Join(dir, ".dockerignore")},
	} {
		first := slices.IndexFunc(candidates, func(file string) bool {
			_, err := os.Lstat(file)
			return !errors.Is(err, fs.ErrNotExist)
		})
		if first < 0 || len(filters) > 0 && filters[0].source == text.Path(candidates[first]) {
			continue
		}
		content, err := text.ReadFile(candidates[first], maxIgnoreFile)
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(bytes.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text.Path(candidates[first]), err)
		}
		found, err := newFilter(text.Path(candidates[first]), patterns)
		if err != nil {
			return nil, err
		}
		filters = append(filters, found)
	}
	return filters, nil
}
