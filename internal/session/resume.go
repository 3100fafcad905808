package session

import (
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/work"
)

// Again says how a session is to go on.
type Again struct {
	// Flags are added to those of the spawn, for good. The exceptions are fresh,
	// and prompt, which is said once and leaves the brief as it is.
	Flags    []config.Flag
	Step     *int         // to go back to; nil: go on from where it is
	Terminal bool         // as in Request
	Notice   func(string) // may be nil
}

// Resume starts an ended session again, in its own clones.
func (m Manager) Resume(name string, again Again) (Info, error) {
	return order{Resume: name, Step: again.Step, Launch: Launch{}.With(again.Flags...), Terminal: again.Terminal}.place(again.Notice)
}

// resume is the supervisor's side of Resume.
func (c *Charge) resume(o order) (err error) {
	if c.Lock, err = c.lock(o.Resume); err != nil {
		return err
	}
	record, err := c.Dirs.Session(o.Resume).Read()
	if err != nil {
		return err
	}
	more := o.Launch.Flags
	if o.Launch, err = c.launch(o.Resume); err != nil {
		return err
	}
	if o.Step != nil {
		step, err := work.Of(c.Dirs, record).Step(*o.Step)
		if o.Launch.Step = &step; err != nil {
			return err
		}
	}
	o.Launch.FollowUp = ""
	for _, flag := range more {
		if flag.Name == "prompt" {
			o.Launch.FollowUp = flag.Value
		} else {
			o.Launch.Flags = append(o.Launch.Flags, flag)
		}
	}
	settings, err := c.configure(o.Launch)
	if err != nil {
		return err
	}
	return c.start(o, settings, record)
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
	l.FollowUp, l.Messages = "", nil
	l.drop("name")
	l = l.With(config.Flag{Name: "name", Value: config.Secret(nextName(name, names))},
		config.Flag{Name: "fresh", Value: "true"}, config.Flag{Name: "background", Value: "true"})
	info, err := order{Launch: l, Agent: old.Agent}.place(nil)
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
