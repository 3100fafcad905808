package schedule

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/text"
)

// daemonLock also holds the names of the daemon's variables, for Warnings.
func (b Book) daemonLock() string { return filepath.Join(b.Dirs.State, "cron.lock") }

func (b Book) daemonRuns() bool { return filelock.Held(b.daemonLock()) }

func (b Book) daemonVariables() []string {
	if !b.daemonRuns() {
		return nil
	}
	names, _ := os.ReadFile(b.daemonLock())
	return strings.Fields(string(names))
}

// Daemon fires the schedules that have no active timer, until ctx ends.
func (b Book) Daemon(ctx context.Context, notice func(string)) error {
	lock, err := filelock.Try(b.daemonLock(), filelock.Create, probeTime)
	if errors.Is(err, filelock.ErrBusy) {
		return text.Hint(errors.New("a cron daemon is already running"), "it picks up new and changed schedules by itself")
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.WriteFile(b.daemonLock(), []byte(strings.Join(variableNames(os.Environ()), "\n")), 0o600); err != nil {
		return err
	}
	b.started = time.Now()
	notice("the cron daemon is running; it picks up changes by itself")
	var runs sync.WaitGroup
	defer runs.Wait()
	var busy sync.Map
	damaged := map[string]bool{}
	for {
		for _, name := range b.Names() {
			e, due, err := b.due(name)
			wasDamaged := damaged[name]
			// Fire reports a damaged record, and once is enough.
			if damaged[name] = err != nil; err != nil && wasDamaged || err == nil && (!due || timerActive(ctx, e)) {
				continue
			}
			if _, running := busy.LoadOrStore(name, true); !running {
				runs.Go(func() {
					defer busy.Delete(name)
					b.serve(ctx, name, notice)
				})
			}
		}
		// Short sleeps also see a clock that jumps, as after a suspend.
		if patience.Sleep(ctx, time.Second) != nil {
			return nil
		}
	}
}

func (b Book) serve(ctx context.Context, name string, notice func(string)) {
	notice(name + " is due")
	if err := b.Fire(ctx, name); err != nil && ctx.Err() == nil {
		notice(fmt.Sprintf("%s: %v", name, err))
		if _, due, _ := b.due(name); due {
			_ = patience.Sleep(ctx, time.Minute) // or it would fail again at once
		}
	} else if last := b.last(name); last != nil && last.ExitCode != nil {
		notice(fmt.Sprintf("%s ended with status %d", name, *last.ExitCode))
	}
}
