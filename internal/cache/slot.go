package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/host"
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

func slotPath(dirs store.Dirs, project string, number int) string {
	return dirs.Caches().Path(fmt.Sprintf("%s.%d", store.ProjectKey(project), number))
}

func takeSlot(dirs store.Dirs, project string) (*Lease, string, error) {
	for number := range maxSlots {
		slot := slotPath(dirs, project, number)
		if err := dirs.Caches().Make(filepath.Base(slot)); err != nil {
			return nil, "", err
		}
		lease, err := lockSlot(slot, unmountWait)
		if errors.Is(err, filelock.ErrBusy) || errors.Is(err, fs.ErrNotExist) { // or it was just removed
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
	claim, err := filelock.Try(filepath.Join(slot, claimFile), filelock.Create, 0)
	if err != nil {
		return nil, err
	}
	mounted, err := filelock.Try(filepath.Join(slot, mountedFile), filelock.Create, wait)
	if err != nil {
		claim.Close()
		return nil, err
	}
	return &Lease{Lock: mounted, claim: claim}, nil
}

// Slot describes one folder of a project's pool.
type Slot struct {
	Path     string
	Project  string
	LastUsed time.Time
	InUse    bool

	pool store.Area
}

// Slots lists the slots of every project.
func Slots(dirs store.Dirs) ([]Slot, error) {
	names, err := dirs.Caches().Names()
	var slots []Slot
	for _, name := range names {
		slot := Slot{Path: dirs.Caches().Path(name), pool: dirs.Caches()}
		// A slot that lacks its record is left over: it has no project and was never used.
		claim := filepath.Join(slot.Path, claimFile)
		if info, err := os.Stat(claim); err == nil {
			project, _ := os.ReadFile(claim)
			slot.Project, slot.LastUsed = string(project), info.ModTime()
		}
		slot.InUse = poolInUse(slot.Path)
		slots = append(slots, slot)
	}
	return slots, err
}

// poolInUse reports whether a job has any slot of that slot's project, and so reads it.
func poolInUse(slot string) bool {
	pool := strings.TrimRight(slot, "0123456789")
	held := func(slot string) bool {
		return filelock.Held(filepath.Join(slot, claimFile)) || filelock.Held(filepath.Join(slot, mountedFile))
	}
	for number := 0; number < maxLayers || host.Exists(pool+strconv.Itoa(number)); number++ {
		if held(pool + strconv.Itoa(number)) {
			return true
		}
	}
	return held(slot)
}

// Remove deletes the slot, unless a job of its project runs.
func (s Slot) Remove() error {
	if poolInUse(s.Path) {
		return fmt.Errorf("cannot remove the cache %s: %w", filepath.Base(s.Path), filelock.ErrBusy)
	}
	lease, err := lockSlot(s.Path, 0)
	if err != nil {
		return fmt.Errorf("cannot remove the cache %s: %w", filepath.Base(s.Path), err)
	}
	defer lease.Close()
	return s.pool.Remove(filepath.Base(s.Path))
}

// Forget removes the caches of a project that is going. One that a job still has
// is left for clean.
func Forget(dirs store.Dirs, project string) {
	for number := range maxSlots {
		slot := slotPath(dirs, project, number)
		if !dirs.Caches().Owns(filepath.Base(slot)) {
			return
		}
		if lease, err := lockSlot(slot, unmountWait); err == nil {
			_ = dirs.Caches().Remove(filepath.Base(slot))
			lease.Close()
		}
	}
}
