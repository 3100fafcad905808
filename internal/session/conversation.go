package session

import (
	"fmt"
	"path/filepath"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// recentFor is how long after its last turn a conversation is continued.
const recentFor = 24 * time.Hour

// conversation says which brief the agent's latest conversation began with.
// The agent cannot reach it, so it cannot hold on to an old brief.
type conversation struct {
	ID          string    `json:"id"`
	BriefSHA256 string    `json:"brief_sha256"`
	Time        time.Time `json:"time"` // of its last turn
}

// conversationFile lasts as long as the transcripts do.
func (m Manager) conversationFile(record store.Session) string {
	if volume := record.AgentState.Volume; volume != "" {
		return filepath.Join(m.Dirs.State, "conversations", volume+".json")
	}
	return m.Dirs.Session(record.Name).File("conversation.json")
}

// Recall returns the conversation to continue, or why there is to be a fresh
// one. Both are empty the first time.
func (m Manager) Recall(s *Setup, record store.Session, fresh bool) (id, whyFresh string) {
	last, err := store.ReadRecord[conversation](m.conversationFile(record))
	if err != nil || !s.Agent.Converses() {
		return "", ""
	}
	if why := last.whyFresh(s.Brief, fresh, s.Agent.HasConversation(record.AgentState.Path, last.ID), now()); why != "" {
		return "", why
	}
	return last.ID, ""
}

// Remember notes the conversation that the agent is in, if it has named one.
func (m Manager) Remember(s *Setup, record store.Session, id string) error {
	if id == "" {
		return nil
	}
	return store.WriteRecord(m.conversationFile(record), conversation{id, hashBrief(s.Brief), now()})
}

// whyFresh returns the reason not to continue c, or "" if there is none.
func (c conversation) whyFresh(brief string, asked, hasTranscript bool, at time.Time) string {
	switch {
	case asked:
		return "that was asked for"
	case c.BriefSHA256 != hashBrief(brief):
		return "the brief has changed"
	case at.Sub(c.Time) > recentFor:
		return fmt.Sprintf("the last one ended %s ago", text.Duration(at.Sub(c.Time)))
	case !hasTranscript:
		return "the last one's transcript is gone"
	}
	return ""
}
