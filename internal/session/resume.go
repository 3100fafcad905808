package session

import (
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

// Again says how a session is to go on.
type Again struct {
	// Flags are added to those of the spawn, for good. The exceptions are fresh,
	// and prompt, which is said once and leaves the brief as it is.
	Flags    []config.Flag
	Terminal bool         // as in Request
	Notice   func(string) // may be nil
}

// Resume starts an ended session again, in its own clones.
func (m Manager) Resume(name string, again Again) (Info, error) {
	lock, err := m.lock(name)
	if err != nil {
		return Info{}, err
	}
	defer lock.File.Close()
	record, err := m.Dirs.Session(name).Read()
	if err != nil {
		return Info{}, err
	}
	l, err := m.launch(name)
	if err != nil {
		return Info{}, err
	}
	l.FollowUp = ""
	for _, flag := range again.Flags {
		if flag.Name == "prompt" {
			l.FollowUp = string(flag.Value)
		} else {
			l.add(flag)
		}
	}
	settings, err := l.settings()
	if err != nil {
		return Info{}, err
	}
	setMode(&record, settings.Session, again.Terminal)
	return m.start(lock, l, settings, record, again.Notice)
}

// Retry starts what an ended session was asked to do from the beginning: as a
// new session in the background, with new clones, a fresh conversation and a
// whole budget. The old one keeps its work and leaves the inbox.
func (m Manager) Retry(name string) (Info, error) {
	old, err := m.Get(name)
	if err != nil {
		return Info{}, err
	}
	if !old.State.Ended() {
		return Info{}, errRunning(name)
	}
	l, err := m.launch(name)
	if err != nil {
		return Info{}, err
	}
	names, err := m.Dirs.SessionNames()
	if err != nil {
		return Info{}, err
	}
	l.drop("name")
	l.add(config.Flag{Name: "name", Value: config.Secret(nextName(name, names))},
		config.Flag{Name: "fresh", Value: "true"}, config.Flag{Name: "background", Value: "true"})
	info, err := m.Spawn(Request{Config: l.request(), Agent: old.Agent, Afterword: l.Afterword, Shares: l.Shares, Group: l.Group})
	if err != nil {
		return info, err
	}
	return info, m.Ack(name)
}

// nextName turns "fix" into "fix.2", and that into "fix.3".
func nextName(name string, taken []string) string {
	if stem, ok := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "."); ok && slices.Contains(taken, stem) {
		name = stem
	}
	for n := 2; ; n++ {
		ending := "." + strconv.Itoa(n)
		if next := name[:min(len(name), store.MaxName-len(ending))] + ending; !slices.Contains(taken, next) {
			return next
		}
	}
}
