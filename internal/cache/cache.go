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
	"sync"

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
	Mounts []overlay.Mount
	// Lock must stay open in some process until the mounts are gone. It may be
	// written to.
	Lock *os.File

	claim *os.File
}

// Take leases a slot of the project's pool and returns the mounts for caches.
func Take(dirs store.Dirs, project string, caches []Cache, overlays bool) (*Lease, error) {
	lease, slot, err := takeSlot(dirs, project)
	if err != nil {
		return nil, fmt.Errorf("cannot take a cache folder: %w", err)
	}
	lease.Mounts = mountsIn(slot, caches, overlays)
	for i, c := range caches {
		if err := c.prepare(lease.Mounts[i]); err != nil {
			lease.Close()
			return nil, text.Hint(fmt.Errorf("cannot prepare the %s cache: %w", c.Name, err),
				"sylph-sbx clean frees space; data-dir in the config moves caches to another disk")
		}
	}
	return lease, nil
}

// Preview returns the mounts that Take gives a job that runs alone, but makes nothing.
func Preview(dirs store.Dirs, project string, caches []Cache, overlays bool) []overlay.Mount {
	mounts := mountsIn(slotPath(dirs, project, 0), caches, overlays)
	for i, m := range mounts {
		if m.Kind == overlay.Writable && !host.Exists(m.Source) {
			mounts[i] = overlay.Mount{Phase: m.Phase, Kind: overlay.Folder, Dest: m.Dest, Rule: m.Rule + ", made on first use"}
		}
	}
	return mounts
}

// Close gives the slot up. It is free once every copy of Lock is closed too.
func (l *Lease) Close() error {
	return errors.Join(l.Lock.Close(), l.claim.Close())
}

func mountsIn(slot string, caches []Cache, overlays bool) (mounts []overlay.Mount) {
	table := sync.OnceValue(host.Mounts)
	for _, c := range caches {
		layered := false
		if info, err := os.Stat(c.Host); overlays && err == nil && info.IsDir() {
			lower, err := overlay.Resolve(c.Host)
			layered = err == nil && !table().HasBelow(lower)
		}
		mounts = append(mounts, c.mount(slot, layered))
	}
	return mounts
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
