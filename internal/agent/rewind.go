package agent

import (
	"io"
	"io/fs"
	"strings"
	"time"

	"sylph-sbx/internal/untrusted"
)

// Rewind returns the arguments that make a headless turn go on from where a
// conversation was at a time, in a copy of it. It returns nil if the CLI has none.
func (a *Agent) Rewind(stateDir, conversation string, at time.Time) []string {
	if a.vendor == nil || a.vendor.rewind == nil || conversation == "" {
		return nil
	}
	state, err := openState(stateDir)
	if err != nil {
		return nil
	}
	defer state.Close()
	names, _ := fs.Glob(state.FS(), a.vendor.transcripts)
	for _, name := range names {
		if !strings.HasSuffix(name, conversation+".jsonl") {
			continue
		}
		if transcript, err := untrusted.Open(state.OpenFile, name); err == nil {
			defer transcript.Close()
			return a.vendor.rewind(transcript, at)
		}
	}
	return nil
}

func rewindClaude(transcript io.Reader, at time.Time) []string {
	var last string
	lines := &lineWriter{each: func(line []byte) error {
		var l struct {
			Type, UUID  string
			Timestamp   time.Time
			IsSidechain bool
		}
		if decode(line, &l) && (l.Type == "user" || l.Type == "assistant") && !l.IsSidechain && !l.Timestamp.After(at) && isConversation(l.UUID) {
			last = l.UUID
		}
		return nil
	}}
	if _, err := io.Copy(lines, transcript); err != nil || lines.Close() != nil || last == "" {
		return nil
	}
	return []string{"--fork-session", "--resume-session-at=" + last}
}
