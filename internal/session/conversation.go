package session

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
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

// recall returns the conversation to continue, or why there is to be a fresh
// one. Both are empty the first time.
func (m Manager) recall(s *setup, record store.Session, fresh bool) (id, whyFresh string) {
	last, err := store.ReadRecord[conversation](m.conversationFile(record))
	if err != nil || !s.agent.Converses() {
		return "", ""
	}
	if why := last.whyFresh(s.brief, fresh, s.agent.HasConversation(record.AgentState.Path, last.ID), now()); why != "" {
		return "", why
	}
	return last.ID, ""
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

// promptParts are what a turn's prompt is made from.
type promptParts struct {
	brief    string
	followUp string // from resume --prompt
	red      string // the output of a failed --verify
}

// promptFor returns the prompt of a turn. An agent that continues a conversation
// has the brief already, and gets it again only if it needs something to go on.
func (p promptParts) promptFor(record store.Session, continues bool) string {
	if record.Agent == "shell" {
		return cmp.Or(p.followUp, p.brief) // a script, which nothing may be added to
	}
	var red string
	if p.red != "" {
		red = "The check of your work failed. Find the cause and fix that first. Its output ends:\n\n" + p.red
	}
	if continues && (record.Interactive || red != "" || p.followUp != "") {
		p.brief = ""
	}
	return strings.Join(slices.DeleteFunc([]string{p.brief, red, p.followUp}, isBlank), "\n\n")
}
