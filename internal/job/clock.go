package job

import (
	"sync"
	"time"
)

// clock measures time limits. It stands still in a pause.
type clock struct {
	mu      sync.Mutex
	stopped time.Time // zero while it runs
	alarms  map[*alarm]bool
}

type alarm struct {
	due   time.Time
	timer *time.Timer
}

// after calls ring once the clock has run for that long, unless cancel is called first.
func (c *clock) after(limit time.Duration, ring func()) (cancel func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &alarm{time.Now().Add(limit), time.AfterFunc(limit, ring)}
	if !c.stopped.IsZero() {
		a.timer.Stop()
		a.due = c.stopped.Add(limit)
	}
	if c.alarms == nil {
		c.alarms = map[*alarm]bool{}
	}
	c.alarms[a] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		a.timer.Stop()
		delete(c.alarms, a)
	}
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = time.Now()
	for a := range c.alarms {
		if !a.timer.Stop() {
			delete(c.alarms, a) // it has rung
		}
	}
}

func (c *clock) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for a := range c.alarms {
		a.due = a.due.Add(time.Since(c.stopped))
		a.timer.Reset(time.Until(a.due))
	}
	c.stopped = time.Time{}
}
