// Package cow tests copy-on-write runs, on an overlay and on a copy.
package cow

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// eachMode runs a test with the bwrap that has overlays and with the one that
// has none, in a small checkout.
func eachMode(t *testing.T, test func(t *testing.T, e *harness.Env)) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		e.Write("file", "one\n")
		e.Write("dir/a", "a\n")
		e.Write("dir/sub/b", "b\n")
		e.Write(".gitignore", "build\n.env\n")
		e.Git()
		test(t, e)
	})
}

// cow runs a script in the run "try".
func cow(e *harness.Env, script string, flags ...string) harness.Result {
	return e.Sbx(append(flags, "--cow=try", "--", "sh", "-ec", script)...)
}

// listing describes the names, types, modes, targets and contents of a tree.
func listing(e *harness.Env, dir string) string {
	return e.Sh("cd " + dir + `; find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -readable -exec cksum {} + | sort`)
}

func requireSame(t interface{ Fatalf(string, ...any) }, got, want string) {
	if got != want {
		t.Fatalf("the tree is\n%s\nand should be\n%s", got, want)
	}
}
