package supervise

import (
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// stage is where a session stands.
type stage struct {
	state store.SessionState
	phase store.SessionPhase
}

// The stages before the end.
var (
	inQueue  = stage{store.Queued, ""}
	cloning  = stage{store.Queued, store.PhaseClone}
	atWork   = stage{store.Running, store.PhaseAgent}
	waiting  = stage{store.Running, store.PhaseWaiting}
	idle     = stage{store.Running, store.PhaseIdle}
	checking = stage{store.Running, store.PhaseVerify}
	resting  = stage{store.Running, store.PhasePause}
	inHooks  = stage{store.Running, store.PhaseHooks}
)

// transition is the one place that changes a session's state. The changes that
// belong to the new state reach the record in the same write.
func (s *supervisor) transition(to stage, detail string, changes ...func(*store.Session)) {
	moved := to != s.stage
	s.stage = to
	if s.paused {
		to.state = store.Paused
	}
	s.clock.run(to.state == store.Running)
	s.update(func(record *store.Session) {
		record.State, record.Phase, record.Detail = to.state, to.phase, text.Line(detail, session.MaxDetail)
		if moved {
			record.NextAt, record.Cause, record.ExitCode = time.Time{}, "", nil
		}
		if moved && (s.stage.state != store.Queued || !record.Since.IsZero()) {
			record.Since = now()
		}
		for _, change := range changes {
			change(record)
		}
	})
}

// update changes the stored record, which others may have changed too.
func (s *supervisor) update(change func(*store.Session)) {
	record, err := s.dir.Update(change)
	if record.Name != "" {
		s.record = record
	}
	s.mustWrite(err)
}

// clock counts the time that a session has run against a limit. Its zero value has none.
type clock struct {
	limit, left time.Duration
	since       time.Time
	timer       *time.Timer // nil while it stands
}

func (s *supervisor) limitTime(limit time.Duration) {
	s.clock = clock{limit: limit, left: limit}
	s.clock.run(s.record.State == store.Running)
}

func (c *clock) run(on bool) {
	switch {
	case on && c.timer == nil && c.limit > 0:
		c.since, c.timer = time.Now(), time.NewTimer(c.left)
	case !on && c.timer != nil:
		c.left, c.timer = c.left-time.Since(c.since), nil
	}
}

func (c *clock) alarm() <-chan time.Time {
	if c.timer == nil {
		return nil
	}
	return c.timer.C
}

func (c *clock) expire() outcome {
	late := outcome{job.Timeout, job.ExitTimeout, job.TimeIsUp(c.limit)}
	*c = clock{}
	return late
}

func now() time.Time { return time.Now().UTC() }
