package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// record is what Resume needs of a run. It holds prompts and webhooks.
type record struct {
	Plan  *Plan          `json:"plan"`
	Group *session.Group `json:"group"`
}

func (r *Run) file(name string) string { return filepath.Join(r.Dirs.Pipelines().Path(r.Name), name) }

// Begin checks that each step could start on this host, and records a new run.
// Execute or Detach must follow.
func Begin(plan *Plan, dirs store.Dirs) (*Run, error) {
	if err := plan.Preflight(dirs); err != nil {
		return nil, err
	}
	r := &Run{Name: store.NewName(plan.Name), Dirs: dirs, record: record{plan, session.NewGroup(plan.MaxCost)}}
	return r, r.claim("started", func() error {
		prune(dirs)
		if err := dirs.Pipelines().Make(r.Name); err != nil {
			return err
		}
		return errors.Join(os.MkdirAll(filepath.Join(r.fleet(), messagesDir), 0o700), store.WriteRecord(r.file("run.json"), r.record))
	})
}

// Resume takes up a run that nothing executes any more, with the plan and the
// budget that it had. Execute or Detach must follow.
func Resume(name string, dirs store.Dirs) (*Run, error) {
	r := &Run{Name: name, Dirs: dirs}
	return r, r.claim("resumed", func() (err error) {
		if store.CheckName(name) == nil {
			r.record, err = store.ReadRecord[record](r.file("run.json"))
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && r.Plan == nil {
			return text.Hint(fmt.Errorf("no run of a pipeline is called %q%s", name, text.Suggest(name, runNames(dirs))),
				"sylph-sbx timeline shows each as pipeline:RUN")
		}
		return err
	})
}

// claim prepares the run's folder and takes its lock, while no other run prunes.
func (r *Run) claim(event string, prepare func() error) error {
	if err := os.MkdirAll(r.Dirs.Pipelines().Dir, 0o700); err != nil {
		return err
	}
	all, err := filelock.Wait(context.Background(), r.Dirs.Pipelines().Path(".lock"), filelock.Create)
	if err != nil {
		return err
	}
	defer all.Close()
	if err := prepare(); err != nil {
		return err
	}
	if err := r.takeLock(); err != nil {
		return err
	}
	r.note(event, r.Plan.File)
	return r.Dirs.SaveAlert(store.Alert{
		Name: source(r.Name), Lock: r.lock.Name(), Time: time.Now().UTC(), Next: r.resumeLine(),
		Detail: "its runner was killed, or the host went down; no further step starts",
	})
}

func (r *Run) takeLock() (err error) {
	if filelock.Held(r.file("lock")) {
		return text.Hint(fmt.Errorf("%s is still running", r.Name), "sylph-sbx list shows its sessions")
	}
	r.lock, err = filelock.Wait(context.Background(), r.file("lock"), filelock.Create) // for no more than a probe
	return err
}

// release takes back the word of the runner's death, while that is still hidden.
func (r *Run) release() {
	_ = r.Dirs.RemoveAlert(source(r.Name)) // inbox ack can do that too
	r.lock.Close()
}

func runNames(dirs store.Dirs) []string {
	names, _ := dirs.Pipelines().Names()
	return names
}

// prune removes the folders of ended runs whose sessions have all been removed.
func prune(dirs store.Dirs) {
	sessions, err := dirs.SessionNames()
	if err != nil {
		return
	}
	for _, run := range runNames(dirs) {
		isStep := func(session string) bool { return strings.HasPrefix(session, run+"-") }
		if !slices.ContainsFunc(sessions, isStep) && !filelock.Held(filepath.Join(dirs.Pipelines().Path(run), "lock")) {
			_ = dirs.Pipelines().Remove(run) // the next run tries again
		}
	}
}
