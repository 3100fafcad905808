package policy_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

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
