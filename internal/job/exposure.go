package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

var mountinfoEscapes = []string{" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`}

// isStrict reports whether a job may not go on without the guard. What a default
// guard only kept from being changed, an audit checks afterwards.
func isStrict(guard overlay.Mount) bool { return guard.Kind == overlay.Hide || wasAsked(guard) }

func wasAsked(guard overlay.Mount) bool { return guard.Phase >= overlay.User }

// guardWatch knows which guards still stand.
type guardWatch struct {
	sync.Mutex
	mountinfo *os.File // nil until the watch begins
	standing  []overlay.Mount
	exposed   string // why the job was ended, if it lost a strict one
}

// watchGuards notices when the host replaces, renames or removes a guarded file.
// The kernel then drops the mount on it, or moves it along.
func (j *Job) watchGuards(context.Context) error {
	// An open mountinfo would keep the sandbox's mounts alive.
	j.afterEnd = append(j.afterEnd, func() {
		j.guards.Lock()
		defer j.guards.Unlock()
		go j.guards.mountinfo.Close() // it waits for its reader, who may be waiting for the lock
	})
	j.guards.standing = j.config.View.Guards()
	if len(j.guards.standing) == 0 {
		return nil
	}
	var folders []string
	for _, guard := range j.guards.standing {
		if folder := filepath.Dir(guard.Source); isStrict(guard) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	delay := watchDelay
	if slices.ContainsFunc(j.guards.standing, wasAsked) {
		if _, err := j.mountTable(); err != nil {
			return err
		}
		delay = 0
	}
	j.whileRunning(delay, func(running context.Context) {
		mountinfo, err := j.mountTable()
		if err != nil {
			if !errors.Is(err, sandbox.ErrEnded) {
				j.observer.Note(plan.Warningf("%v", err))
			}
			return
		}
		if len(folders) > 0 { // the table tells of no rename
			go watchFolders(running, func() []string { j.checkGuards(running); return folders })
		}
		if changes, err := mountinfo.SyscallConn(); err == nil {
			// This runs at once, and again at each change, until the file is closed.
			_ = changes.Read(func(uintptr) (done bool) { j.checkGuards(running); return false })
		}
	})
	return nil
}

func (j *Job) mountTable() (_ *os.File, err error) {
	j.guards.Lock()
	defer j.guards.Unlock()
	if j.guards.mountinfo == nil {
		if j.guards.mountinfo, err = j.sandbox.Open("/proc/self/mountinfo"); err != nil {
			return nil, fmt.Errorf("cannot watch that the masks stay in place: %w", err)
		}
	}
	return j.guards.mountinfo, nil
}

// checkGuards ends the job if it has lost a strict guard, and returns why.
func (j *Job) checkGuards(running context.Context) (exposed string) {
	w := &j.guards
	w.Lock()
	defer w.Unlock()
	if w.mountinfo == nil || w.exposed != "" {
		return w.exposed
	}
	table, err := io.ReadAll(io.NewSectionReader(w.mountinfo, 0, math.MaxInt64))
	if err != nil || len(table) == 0 || running.Err() != nil {
		return ""
	}
	mounted, escape := mountPoints(string(table)), strings.NewReplacer(mountinfoEscapes...)
	w.standing = slices.DeleteFunc(w.standing, func(guard overlay.Mount) bool {
		if mounted[escape.Replace(guard.Dest)] {
			return false
		}
		lost := fmt.Sprintf("%s was replaced on the host, and is no longer %s (%s)", text.Path(guard.Source), guard.Kind, guard.Rule)
		if isStrict(guard) {
			w.exposed = lost
		} else if host.Exists(guard.Source) {
			j.observer.Note(plan.Warningf("%s", lost))
		}
		return true
	})
	if w.exposed != "" {
		go j.sandbox.Close()
	}
	return w.exposed
}

// exposure looks once more, so that a process which read the new file and ended
// at once does not pass for a success.
func (j *Job) exposure() string {
	if len(j.spec.WatchOpens) > 0 { // the project has secrets, and the watch may not have begun
		_, _ = j.mountTable() // the watch tells of a failure
	}
	return j.checkGuards(context.Background())
}

func mountPoints(mountinfo string) map[string]bool {
	points := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			points[fields[4]] = true
		}
	}
	return points
}
