package supervise

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	firstRetry, longestRetry = 5 * time.Second, 10 * time.Minute
	// longestOutage is how long a session goes on trying when no reply says until when.
	longestOutage = 12 * time.Hour
	// latestReset is past any weekly limit.
	latestReset = 8 * 24 * time.Hour
)

const carryOn = "The API was out of reach for a while. Carry on with your task."

// outage is a run of turns in which the API has not answered once.
type outage struct {
	since time.Time
	tries int
	kind  gateway.TroubleKind // that the notifiers know of
}

// next returns when to try again, or false if it has been too long.
func (o *outage) next(reset, now time.Time) (time.Time, bool) {
	if o.tries++; o.tries == 1 {
		o.since = now
	}
	pause := backoff(firstRetry, o.tries-1, longestRetry)
	// A reset that is always a moment away must not keep the agent spinning.
	if left := reset.Sub(now); left > pause || left > 0 && o.tries == 1 {
		return now.Add(min(left, latestReset)), true
	}
	return now.Add(pause), now.Sub(o.since) < longestOutage
}

// waitOut waits for the API with no sandbox, and so with no lock or share of the
// budget. It returns why the agent cannot go on, if it cannot.
func (s *supervisor) waitOut(o *outage, trouble gateway.Trouble) *outcome {
	until, hopeful := o.next(trouble.Until, now())
	if !hopeful {
		end := outcome{job.Unavailable, statusFailed, fmt.Sprintf("it gave up after %s: %s", text.Duration(longestOutage), trouble.Detail)}
		if trouble.Kind == gateway.LoginExpired {
			end.cause = job.NeedsAuth
		}
		return &end
	}
	s.closeJob()
	var over func() bool
	if setup := s.beginWait(o, trouble, until); setup != nil {
		over = setup.API.Renewed
		s.await(func(ctx context.Context) { s.renew(ctx, setup) })
	}
	s.sleep(until, over)
	if end := s.interrupted; end != nil && end.cause == job.Timeout {
		end.detail += " while it waited: " + trouble.Detail
	}
	return s.interrupted
}

// beginWait tells of a wait. It returns the setup if its login is to be renewed.
func (s *supervisor) beginWait(o *outage, trouble gateway.Trouble, until time.Time) (expired *session.Setup) {
	detail := fmt.Sprintf("%s; it tries again at %s", trouble.Detail, until.Local().Format("Jan 2 15:04:05"))
	s.note(string(store.PhaseWaiting), detail)
	s.transition(waiting, detail, func(record *store.Session) { record.NextAt = until })
	if trouble.Kind != o.kind {
		o.kind = trouble.Kind
		s.announce(s.record.Since)
	}
	if s.setup.API == nil || trouble.Kind != gateway.LoginExpired {
		return nil
	}
	return s.setup
}

func (j *journal) renew(ctx context.Context, setup *session.Setup) {
	if err := renewLogin(ctx, j.Dirs, setup); err != nil {
		j.note(string(store.PhaseWaiting), "cannot have the login renewed: "+err.Error())
	}
}

// waitOnScreen is waitOut for an interactive turn, whose program lives on. It reports
// whether the session waits, and at the end has the glance type the words to go on.
func (s *supervisor) waitOnScreen(g *glance) bool {
	seen := s.turn.screen
	if failure := seen.failure; failure != nil {
		if seen.failure = nil; s.turn.answered {
			seen.down, s.turn.answered = outage{}, false
		}
		trouble := cmp.Or(s.job.Gateway().TakeTrouble(), *failure)
		if trouble.Kind == "" {
			return false
		}
		until, hopeful := seen.down.next(trouble.Until, now())
		if hopeful {
			s.job.SetIdle(true)
			g.expired = s.beginWait(&seen.down, trouble, until)
		}
		return hopeful
	}
	if s.stage != waiting || !seen.resting { // a person may have gone on
		return false
	}
	due := now().After(s.record.NextAt) || seen.down.kind == gateway.LoginExpired && s.setup.API.Renewed()
	if !due || seen.still < stillGlances { // someone may be typing
		return true
	}
	g.toType, g.urgent = []agent.Message{agent.NewMessage(carryOn)}, true // Escape closes a menu about the limit
	seen.resting, seen.still = false, 0
	return false
}
