// Package cache keeps what a project's jobs download and build, apart from the
// host's own caches and from other projects.
//
// Where a cache is a plain folder, all of a project's jobs share it, as they would
// outside. But two overlays must not write to one folder, so a project has a pool of
// slots: a job writes to the first free one, and reads the others.
package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	plainFolder = "plain" // in the first slot; it holds a cache that is no overlay
	lockEnding  = ".lock"
	maxLayers   = 8 // slots that a job reads; the kernel takes a page of options
)

// Cache is a folder in which a tool keeps what it can fetch or build again.
type Cache struct {
	Name string // names the project's folder for it
	Host string // the host's copy, which is only read; it may be absent or empty
	Dest string // where the tool looks, in the sandbox
	// Lockfiles name the parts of Host to copy where there are no overlays.
	Lockfiles []string
	// Lock is a file of the sandbox by which the tool keeps others out of Dest.
	Lock string
}

// Lease is one job's hold on a slot.
type Lease struct {
	Layers []overlay.Mount // the planned overlays, in this slot
	// Lock must stay open in some process until the mounts are gone. It may be
	// written to.
	Lock *os.File

	claim *os.File
}

// Mounts returns the mounts of a job that runs alone. It makes nothing.
func Mounts(dirs store.Dirs, project string, caches []Cache, canLayer func(lower string) bool) (mounts []overlay.Mount) {
	for _, c := range caches {
		m := c.mount(slotPath(dirs, project, 0), canLayer(c.Host))
		mounts = append(mounts, m)
		if m.Kind == overlay.Writable && c.Lock != "" {
			m.Source, m.Dest, m.CopyOf, m.Exempt = m.Source+lockEnding, c.Lock, "", true
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// Take leases a slot of the project's pool, and readies it for what Mounts returned.
func Take(dirs store.Dirs, project string, caches []Cache, planned []overlay.Mount) (*Lease, error) {
	lease, slot, err := takeSlot(dirs, project)
	if err != nil {
		return nil, fmt.Errorf("cannot take a cache folder: %w", err)
	}
	for _, c := range caches {
		m := planned[slices.IndexFunc(planned, func(m overlay.Mount) bool { return m.Dest == c.Dest })]
		if m.Kind == overlay.Layered {
			m = c.mount(slot, true)
			m.Between = c.otherLayers(dirs, project, m.Upper)
			lease.Layers = append(lease.Layers, m)
			err = errors.Join(os.MkdirAll(m.Upper, 0o755), os.MkdirAll(m.Scratch, 0o700))
		} else {
			err = c.preparePlain(m.Source, filepath.Base(slot))
		}
		if err != nil {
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

// otherLayers returns what the project's other jobs have written, lowest first. The
// plain folder keeps the project warm when the host gets a cache of its own.
func (c Cache) otherLayers(dirs store.Dirs, project, own string) []string {
	layers := []string{c.mount(slotPath(dirs, project, 0), false).Source}
	for number := maxLayers - 1; number >= 0; number-- {
		layers = append(layers, c.mount(slotPath(dirs, project, number), true).Upper)
	}
	return slices.DeleteFunc(layers, func(layer string) bool { return layer == own || !host.Exists(layer) })
}

func (c Cache) preparePlain(dir, slot string) error {
	err := os.MkdirAll(dir, 0o755)
	if err == nil && c.Lock != "" {
		err = os.WriteFile(dir+lockEnding, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return c.seed(dir, ".partial-"+slot)
}
