package store

import "time"

// Step is the work of a session between two requests to its model.
type Step struct {
	Number  int       `json:"step"`
	Time    time.Time `json:"time"`
	CostUSD float64   `json:"cost_usd"` // of the session until then
	Files   int       `json:"files_changed"`
	Paths   []string  `json:"paths"` // the first of those
	Bytes   int64     `json:"size_bytes"`
	Did     string    `json:"did"`               // the agent's last call of a tool
	Missing string    `json:"missing,omitempty"` // why its checkpoint was not taken

	Conversation string       `json:"conversation,omitempty"`
	Clones       []Checkpoint `json:"repos,omitempty"`
}

// Checkpoint is one clone at a step.
type Checkpoint struct {
	Head string `json:"head"` // its last commit; empty if it had none
	Work string `json:"work"` // a commit of all its files
	Tree string `json:"tree"`
}

// Steps has a session's steps.
func (d SessionDir) Steps() Journal[Step] {
	return Journal[Step]{Lines{d.File("steps.jsonl"), journalLimit}}
}
