package job_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func uncapped(e *harness.Env) *plan.Plan {
	return assert.Must(policy.Resolve(policy.Request{
		Host: host.Read(), Settings: &config.Settings{Enforce: config.EnforceOff}, Dirs: assert.Must(store.Open("")), Dir: e.Path("."),
	}))
}

// No flag can cover the mount table, so this is no end-to-end test.
func TestMasksThatCannotBeWatched(t *testing.T) {
	e := harness.New(t)
	e.Sh("touch token closed && chmod 0 closed")
	e.Enter()
	notices := make(chan string, 1)
	start := func(phase overlay.Phase) (*job.Job, error) {
		planned := uncapped(e)
		planned.Spec.Mounts = append(planned.Spec.Mounts,
			overlay.Mount{Phase: overlay.Runtime, Kind: overlay.ReadOnly, Source: e.Path("closed"), Dest: "/proc/1/mountinfo"},
			overlay.Mount{Phase: phase, Kind: overlay.Hide, Source: e.Path("token")})
		return job.Start(t.Context(), planned, job.Tell(func(note plan.Note) {
			if t.Log(note); note.Level == plan.Warning && strings.Contains(note.Text, "cannot watch") {
				notices <- note.String()
			}
		}))
	}
	if _, err := start(overlay.User); err == nil || !strings.Contains(err.Error(), "cannot watch") {
		t.Errorf("with a mask that was asked for: %v", err)
	}
	defer assert.Must(start(overlay.Masks)).Close()
	select {
	case line := <-notices:
		if !strings.HasPrefix(line, "warning: cannot watch") {
			t.Errorf("with a default mask: %s", line)
		}
	case <-time.After(time.Minute):
		t.Error("a default mask brings no warning")
	}
}

// The watch begins a moment after the job, which no command line is quick enough to use.
func TestAFileReplacedBeforeItsWatchBeganIsNoSuccess(t *testing.T) {
	e := harness.New(t)
	e.Write(".env", "old")
	e.Enter()
	for range 10 {
		e.Write("saved", "new")
		j := assert.Must(job.Start(t.Context(), uncapped(e), job.Tell(func(note plan.Note) { t.Log(note) })))
		assert.NoError(t, os.Rename(e.Path("saved"), e.Path(".env")))
		// Where the watch comes first, it leaves no sandbox to run in.
		if p, err := j.Exec(job.Command{Argv: []string{"cat", ".env"}}); err == nil && p.Wait().Cause != job.Exposed {
			t.Errorf("the job ended as %+v", p.Wait())
		}
		j.Close()
	}
}
