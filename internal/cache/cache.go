// Package cache keeps what a project's jobs download and build, apart from the
// host's own caches and from other projects.
//
// A project has a pool of slots. A job takes the first free one, so runs in
// turn share one and runs at once never write to the same folder.
package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// plainFolder holds a cache that is no overlay.
const plainFolder = "plain"

// Cache is a folder in which a tool keeps what it can fetch or build again.
type Cache struct {
	Name string // names the project's folder for it
	Host string // the host's copy, which is only read; it may be absent or empty
	Dest string // where the tool looks, in the sandbox
	// Lockfiles name the parts of Host to copy where there are no overlays.
	Lockfiles []string
}

// Lease is one job's hold on a slot.
type Lease struct {
	Slot   string
	Mounts []overlay.Mount
	// Lock must stay open in some process until the mounts are gone. It may be
	// written to.
	Lock *os.File

	claim *os.File
}

// Mounts returns a mount for each cache, in the project's first slot. It makes nothing.
func Mounts(dirs store.Dirs, project string, caches []Cache, canLayer func(lower string) bool) (mounts []overlay.Mount) {
	for _, c := range caches {
		mounts = append(mounts, c.mount(FirstSlot(dirs, project), canLayer(c.Host)))
	}
	return mounts
}

// FirstSlot returns the slot of a job that runs alone.
func FirstSlot(dirs store.Dirs, project string) string { return slotPath(dirs, project, 0) }

// Take leases a slot of the project's pool, and readies it for what Mounts returned.
func Take(dirs store.Dirs, project string, caches []Cache, planned []overlay.Mount) (*Lease, error) {
	lease, slot, err := takeSlot(dirs, project)
	if err != nil {
		return nil, fmt.Errorf("cannot take a cache folder: %w", err)
	}
	lease.Slot = slot
	for i, c := range caches {
		lease.Mounts = append(lease.Mounts, c.mount(slot, planned[i].Kind == overlay.Layered))
		if err := c.prepare(lease.Mounts[i]); err != nil {
			lease.Close()
			return nil, text.Hint(fmt.Errorf("cannot prepare the %s cache: %w", c.Name, err),
				"sylph-sbx clean frees space; data-dir in the config moves caches to another disk")
		}
	}
	return lease, nil
}

// Close gives the slot up. It is free once every copy of Lock is closed too.
func (l *Lease) Close() error {
	return errors.Join(l.Lock.Close(), l.claim.Close())
}

func (c Cache) mount(slot string, layered bool) overlay.Mount {
	dir := filepath.Join(slot, c.Name)
	// Optional, so that a cache under never-mount is left out and stops nothing.
	m := overlay.Mount{Phase: overlay.Work, Dest: c.Dest, Optional: true, Rule: c.Name + " cache"}
	if layered {
		m.Kind, m.Source = overlay.Layered, c.Host
		m.Upper, m.Scratch = filepath.Join(dir, "upper"), filepath.Join(dir, "work")
		return m
	}
	m.Kind, m.Source = overlay.Writable, filepath.Join(dir, plainFolder)
	m.CopyOf, m.Exempt = c.Host, c.Host == ""
	return m
}

func (c Cache) prepare(m overlay.Mount) error {
	if m.Kind == overlay.Layered {
		// The project stays warm when the host gets a cache of its own, or overlays.
		if !host.Exists(m.Upper) {
			_ = os.Rename(filepath.Join(m.Upper, "..", plainFolder), m.Upper) // there may be none
		}
		return errors.Join(os.MkdirAll(m.Upper, 0o755), os.MkdirAll(m.Scratch, 0o700))
	}
	if err := os.MkdirAll(m.Source, 0o755); err != nil {
		return err
	}
	return c.seed(m.Source)
}
