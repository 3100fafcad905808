package pipeline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"sylph-sbx/internal/store"
)

const (
	fleetDest   = "/fleet"
	messagesDir = "messages"
)

// runsDir has a folder for each run, with its lock and the folder that its steps share.
func (r *Run) runsDir() string { return filepath.Join(r.Dirs.Data, "pipelines") }

func (r *Run) fleet() string { return filepath.Join(r.runsDir(), r.Name, "fleet") }

// makeFleet makes the shared folder, and returns the lock that marks it as in use.
func (r *Run) makeFleet() (io.Closer, error) {
	if err := os.MkdirAll(r.runsDir(), 0o700); err != nil {
		return nil, err
	}
	all := flock.New(r.runsDir() + "/.lock")
	if err := all.Lock(); err != nil {
		return nil, err
	}
	defer all.Close()
	r.prune()
	if err := os.MkdirAll(filepath.Join(r.fleet(), messagesDir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(r.runsDir(), r.Name, "lock"))
	return lock, lock.Lock()
}

// prune removes the folders of ended runs whose sessions have all been removed.
func (r *Run) prune() {
	sessions, err := r.Dirs.SessionNames()
	if err != nil {
		return
	}
	runs, _ := os.ReadDir(r.runsDir())
	for _, run := range runs {
		if !run.IsDir() || slices.ContainsFunc(sessions, func(name string) bool { return strings.HasPrefix(name, run.Name()+"-") }) {
			continue
		}
		dir := filepath.Join(r.runsDir(), run.Name())
		lock := flock.New(filepath.Join(dir, "lock"))
		if ended, _ := lock.TryLock(); ended {
			_ = store.RemoveTree(dir) // the next run tries again
		}
		lock.Close()
	}
}

// leaveMessage never writes through what a step has put in the shared folder.
func (r *Run) leaveMessage(step, message string) error {
	fleet, err := os.OpenRoot(r.fleet())
	if err != nil {
		return err
	}
	defer fleet.Close()
	name := filepath.Join(messagesDir, step)
	if err = fleet.MkdirAll(messagesDir, 0o700); err == nil {
		err = fleet.RemoveAll(name)
	}
	var file *os.File
	if err == nil {
		file, err = fleet.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot leave its message in %s: %w", fleetDest, err)
	}
	_, err = fmt.Fprintln(file, strings.TrimRight(message, "\n"))
	return errors.Join(err, file.Close())
}
