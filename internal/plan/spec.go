package plan

import (
	"slices"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/seccomp"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/scope"
)

// Spec is the sandbox and its command. It names secrets, and holds a value only in a type that
// prints redacted.
type Spec struct {
	Argv    []string
	Dir     string // inside the sandbox
	PWD     string // another way to Dir, through symlinks; or empty
	Project string // the host's folder that the job works on, if any
	Session string
	Profile string

	Host  *host.Facts
	Dirs  store.Dirs
	Bwrap host.Bwrap

	CapsOnly bool // there is no sandbox, and Mounts only say so
	Pipes    []Pipe
	Mounts   []overlay.Mount
	// For audits: masked files that the job may open, and config files of git's that it may lock.
	WatchOpens, WatchLocks []string

	Env       []config.EnvVar // a later entry wins
	GitConfig []GitSetting
	Worktrees []string // the folders in which git keeps the records of linked worktrees

	Limits  scope.Limits
	Budget  scope.Limits // zero leaves the budget as the last job set it
	Enforce config.Enforce
	KillOne bool          // a memory kill ends one process, not the job
	Pace    bool          // hold parts of the job back near its memory cap
	MinFree int64         // the floor of each disk: 0 suits its size, and NoFloor is none
	Timeout time.Duration // for Run; who calls Exec sets each Command's own

	Queue      bool
	Locks      []string
	ShareLocks []string

	Network  gateway.Policy
	Model    *gateway.Model // the API of an agent, if it passes the gateway
	Syscalls seccomp.Options
	UID, GID int // inside the sandbox
}

// NoFloor is the MinFree of a job that may fill a disk.
const NoFloor = -1

// A Pipe is a descriptor that sylph-sbx has inherited, and passes on under the same number.
type Pipe struct {
	Number int
	Way    Way
}

// Way says where data may flow through a Pipe.
type Way string

// The ways.
const (
	Inward   Way = "inward"
	Outward  Way = "outward"
	BothWays Way = "both ways"
)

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
			if dir, err := s.Host.Resolve(m.Source); err == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
