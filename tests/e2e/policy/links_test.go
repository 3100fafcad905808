package policy_test

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestAFailureNamesWhatTheProjectLeadsTo(t *testing.T) {
	for _, c := range []struct{ setUp, command, flag string }{
		{"mkdir ~/disk; touch Cargo.toml; ln -s ~/disk target", "sh -c 'cd target && touch app'", "--rw ~/disk"},
		{"git init -q ~/a; git -C ~/a commit -q --allow-empty -m one; git clone -q --shared ~/a .", "git log", "--ro ~/a/.git/objects"},
		{"git init -q --bare ~/a; export GIT_DIR=~/a", "git branch", "--ro ~/a"},
	} {
		e := harness.New(t)
		e.Sh("git config --global user.name A; git config --global user.email a@example.org")
		script := c.setUp + "; sylph-sbx true && ! sylph-sbx " + c.command + " && sylph-sbx " + c.flag + " " + c.command
		said := e.Run("sh", "-ec", script).OK().Says("add " + c.flag + "\n").Stderr
		assert.Equal(t, "hints in "+said, strings.Count(said, "cannot see"), 1)
	}
}

func TestAProjectReachedThroughALink(t *testing.T) {
	e := harness.New(t)
	e.Sh("git init -q; touch a; mkdir sub; ln -sr . ~/link")
	run := func(script string) harness.Result { return e.Run("sh", "-c", "cd ~/link && "+script).OK() }
	for _, flags := range []string{"", "--blacklist", "--cow", "--caps-only"} {
		run("sylph-sbx " + flags + " printenv PWD").Prints(e.Home + "/link\n")
		// Bazel sets this, to keep the folder out of what it builds.
		run("PWD=/proc/self/cwd sylph-sbx " + flags + " sh -c 'echo $PWD *'").Prints("/proc/self/cwd a sub")
	}
	run("sylph-sbx --chdir sub printenv PWD").Prints(e.Path("sub") + "\n")
	run("sylph-sbx --project .:/work printenv PWD").Prints("/work\n")
	run(`sylph-sbx cp "$PWD/a" "$PWD/b" && test -e b`).Omits("thrown away")
	run(`export DESTDIR=$PWD/out; cd sub; sylph-sbx printenv DESTDIR`).Prints(e.Home + "/link/out\n")
	run(`ln -sr ~ ~/../home-link; HOME=${HOME%/*}/home-link sylph-sbx sh -c 'echo >>~/.bashrc'`).Says("thrown away")
}
