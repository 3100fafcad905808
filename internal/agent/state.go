package agent

import (
	"io/fs"
	"os"
	"strings"
	"time"

	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// statePath is where an agent finds its state folder.
const statePath = "/run/sylph-sbx/agent"

const (
	promptName = "sylph-prompt"
	promptPath = statePath + "/" + promptName

	maxStateFile = 32 << 20
	uuidShape    = "00000000-0000-0000-0000-000000000000"
)

// StateMount shows a folder of the host as the agent's state folder.
func StateMount(dir string) overlay.Mount {
	return overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Writable, Source: dir, Dest: statePath, Rule: "agent state"}
}

// stateFolder may hold links, pipes and folders under any name: an agent wrote it.
type stateFolder struct{ *os.Root }

func openState(dir string) (stateFolder, error) {
	root, err := os.OpenRoot(dir)
	return stateFolder{root}, err
}

// read returns a regular file's content, and nothing for anything else.
func (s stateFolder) read(name string) []byte {
	data, _ := untrusted.Head(s.OpenFile, name, maxStateFile)
	return data
}

func (s stateFolder) write(name string, data []byte) error {
	return untrusted.Replace(s.Root, name, data)
}

// Conversation returns the newest conversation in a state folder and the time
// of its last change. The id is empty if there is none.
func (a *Agent) Conversation(stateDir string) (id string, last time.Time) {
	for other, changed := range a.conversations(stateDir) {
		if changed.After(last) {
			id, last = other, changed
		}
	}
	return id, last
}

// HasConversation reports whether the state folder holds that conversation.
func (a *Agent) HasConversation(stateDir, id string) bool {
	_, ok := a.conversations(stateDir)[id]
	return ok
}

func (a *Agent) conversations(stateDir string) map[string]time.Time {
	if a.vendor == nil {
		return nil
	}
	state, err := openState(stateDir)
	if err != nil {
		return nil
	}
	defer state.Close()
	found := map[string]time.Time{}
	names, _ := fs.Glob(state.FS(), a.vendor.transcripts)
	for _, name := range names {
		stem := strings.TrimSuffix(name, ".jsonl")
		id := stem[max(0, len(stem)-len(uuidShape)):]
		if info, err := state.Lstat(name); err == nil && info.Mode().IsRegular() && isConversation(id) {
			found[id] = info.ModTime()
		}
	}
	return found
}

// isConversation admits only a UUID, since the id comes from an agent and goes
// into a command line.
func isConversation(id string) bool {
	return uuidShape == strings.Map(func(r rune) rune {
		if strings.ContainsRune("123456789abcdef", r) {
			return '0'
		}
		return r
	}, id)
}
