// Package plan is what policy decides and job carries out. A plan is final:
// --dry-run prints it, and job.Start adds nothing to it.
package plan

import (
	"fmt"
	"os"

	"sylph-sbx/internal/config"
	"sylph-sbx/overlay"
	"sylph-sbx/scope"
)

// Plan is a job to start.
type Plan struct {
	Spec        Spec
	Effects     []Effect // what job.Start does to the host, in order
	Notes       []Note   // to tell before the run
	Audits      []Audit  // to run after it
	Inspections []Inspection
}

// Level says how much a note matters.
type Level int

// The levels. --quiet keeps only warnings.
const (
	Notice Level = iota
	Hint
	Warning
)

// Note is a line for the user.
type Note struct {
	Level Level
	Text  string
}

func (n Note) String() string { return [...]string{"", "hint: ", "warning: "}[n.Level] + n.Text }

// Noticef returns a note that states a fact.
func Noticef(format string, args ...any) Note { return Note{Notice, fmt.Sprintf(format, args...)} }

// Hintf returns a note that names a way out.
func Hintf(format string, args ...any) Note { return Note{Hint, fmt.Sprintf(format, args...)} }

// Warningf returns a note about a risk or a loss.
func Warningf(format string, args ...any) Note { return Note{Warning, fmt.Sprintf(format, args...)} }

// An Audit says what the user should know once the job's processes are gone.
type Audit func(Outcome) []Note

// An Inspection is an Audit of a job whose one command has exited, and whose
// sandbox still stands. It reads the sandbox through root.
type Inspection func(_ Outcome, root *os.Root) []Note

// Outcome is what audits know of a job that has ended.
type Outcome struct {
	View    *overlay.View // that the job had
	Failed  bool          // its one command exited by itself, and not with 0
	Refused []string      // the HOST:PORTs that the gateway kept it from
	Made    []string      // the folders that we made in it during the run
	Touched []string      // those of WatchOpens and WatchLocks that it tried to use
}

// ConfinementPath is in a folder that only root could make on a host, so unlike
// a variable it is never there by accident.
const ConfinementPath = "/run/sylph-sbx/job.json"

// LockDir shows a job the locks that it shares.
const LockDir = "/run/sylph-sbx/locks/"

// Confinement is what holds inside a sandbox, for a sylph-sbx that is run there.
type Confinement struct {
	Profile    string
	Limits     scope.Limits
	EnforcedBy config.Enforce
	Net        config.NetMode
	Locks      []string // that the job holds throughout
}
