package docs

import (
	"go/build"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

var codeSpan = regexp.MustCompile("`([^`]+)`")

func TestImportsFollowTheTableOfPackages(t *testing.T) {
	_, section, _ := strings.Cut(harness.New(t).Read(harness.Repo("docs/architecture.md")), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := map[string]int{} // by the last part of a package's path
	for row, line := range strings.Split(section, "\n") {
		if cells := strings.Split(line, "|"); len(cells) > 1 {
			for _, name := range codeSpan.FindAllStringSubmatch(cells[1], -1) {
				rows[path.Base(name[1])] = row
			}
		}
	}
	for _, pattern := range []string{"cmd/*", "internal/*", "overlay", "sandbox", "scope"} {
		dirs := assert.Must(filepath.Glob(harness.Repo(pattern)))
		if len(dirs) == 0 {
			t.Errorf("no package matches %s", pattern)
		}
		for _, dir := range dirs {
			name := filepath.Base(dir)
			if rows[name] == 0 {
				t.Errorf("the table lacks %s", name)
			}
			for _, imported := range assert.Must(build.ImportDir(dir, 0)).Imports {
				if strings.HasPrefix(imported, "sylph-sbx/") && rows[path.Base(imported)] <= rows[name] {
					t.Errorf("%s imports %s, which is in no row below it", name, imported)
				}
			}
		}
	}
}

func TestTheAuditListIsWhatPolicyAndJobImport(t *testing.T) {
	_, section, _ := strings.Cut(harness.New(t).Read(harness.Repo("docs/architecture.md")), "\n## What to audit\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []string
	for _, name := range codeSpan.FindAllStringSubmatch(section[strings.Index(section, "|"):], -1) {
		listed = append(listed, name[1])
	}
	trusted := []string{"internal/policy", "internal/job"}
	for i := 0; i < len(trusted); i++ {
		for _, imported := range assert.Must(build.ImportDir(harness.Repo(trusted[i]), 0)).Imports {
			if dir, ours := strings.CutPrefix(imported, "sylph-sbx/"); ours && !slices.Contains(trusted, dir) {
				trusted = append(trusted, dir)
			}
		}
	}
	for i, dir := range trusted {
		trusted[i] = path.Base(dir)
	}
	slices.Sort(listed)
	slices.Sort(trusted)
	assert.Equal(t, "the packages to audit", strings.Join(listed, " "), strings.Join(trusted, " "))
}
