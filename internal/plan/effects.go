package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/public"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// An Effect is a change to the host that a job needs. Only job.Start performs one.
type Effect interface {
	fmt.Stringer // as --dry-run says it
	// makes returns the folders that mounts may count on afterwards.
	makes() []folder
}

// MakeFolder makes a private folder and its parents.
type MakeFolder struct{ Path, Why string }

func (e MakeFolder) String() string  { return "make " + text.Path(e.Path) + ", " + e.Why }
func (e MakeFolder) makes() []folder { return []folder{{path: e.Path}} }

// MakeFile makes an empty file below a folder that jobs can write, unless one is there.
type MakeFile struct{ Dir, Name, Why string }

func (e MakeFile) String() string {
	return "make " + text.Path(filepath.Join(e.Dir, e.Name)) + ", " + e.Why
}
func (e MakeFile) makes() []folder { return []folder{{path: filepath.Join(e.Dir, e.Name)}} }

// MakeScratch makes folders on disk that go with the job. Mounts name them as their
// Upper, below Path, which stands for the job's own folder. Where the state folder
// is full, remote or noexec, those mounts are memory instead.
type MakeScratch struct{ Path string }

func (MakeScratch) String() string  { return "make scratch folders, which go with the job" }
func (MakeScratch) makes() []folder { return nil }

// WriteState replaces a small file of the state folder, whose loss, as on a full disk, is harmless.
type WriteState struct {
	Path string
	Data []byte
	What string
}

func (e WriteState) String() string { return "remember " + e.What }
func (WriteState) makes() []folder  { return nil }

// RecordMasks changes the list of the .env files that jobs have not seen.
type RecordMasks struct{ Added, Released []string }

func (RecordMasks) String() string  { return "remember which .env files are masked" }
func (RecordMasks) makes() []folder { return nil }

// UseVolume makes a volume, and marks it as in use.
type UseVolume struct{ Name, Path string }

func (e UseVolume) String() string  { return "use the volume " + e.Name }
func (e UseVolume) makes() []folder { return []folder{{path: e.Path}} }

// UseFolder keeps a folder from being cleaned away.
type UseFolder struct{ Path string }

func (e UseFolder) String() string { return "mark " + text.Path(e.Path) + " as in use" }
func (UseFolder) makes() []folder  { return nil }

// ShareLock makes the file of a lock.
type ShareLock struct{ Name, Path string }

func (e ShareLock) String() string  { return "share the lock " + e.Name }
func (e ShareLock) makes() []folder { return []folder{{path: e.Path}} }

// CopyPublic brings a copy of the system's files up to date. Mounts name it by
// Path, which stands for the copy that is current at the start.
type CopyPublic struct {
	Path string
	public.Copy
}

func (e *CopyPublic) String() string { return "bring the copy of " + e.From + " up to date" }

func (e *CopyPublic) makes() []folder {
	return []folder{{path: e.Path, like: e.From, original: e.Original}}
}

// LeaseCaches takes a free slot of the project's caches. Mounts has one for each
// cache, in the first slot, which stands for the one that is taken.
type LeaseCaches struct {
	Caches []cache.Cache
	Mounts []overlay.Mount
}

func (LeaseCaches) String() string { return "take a free slot of the project's caches" }

func (e LeaseCaches) makes() (folders []folder) {
	for _, m := range e.Mounts {
		folders = append(folders, folder{path: cmp.Or(m.Upper, m.Source)})
	}
	return folders
}

// A Layer takes a job's writes to its project.
type Layer interface {
	// Folders returns where the writes go, and an overlay's scratch folder. It makes nothing.
	Folders() (upper, scratch string)
	// Open readies them, and returns a lock that must last as long as the mounts.
	Open(OpenLayer) (*os.File, error)
}

// OpenLayer readies a copy-on-write layer.
type OpenLayer struct {
	Layer       Layer
	Project     string
	Overlay     bool     // else the layer is filled up to a whole copy
	MountPoints []string // below the project, relative to it
}

func (e OpenLayer) String() string {
	if e.Overlay {
		return "open a layer on the project"
	}
	return "copy the project into a layer"
}

func (e OpenLayer) makes() []folder {
	upper, _ := e.Layer.Folders()
	if e.Overlay {
		return []folder{{path: upper}}
	}
	return []folder{{path: upper, like: e.Project}}
}

// SeedAgent writes what an agent's CLI needs in its state folder.
type SeedAgent struct {
	Agent *agent.Agent
	Turn  agent.Turn
}

func (e SeedAgent) String() string { return "prepare the state of " + e.Agent.Name }
func (SeedAgent) makes() []folder  { return nil }
