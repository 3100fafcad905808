package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// maxNews is how much of one transcript a look takes in. A longer line is passed over.
const maxNews = 8 << 20

// Entry is a step of an interactive conversation. Any field may be empty.
type Entry struct {
	Shown   string // for a log, as plain text
	Asked   string // by the person
	Answer  string // the agent's words
	Resting bool   // the agent has ended its turn
	// Failure is set if it has done so on an error, and is what the error's words tell.
	Failure *gateway.Trouble
}

// Transcript follows what an interactive CLI keeps of its conversations, since
// its screen holds only a part, and none for long.
type Transcript struct {
	vendor *vendor
	state  string
	read   map[string]int64
}

// Follow starts at the present end of the transcripts in a state folder.
func (a *Agent) Follow(stateDir string) *Transcript {
	t := &Transcript{a.vendor, stateDir, map[string]int64{}}
	t.each(func(_ stateFolder, name string, size int64) { t.read[name] = size })
	return t
}

func (t *Transcript) each(visit func(state stateFolder, name string, size int64)) {
	if t.vendor == nil {
		return
	}
	state, err := openState(t.state)
	if err != nil {
		return
	}
	defer state.Close()
	names, _ := fs.Glob(state.FS(), t.vendor.transcripts)
	for _, name := range names {
		if info, err := state.Lstat(name); err == nil {
			visit(state, name, info.Size())
		}
	}
}

// News returns the entries that have been added since the last call.
func (t *Transcript) News() (entries []Entry) {
	room := int64(maxNews)
	t.each(func(state stateFolder, name string, size int64) {
		if size <= t.read[name] || room < maxNews/2 {
			return
		}
		file, err := untrusted.Open(state.OpenFile, name)
		if err != nil {
			return
		}
		defer file.Close()
		news, _ := io.ReadAll(io.NewSectionReader(file, t.read[name], room))
		if whole := bytes.LastIndexByte(news, '\n') + 1; whole > 0 || len(news) < maxNews {
			news = news[:whole]
		}
		t.read[name], room = t.read[name]+int64(len(news)), room-int64(len(news))
		for line := range bytes.Lines(news) {
			if entry := t.vendor.entry(line); entry != (Entry{}) {
				if entry.Asked != "" {
					entry.Shown = "user: " + entry.Asked
				}
				entry.Shown = strings.TrimRight(text.Plain(entry.Shown), "\n")
				entries = append(entries, entry)
			}
		}
	})
	return entries
}

// words reads content that is a string, or a list of blocks with text.
func words(content json.RawMessage) (all string) {
	var blocks []struct{ Text string }
	if json.Unmarshal(content, &all) != nil && decode(content, &blocks) {
		for _, block := range blocks {
			all += block.Text
		}
	}
	return all
}

func claudeEntry(line []byte) Entry {
	var l struct {
		Type                string
		IsMeta, IsSidechain bool
		IsAPIErrorMessage   bool
		APIErrorStatus      int
		Attachment          struct{ Prompt json.RawMessage } // what was typed in mid-turn
		Message             struct {
			Content json.RawMessage
			Stop    string `json:"stop_reason"`
		}
	}
	if !decode(line, &l) || l.IsMeta || l.IsSidechain {
		return Entry{}
	}
	e, _ := parseClaude(line)
	switch l.Type {
	case "attachment":
		return Entry{Asked: words(l.Attachment.Prompt)}
	case "user":
		return Entry{Asked: words(l.Message.Content), Shown: e.shown}
	case "assistant":
		if l.IsAPIErrorMessage {
			return Entry{Shown: "! " + e.shown, Answer: e.message, Resting: true, Failure: new(gateway.TroubleOf(l.APIErrorStatus, e.message))}
		}
		return Entry{Shown: e.shown, Answer: e.message, Resting: l.Message.Stop == "end_turn" && e.message != ""}
	}
	return Entry{}
}

func codexEntry(line []byte) Entry {
	var l struct {
		Payload struct {
			Type  string
			Error struct{ Message string }
			Item  struct {
				Type    string
				Content json.RawMessage
				Command []string
				Output  string `json:"aggregated_output"`
			}
		}
	}
	decode(line, &l)
	switch item := l.Payload.Item; strings.TrimSpace(l.Payload.Type + " " + item.Type) {
	case "item_completed UserMessage":
		return Entry{Asked: words(item.Content)}
	case "item_completed AgentMessage":
		return Entry{Shown: words(item.Content), Answer: words(item.Content)}
	case "item_completed CommandExecution":
		return Entry{Shown: showCall("run", text.Quote(item.Command...)) + "\n" + showOutput(item.Output)}
	case "task_complete", "turn_aborted":
		if problem := l.Payload.Error.Message; problem != "" {
			return Entry{Shown: "! " + problem, Answer: problem, Resting: true, Failure: new(gateway.TroubleOf(codexStatus(problem), problem))}
		}
		return Entry{Resting: true}
	}
	return Entry{}
}
