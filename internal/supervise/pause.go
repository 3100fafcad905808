package supervise

import (
	"errors"
	"fmt"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// pause freezes the sandbox, or thaws it. Without one, await still holds the session where it is.
type pause struct{ on bool }

func (p pause) apply(s *supervisor) (err error) {
	if p.on == s.paused {
		return nil
	}
	if err := s.serving(); err != nil {
		return err
	}
	if p.on && s.interrupted != nil {
		return errors.New("it is being stopped")
	}
	event := "unfrozen"
	if p.on {
		event = "frozen" // "paused" is a loop's sleep
	}
	if s.hasSandbox() && p.on {
		err = s.job.Pause()
	} else if s.hasSandbox() {
		err = s.job.Unpause()
	}
	if err != nil && p.on {
		return err
	}
	s.paused = p.on
	s.note(event, "")
	s.transition(s.stage, s.record.Detail)
	return err
}

// resize changes the caps of the sandbox, and the flags for those to come.
type resize struct{ scope.Limits }

func (r resize) apply(s *supervisor) error {
	if s.job == nil && s.stage != resting && s.stage != waiting {
		return fmt.Errorf("it has no sandbox now; stop it, and pass the new caps to sylph-sbx resume %s", s.name)
	}
	var flags []config.Flag
	var said []string
	add := func(asked bool, name, value, shown string) {
		if asked {
			flags, said = append(flags, config.Flag{Name: name, Value: config.Secret(value)}), append(said, name+" "+shown)
		}
	}
	add(r.Memory > 0, "memory", fmt.Sprint(r.Memory>>10, "K"), text.Bytes(r.Memory))
	add(r.CPUs > 0, "cpus", fmt.Sprint(r.CPUs), fmt.Sprint(r.CPUs))
	add(r.Tasks > 0, "tasks", fmt.Sprint(r.Tasks), fmt.Sprint(r.Tasks))
	err := s.amend(flags, func() error { return s.job.Resize(r.Limits) })
	if err == nil {
		s.note("resized", strings.Join(said, ", "))
	}
	return err
}

// amend adds flags for all sandboxes to come, if they hold and the present one takes its change.
func (s *supervisor) amend(flags []config.Flag, change func() error) error {
	if err := s.serving(); err != nil {
		return err
	}
	next := s.launch.With(flags...)
	setup, err := s.setup.Replan(s.Dirs, next, s.record)
	if err == nil && s.job != nil {
		err = change()
	}
	if err != nil {
		return err
	}
	s.launch, s.setup = next, setup
	return next.Save(s.dir)
}
