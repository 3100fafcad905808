package supervise

import (
	"fmt"
	"os"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var pauses []time.Duration
	for _, failures := range []int{0, 1, 2, 3, 1000} {
		pauses = append(pauses, backoff(10*time.Minute, failures, time.Hour))
	}
	assert.Equal(t, "pauses", fmt.Sprint(pauses), "[10m0s 20m0s 40m0s 1h0m0s 1h0m0s]")
	assert.Equal(t, "a pause past the limit", backoff(6*time.Hour, 3, time.Hour), 6*time.Hour)
}

func TestHookTimeoutOfZeroIsNone(t *testing.T) {
	limit := func(flags ...config.Flag) time.Duration {
		flags = append(flags, config.Flag{Name: "no-config", Value: "true"})
		return hookLimit(assert.Must(config.Load(config.Request{Dir: t.TempDir(), Flags: flags})).Session)
	}
	assert.Equal(t, "the default", limit(), 10*time.Minute)
	assert.Equal(t, "with 0", limit(config.Flag{Name: "hook-timeout", Value: "0"}), 0)
}

func TestAnOutageIsTriedWithGrowingPausesForHalfADay(t *testing.T) {
	began := time.Now()
	at, down, pauses := began, new(outage), []time.Duration{}
	for hopeful := true; hopeful; {
		var next time.Time
		if next, hopeful = down.next(at.Add(time.Second), at); hopeful { // a reset that never comes
			at, pauses = next, append(pauses, next.Sub(at))
		}
	}
	assert.Equal(t, "the first pauses", fmt.Sprint(pauses[:9]), "[1s 10s 20s 40s 1m20s 2m40s 5m20s 10m0s 10m0s]")
	assert.Equal(t, "how long", at.Sub(began).Truncate(time.Hour), 12*time.Hour)
	next, hopeful := down.next(at.Add(72*time.Hour), at)
	assert.Equal(t, "a weekly limit is waited for", hopeful && next.Sub(at) == 72*time.Hour, true)
}

func TestTheClockStandsOutsideRunning(t *testing.T) {
	c := clock{limit: time.Hour, left: time.Hour}
	c.run(true)
	c.since = c.since.Add(-40 * time.Minute)
	c.run(false)
	assert.Equal(t, "an alarm is set", c.alarm() != nil, false)
	assert.Equal(t, "left", c.left > 0 && c.left <= 20*time.Minute, true)
}

func TestASessionStuckInTheQueueIsAnnouncedOnce(t *testing.T) {
	dir := t.TempDir()
	s := &supervisor{
		journal: newJournal(session.Manager{Dirs: store.Dirs{State: dir}}, "a"),
		launch:  session.Launch{Dir: dir},
		setup:   &session.Setup{Targets: assert.Must(notify.Parse([]config.Secret{`command:echo "$SYLPH_MESSAGE" >>told`}))},
		record:  store.Session{Name: "a", State: store.Queued, Detail: "waiting for memory", Background: true},
	}
	for _, queued := range []time.Duration{time.Minute, time.Hour, 2 * time.Hour} {
		s.record.StartedAt = time.Now().Add(-queued)
		s.announceIfStuck()
	}
	s.notifiers.Wait()
	assert.Equal(t, "what the notifier got", string(assert.Must(os.ReadFile(dir+"/told"))), "a: stuck: it is still waiting for memory after 1h\n")
}
