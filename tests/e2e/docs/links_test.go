package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`) // a colon would make it a URL
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	noAnchor = regexp.MustCompile(`[^\w -]`)
)

// anchors returns what GitHub makes of a page's headings.
func anchors(page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		found = append(found, strings.ReplaceAll(noAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	e := harness.New(t)
	unlisted := slices.DeleteFunc(pages(t), func(page string) bool { return page == "README.md" })
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(e.Read(harness.Repo(page)), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(harness.Repo(target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.Contains(anchors(e.Read(harness.Repo(target))), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
			}
			if page == "README.md" {
				unlisted = slices.DeleteFunc(unlisted, func(other string) bool { return other == target })
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("the README does not link to %v", unlisted)
	}
}
