package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"sylph-sbx/internal/filelock"
)

// SessionState is where a session stands in its life.
type SessionState string

// The states of a session. Lost is never stored: it is what a reader makes of
// an unfinished record whose supervisor is gone.
const (
	Queued  SessionState = "queued"
	Running SessionState = "running"
	Paused  SessionState = "paused"
	Done    SessionState = "done"
	Failed  SessionState = "failed"
	Stopped SessionState = "stopped"
	Lost    SessionState = "lost"
)

// hasSupervisor lists every state; the linter sees to that.
var hasSupervisor = map[SessionState]bool{
	Queued: true, Running: true, Paused: true,
	Done: false, Failed: false, Stopped: false, Lost: false,
}

// Ended reports whether nothing of the session runs any more.
func (s SessionState) Ended() bool { return !hasSupervisor[s] }

// SessionPhase is what a running session is busy with.
type SessionPhase string

// The phases of a running session.
const (
	PhaseClone   SessionPhase = "clone"
	PhaseSetup   SessionPhase = "setup"
	PhaseAgent   SessionPhase = "agent"
	PhaseWaiting SessionPhase = "waiting" // for the API
	PhaseIdle    SessionPhase = "idle"    // for a person
	PhaseVerify  SessionPhase = "verify"
	PhasePause   SessionPhase = "pause" // between the iterations of a loop
	PhaseHooks   SessionPhase = "hooks"
)

// Session is the record of one session. It holds no hook or webhook, and only the start of the brief.
type Session struct {
	Name        string       `json:"name"`
	Agent       string       `json:"agent"`
	Asked       string       `json:"asked,omitempty"` // the start of its brief
	State       SessionState `json:"state"`
	Phase       SessionPhase `json:"phase,omitempty"`
	Cause       string       `json:"cause"`
	ExitCode    *int         `json:"exit_code"`
	Detail      string       `json:"detail,omitempty"` // what it waits for, or why it ended
	Interactive bool         `json:"interactive"`
	Background  bool         `json:"background"`
	Profile     string       `json:"profile,omitempty"`
	Batch       string       `json:"batch,omitempty"` // the name of its --count
	Schedule    string       `json:"schedule,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	AckedAt   time.Time `json:"acked_at,omitzero"`
	Since     time.Time `json:"since,omitzero"`   // it has been in this phase, unless since its start
	NextAt    time.Time `json:"next_at,omitzero"` // the end of a loop's pause, or of a wait for the API
	Iteration int       `json:"iteration,omitempty"`
	Attempt   int       `json:"attempt,omitempty"`
	PID       int       `json:"pid,omitempty"` // of the supervisor, while it runs

	Cost
	MaxCostUSD      float64 `json:"max_cost_usd,omitempty"`
	EnforcedBy      string  `json:"enforced_by,omitempty"`  // of the latest sandbox that has ended
	WallSeconds     float64 `json:"wall_seconds,omitempty"` // that its sandboxes lasted
	CPUSeconds      float64 `json:"cpu_seconds"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`

	Workspace   Folder  `json:"workspace"`
	AgentState  Folder  `json:"agent_state"`
	Clones      []Clone `json:"repos"`
	Changed     bool    `json:"changed"` // the clones differed from their bases at the end
	PromptFile  string  `json:"prompt_file,omitempty"`
	BriefSHA256 string  `json:"brief_sha256,omitempty"`

	Round    Round     `json:"round,omitzero"`
	Verify   *Check    `json:"verify,omitempty"`
	Tampered []string  `json:"tampered,omitempty"` // protected files that it changed
	Refused  []Refusal `json:"refused,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// Cost is what was spent on a model.
type Cost struct {
	CostUSD        float64 `json:"cost_usd"`
	CostEstimated  bool    `json:"cost_estimated"`  // some model had no price
	CostEquivalent bool    `json:"cost_equivalent"` // a subscription paid for it
	Requests       int64   `json:"requests"`
	InputTokens    int64   `json:"input_tokens"` // cached ones included
	OutputTokens   int64   `json:"output_tokens"`
}

// Add counts more into c.
func (c *Cost) Add(more Cost) {
	c.CostUSD += more.CostUSD
	c.CostEstimated = c.CostEstimated || more.CostEstimated
	c.CostEquivalent = c.CostEquivalent || more.CostEquivalent
	c.Requests += more.Requests
	c.InputTokens += more.InputTokens
	c.OutputTokens += more.OutputTokens
}

// Folder is a host folder that a session's sandbox writes.
type Folder struct {
	Path   string `json:"path"`
	Volume string `json:"volume,omitempty"` // set if the folder outlives the session
	Dest   string `json:"dest,omitempty"`
}

// Clone is one repository in a session's workspace.
type Clone struct {
	Source string `json:"source"`
	Dir    string `json:"dir"`            // below the workspace; "." if it is the workspace
	Base   string `json:"base,omitempty"` // the commit that the session started from
	Ready  bool   `json:"ready"`

	Branch    string   `json:"branch,omitempty"`     // what --branch named
	HandedOff []string `json:"handed_off,omitempty"` // the clone's commits that the last handoff brought to the host
	Delivered []string `json:"delivered,omitempty"`  // where handoffs have put the host's branches

	// With --here, it is a copy of the checkout, and Base holds the uncommitted changes.
	Here    bool     `json:"here,omitempty"`
	Start   string   `json:"start,omitempty"`   // the checkout's HEAD
	Layers  []string `json:"layers,omitempty"`  // the ignored folders that are overlays on the checkout's
	Copied  bool     `json:"copied,omitempty"`  // the host has no overlays
	Applied string   `json:"applied,omitempty"` // the commit whose files the checkout got last
}

// Round is what the latest iteration of a loop has left for a person.
type Round struct {
	Cause    string    `json:"cause,omitempty"` // empty if it went well
	Detail   string    `json:"detail,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	Work     string    `json:"work,omitempty"`   // a hash of the session's diff, unless that is empty
	WorkAt   time.Time `json:"work_at,omitzero"` // when that last changed
}

// Check is the result of the latest --verify.
type Check struct {
	ExitCode int       `json:"exit_code"`
	Time     time.Time `json:"time"`
}

// Refusal is a host that the gateway did not let a session reach.
type Refusal struct {
	Host string    `json:"host"`
	Time time.Time `json:"time"`
}

// Failure is a hook or notifier that failed. It leaves the state alone.
type Failure struct {
	Detail string    `json:"detail"`
	Time   time.Time `json:"time"`
}

// SessionDir is the folder of one session's records. No sandbox sees it.
type SessionDir string

// Session returns the folder of the session called name.
func (d Dirs) Session(name string) SessionDir {
	return SessionDir(d.Sessions().Path(name))
}

// SessionWork returns the folder that holds a session's own clones and agent state.
func (d Dirs) SessionWork(name string) string { return d.Work().Path(name) }

// SessionNames lists the session folders, sorted.
func (d Dirs) SessionNames() ([]string, error) {
	entries, err := os.ReadDir(d.Sessions().Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// File returns the path of a file in the folder.
func (d SessionDir) File(name string) string { return filepath.Join(string(d), name) }

// RecordFile is the path of the session's record.
func (d SessionDir) RecordFile() string { return d.File("session.json") }

// Read returns the record as stored.
func (d SessionDir) Read() (Session, error) {
	record, err := ReadRecord[Session](d.RecordFile())
	if err == nil && record.Name == "" {
		err = fmt.Errorf("%s is damaged: it names no session", d.RecordFile())
	}
	return record, err
}

// Update applies change to the stored record, or to an empty one, and returns
// the result. Updates from several processes take turns.
func (d SessionDir) Update(change func(*Session)) (Session, error) {
	turn, err := filelock.Wait(context.Background(), string(d), filelock.Exclusive)
	if err != nil {
		return Session{}, err
	}
	defer turn.Close()
	record, err := d.Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record, err
	}
	change(&record)
	return record, WriteRecord(d.RecordFile(), record)
}
