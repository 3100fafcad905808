// Package git tests git inside a sandbox, and what a job cannot do to the host's git.
package git

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// checkout returns an Env whose project is a repository with one commit.
func checkout(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Write("file", "one\n")
	e.Git()
	e.Sh("git config --global protocol.file.allow always")
	return e
}

// job runs a script in a sandbox that starts in dir, and stops at its first error.
func job(e *harness.Env, dir, script string, flags ...string) harness.Result {
	cmd := e.Command("sylph-sbx", append(flags, "--", "sh", "-ec", script)...)
	cmd.Dir = e.Path(dir)
	return e.Start(cmd).Wait()
}
