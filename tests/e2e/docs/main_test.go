// Package docs checks the manual and the help against the product.
package docs

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	if harness.OnStage() && os.Getenv("SBX_TEST_OFFLINE") == "" {
		log.Fatal(goOffline())
	}
	harness.Main(m)
}

// goOffline restarts the tests with a loopback of their own and no other
// network, so that no example can reach a real host.
func goOffline() error {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return err
	}
	argv := []string{bwrap, "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"}
	return syscall.Exec(bwrap, append(argv, os.Args...), append(os.Environ(), "SBX_TEST_OFFLINE=1"))
}

// pages returns the manual's files, relative to the checkout.
func pages(t *testing.T) []string {
	top, _ := filepath.Glob(harness.Repo("*.md"))
	manual, _ := filepath.Glob(harness.Repo("docs/*.md"))
	if len(manual) == 0 {
		t.Fatal("found no manual")
	}
	var names []string
	for _, path := range append(top, manual...) {
		names = append(names, strings.TrimPrefix(path, harness.Repo("")+"/"))
	}
	return names
}

// A block is a fenced block of a page. Its opening line says what to do with it:
//
//	sh              run it
//	sh syntax       parse it, and check its sylph-sbx lines against the CLI
//	toml config     append it to the user's config
//	ANY file=PATH   write it to that file
//
// Others, such as text, are only shown.
type block struct {
	line           int
	language, mode string
	body           string
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\S*) *([^\\n]*)\\n(.*?)^ *```$")

func blocks(page string) (found []block) {
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		group := func(i int) string { return page[at[2*i]:at[2*i+1]] }
		body := strings.ReplaceAll("\n"+group(4), "\n"+group(1), "\n")[1:]
		found = append(found, block{strings.Count(page[:at[0]], "\n") + 1, group(2), group(3), body})
	}
	return found
}
