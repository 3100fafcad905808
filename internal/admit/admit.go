// Package admit decides when a job may start and on which CPUs, and keeps the
// list of jobs that ps shows.
//
// There is no daemon. Whatever a job has is a lock on a file below State/run,
// so the kernel gives it back however the job's supervisor ends. A job takes
// its named locks and its share of the budget together or not at all: one that
// waits holds nothing, and so no two can wait for each other.
package admit

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// Request describes a job that wants to start.
type Request struct {
	Argv     []string // only the program and its subcommand are recorded
	Project  string
	Session  string
	Limits   scope.Limits
	Budget   int64 // bytes of memory for all jobs together
	Queue    bool  // wait until Limits.Memory fits in Budget
	Locks    []string
	CapsOnly bool // it has no sandbox
	// Waiting, if set, is told what the job waits for, such as
	// `lock "emulator", held by make test (pid 412)`, and again when that changes.
	Waiting func(why string)
}

// Ticket is an admitted job's locks, share of the budget and place in the list.
type Ticket struct {
	table *table
	slot  int
	locks []lock

	mu              sync.Mutex
	header          header
	details         details
	recorded        time.Time // its use
	folders, folder string
	taken           []int // the slots of others as it came
	closed          bool
}

// Enter waits until the job may start. One that asks for neither the queue nor
// a lock never waits, but counts against the budget like any other.
func Enter(ctx context.Context, dirs store.Dirs, request Request) (*Ticket, error) {
	if request.Queue && request.Limits.Memory > request.Budget {
		return nil, text.Hint(fmt.Errorf("a memory cap of %s can never fit in the budget of %s",
			text.Bytes(request.Limits.Memory), text.Bytes(request.Budget)),
			"lower --memory, or raise memory under [budget] in the config")
	}
	table, err := openTable(dirs)
	if err != nil {
		return nil, err
	}
	t := &Ticket{table: table, slot: -1, header: newHeader(request), details: newDetails(request), folders: dirs.JobFolders()}
	if err := t.enter(ctx, dirs, request); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Ticket) enter(ctx context.Context, dirs store.Dirs, request Request) (err error) {
	if t.locks, err = newLocks(dirs, t.details.locks); err != nil {
		return err
	}
	others, err := t.table.live()
	if err != nil {
		return err
	}
	if t.slot, err = t.table.claim(others); err != nil {
		return err
	}
	for _, other := range others {
		t.taken = append(t.taken, other.slot)
	}
	if !request.Queue && len(t.locks) == 0 {
		t.run(others)
	}
	if err := t.save(); err != nil {
		return err
	}
	if err := t.table.announce(t.slot); err != nil || t.header.State == running {
		return err
	}
	return t.wait(ctx, request)
}

// run marks the job as started beside others.
func (t *Ticket) run(others []entry) {
	t.header.State = running
	t.header.Since = time.Now().UnixNano()
	t.header.Affinity = leastUsed(allowedCPUs(), t.header.CPUs, others, t.slot)
	t.details.waitingFor = ""
}

func (t *Ticket) save() error {
	if err := t.table.writeDetails(t.slot, t.details); err != nil {
		return err
	}
	return t.table.writeHeader(t.slot, t.header)
}

// Close gives everything back.
func (t *Ticket) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	if t.folder != "" {
		_ = store.RemoveTree(t.folder) // the next job tries again
	}
	t.releaseLocks()
	defer t.table.close()
	if t.slot < 0 {
		return nil
	}
	// A blank header spares later jobs the test of this slot's lock.
	return t.table.writeHeader(t.slot, header{})
}

// sinceBoot orders arrivals: all processes share this clock, and nobody sets it.
func sinceBoot() int64 {
	var now unix.Timespec
	unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) //nolint:errcheck // fails only for an unknown clock
	return now.Nano()
}
