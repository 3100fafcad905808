package cache

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
)

// A slot has two locks. The supervisor holds the claim while its job runs.
// Bubblewrap holds the other a little longer, until it has unmounted, and the
// next job waits for that: moving on to another slot would find it cold.
const (
	claimFile   = "project" // also holds the project's path; its time is that of the last use
	mountedFile = "mounted"
	unmountWait = 10 * time.Second
	maxSlots    = 1024
)

var errBusy = errors.New("a job is using it")

func poolDir(dirs store.Dirs) string { return filepath.Join(dirs.Data, "caches") }

func slotPath(dirs store.Dirs, project string, number int) string {
	return filepath.Join(poolDir(dirs), fmt.Sprintf("%s.%d", store.ProjectKey(project), number))
}

func takeSlot(dirs store.Dirs, project string) (*Lease, string, error) {
	for number := range maxSlots {
		slot := slotPath(dirs, project, number)
		if err := os.MkdirAll(slot, 0o700); err != nil {
			return nil, "", err
		}
		lease, err := lockSlot(slot, unmountWait)
		if errors.Is(err, errBusy) || errors.Is(err, fs.ErrNotExist) { // or it was just removed
			continue
		}
		if err != nil {
			return nil, "", err
		}
		if _, err := lease.claim.WriteString(project); err != nil {
			lease.Close()
			return nil, "", err
		}
		return lease, slot, nil
	}
	return nil, "", fmt.Errorf("%d jobs of this project are running already", maxSlots)
}

func lockSlot(slot string, wait time.Duration) (*Lease, error) {
	claim, err := lockFile(filepath.Join(slot, claimFile), 0)
	if err != nil {
		return nil, err
	}
	mounted, err := lockFile(filepath.Join(slot, mountedFile), wait)
	if err != nil {
		claim.Close()
		return nil, err
	}
	return &Lease{Lock: mounted, claim: claim}, nil
}

func lockFile(path string, wait time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = patience.Lock(file, wait)
	if errors.Is(err, unix.EWOULDBLOCK) || err == nil && !stillAt(file, path) {
		err = errBusy
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func stillAt(file *os.File, path string) bool {
	held, _ := file.Stat()
	named, _ := os.Stat(path)
	return os.SameFile(held, named)
}

// Slot describes one folder of a project's pool.
type Slot struct {
	Path     string
	Project  string
	LastUsed time.Time
	InUse    bool
}

// Slots lists the slots of every project.
func Slots(dirs store.Dirs) ([]Slot, error) {
	entries, err := os.ReadDir(poolDir(dirs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var slots []Slot
	for _, entry := range entries {
		slot := Slot{Path: filepath.Join(poolDir(dirs), entry.Name())}
		// A slot that lacks its record is left over: it has no project and was never used.
		claim := filepath.Join(slot.Path, claimFile)
		if info, err := os.Stat(claim); err == nil {
			project, _ := os.ReadFile(claim)
			slot.Project, slot.LastUsed = string(project), info.ModTime()
		}
		lease, err := lockSlot(slot.Path, 0)
		if slot.InUse = errors.Is(err, errBusy); err == nil {
			lease.Close()
		}
		slots = append(slots, slot)
	}
	return slots, nil
}

// Remove deletes the slot, unless a job has it.
func (s Slot) Remove() error {
	lease, err := lockSlot(s.Path, 0)
	if err != nil {
		return fmt.Errorf("cannot remove the cache %s: %w", filepath.Base(s.Path), err)
	}
	defer lease.Close()
	// Moved aside first, so that no job takes what is half gone.
	aside := filepath.Join(filepath.Dir(s.Path), "removed-"+rand.Text())
	if err := os.Rename(s.Path, aside); err != nil {
		return err
	}
	return store.RemoveTree(aside)
}
