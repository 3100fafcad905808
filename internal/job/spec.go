// Package job is the one launcher: it turns a Spec into a running sandbox, with
// its locks, caps and network, and tells why each process in it ended.
package job

import (
	"os"
	"slices"
	"time"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// Spec is plain data. It names secrets, and holds a value only in a type that
// prints redacted.
type Spec struct {
	Argv    []string
	Dir     string // inside the sandbox
	Project string // the host's folder that the job works on, if any
	Session string
	Profile string

	Dirs  store.Dirs
	Bwrap host.Bwrap

	Mounts  []overlay.Mount
	Caches  []cache.Cache
	Volumes []string // made, and marked as in use
	InUse   []string // folders that a shared flock keeps from being cleaned away

	Env       []config.EnvVar // a later entry wins
	GitConfig []GitSetting

	Limits  scope.Limits
	Budget  scope.Limits // zero leaves the budget as the last job set it
	Enforce config.Enforce
	KillOne bool          // a memory kill ends one process, not the job
	Timeout time.Duration // for Run; who calls Exec sets each Command's own

	Queue      bool
	Locks      []string
	ShareLocks []string

	Network  gateway.Policy
	Syscalls sandbox.Syscalls
	UID, GID int // inside the sandbox
}

// GitSetting reaches git through its environment, above every config file.
type GitSetting struct{ Key, Value string }

// Untrusted returns the host folders that this job, or an earlier one, can write.
func (s *Spec) Untrusted() []string {
	dirs := []string{s.Dirs.Data}
	if s.Project != "" {
		dirs = append(dirs, s.Project)
	}
	for _, m := range s.Mounts {
		if m.Kind == overlay.Writable && !slices.Contains(dirs, m.Source) {
			if dir, err := overlay.Resolve(m.Source); err == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// Preview returns what the job would see, and makes nothing.
func (s *Spec) Preview() (*overlay.View, error) {
	planned := *s
	planned.Mounts = slices.Clone(s.Mounts)
	for i, m := range s.Mounts {
		isVolume := slices.ContainsFunc(s.Volumes, func(name string) bool { return overlay.Within(s.Dirs.VolumePath(name), m.Source) })
		if _, err := os.Lstat(m.Source); isVolume && err != nil {
			planned.Mounts[i] = overlay.Mount{Phase: m.Phase, Kind: overlay.Folder, Dest: m.Dest, Rule: m.Rule + ", made on first use"}
		}
	}
	return planned.view(cache.Preview(s.Dirs, s.Project, s.Caches, s.Bwrap.CanLayer(s.Dirs.Data))...)
}

// view composes the spec's mounts with those that are known only at the start.
func (s *Spec) view(more ...overlay.Mount) (*overlay.View, error) {
	return overlay.Compose(slices.Concat(s.Mounts, more), s.Untrusted()...)
}
