package admit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/text"
)

// pollPause is how often the job at the head of the queue looks. Each place
// further back adds as much again, so that a long queue costs little.
const pollPause = 20 * time.Millisecond

// obstacle is what keeps a job from starting.
type obstacle struct {
	why   string
	state state
	ahead int   // jobs that will start first
	lock  *lock // a lock that is this job's as soon as its holder lets go
}

func (t *Ticket) wait(ctx context.Context, request Request) error {
	var told obstacle
	for {
		found, err := t.try(ctx, request)
		if err != nil || found == nil {
			return err
		}
		// The figures in a wait for memory change with every job, and are no news.
		news := found.state != told.state || found.state == awaitsLock && found.why != told.why
		if news && request.Waiting != nil {
			request.Waiting(found.why)
		}
		told = *found
		if found.lock != nil {
			found.lock.held, err = filelock.Wait(ctx, found.lock.path, filelock.Create)
		} else if patience.Sleep(ctx, min(time.Duration(1+found.ahead)*pollPause, time.Second)) != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// try starts the job, or else returns what is in its way, holding no lock.
// Only a job whose way looks clear judges the queue alone, since one that is
// stopped meanwhile would hold up all others.
func (t *Ticket) try(ctx context.Context, request Request) (*obstacle, error) {
	found, others, err := t.look(request)
	if err == nil && found == nil {
		err = t.table.alone(ctx, func() (err error) {
			if found, others, err = t.look(request); err != nil || found != nil {
				return err
			}
			t.run(others)
			return t.save()
		})
	}
	if err != nil || found == nil {
		return nil, err
	}
	t.releaseLocks()
	if t.header.State == found.state && t.details.waitingFor == found.why {
		return found, nil
	}
	t.header.State, t.details.waitingFor = found.state, found.why
	return found, t.save()
}

// look returns what is in the job's way, and the other jobs. It keeps the locks that it took.
func (t *Ticket) look(request Request) (*obstacle, []entry, error) {
	others, err := t.table.live()
	if err != nil {
		return nil, nil, err
	}
	me := entry{t.slot, t.header}
	// A waiter that is stopped, as by Ctrl-Z, cannot take its turn, and so lets others pass.
	others = slices.DeleteFunc(others, func(other entry) bool {
		return other.State != running && other.before(me) && isStopped(other.PID)
	})
	var memory *obstacle
	if request.Queue {
		memory = memoryObstacle(me, others)
	}
	lock, err := t.takeLocks(others, memory == nil)
	return cmp.Or(lock, memory), others, err
}

func (e entry) before(other entry) bool {
	return e.Arrived < other.Arrived || e.Arrived == other.Arrived && e.slot < other.slot
}

func isStopped(pid int64) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state follows the name, which may hold any character.
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}

func memoryObstacle(job entry, others []entry) *obstacle {
	free, ahead := job.Budget-booked(others), 0
	for _, other := range others {
		if other.State == awaitsMemory && other.before(job) {
			ahead++
		}
	}
	if ahead == 0 && job.Memory <= max(free, 0) {
		return nil
	}
	why := fmt.Sprintf("%s of memory, with %s of the %s budget free",
		text.Bytes(job.Memory), text.Bytes(max(free, 0)), text.Bytes(job.Budget))
	if ahead > 0 {
		why += fmt.Sprintf(" and %d ahead in the queue", ahead)
	}
	return &obstacle{why: why, state: awaitsMemory, ahead: ahead}
}

// takeLocks takes the job's locks until one is held, or promised to a job that
// came first. Unless the job fits in the budget it leaves free locks alone, so
// that they stay free for jobs that share them.
func (t *Ticket) takeLocks(others []entry, fits bool) (*obstacle, error) {
	for i := range t.locks {
		lock, name := &t.locks[i], t.locks[i].name
		holder, ahead, err := t.rivals(name, others)
		if err != nil {
			return nil, err
		}
		found := &obstacle{why: fmt.Sprintf("lock %q, held by %s", name, holder), state: awaitsLock, ahead: len(ahead)}
		if len(ahead) > 0 {
			if holder == "" {
				found.why = fmt.Sprintf("lock %q, behind %s", name, ahead[0])
			}
			return found, nil
		}
		if lock.held != nil || holder == "" && !fits {
			continue
		}
		if lock.held, err = filelock.Try(lock.path, filelock.Create, 0); errors.Is(err, filelock.ErrBusy) {
			if holder == "" {
				found.why += "a job that shares it"
			}
			found.lock = lock
			return found, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// rivals names the job that holds a lock, and those that asked for it before this one.
func (t *Ticket) rivals(name string, others []entry) (holder string, ahead []string, err error) {
	for _, other := range others {
		if other.State != running && !other.before(entry{t.slot, t.header}) {
			continue
		}
		details, err := t.table.readDetails(other.slot)
		if err != nil {
			return "", nil, err
		}
		if !slices.Contains(details.locks, name) {
			continue
		}
		if who := newJob(other.header, details).describe(); other.State == running {
			holder = who
		} else {
			ahead = append(ahead, who)
		}
	}
	return holder, ahead, nil
}
