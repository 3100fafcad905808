package supervise

import (
	"context"
	"fmt"
	"time"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/job"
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
	detail := fmt.Sprintf("%s; it tries again at %s", trouble.Detail, until.Local().Format("Jan 2 15:04:05"))
	s.note(string(store.PhaseWaiting), detail)
	s.transition(waiting, detail, func(record *store.Session) { record.NextAt = until })
	if trouble.Kind != o.kind {
		o.kind = trouble.Kind
		s.announce(s.record.Since)
	}
	var over func() bool
	if api := s.setup.API; api != nil && trouble.Kind == gateway.LoginExpired {
		over = api.Renewed
		var err error
		if s.await(func(ctx context.Context) { err = renewLogin(ctx, s.Dirs, s.setup) }); err != nil {
			s.note(string(store.PhaseWaiting), "cannot have the login renewed: "+err.Error())
		}
	}
	s.sleep(until, over)
	if end := s.interrupted; end != nil && end.cause == job.Timeout {
		end.detail += " while it waited: " + trouble.Detail
	}
	return s.interrupted
}
