package policy_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestHostReplacesAMaskedFile(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, file, config string, flags ...string) (*harness.Env, *harness.Process) {
		e := harness.New(t)
		e.Config("%s", config)
		e.Write(file, "old")
		args := append(flags, "--report", e.Root+"/report", "sh", "-c",
			"echo ready; until test -e finish; do sleep 0.02; done")
		job := e.Start(e.Command("sylph-sbx", args...)).Await("ready")
		e.Sh("echo new > saved && mv saved " + file)
		return e, job
	}
	ended := func(e *harness.Env, job *harness.Process) {
		job.Wait().Fails().Says("token was replaced on the host")
		e.Run("cat", e.Root+"/report").Prints(`"exposed"`)
	}
	t.Run("mask", func(t *testing.T) { ended(start(t, "token", "", "--mask", "token")) })
	t.Run("never-mount", func(t *testing.T) { ended(start(t, "token", `never-mount = ["token"]`)) })
	t.Run("default mask", func(t *testing.T) {
		_, job := start(t, ".env", "")
		job.Wait().Exits(125).Says(".env was replaced on the host")
	})
	// The mask then moves to the backup, and the mount table tells of no change.
	t.Run("with a backup", func(t *testing.T) {
		e := harness.New(t)
		e.Write("api/.env", "old")
		job := e.Start(e.Command("sylph-sbx", "sh", "-c", "echo ready; until grep new api/.env; do sleep 0.02; done")).Await("ready")
		e.Sh("mv api/.env api/.env~; echo new >api/.env")
		job.Wait().Exits(125).Says(".env was replaced on the host")
	})
	t.Run("protected", func(t *testing.T) {
		e := harness.New(t)
		e.Git()
		job := e.Start(e.Command("sylph-sbx", "sh", "-c", "echo ready; until test -e finish; do sleep 0.02; done")).Await("ready")
		e.Sh("git config user.name Other")
		job.Await("config was replaced on the host")
		e.Write("finish", "")
		job.Wait().OK()
	})
}
