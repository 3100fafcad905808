// Package stress runs many jobs at once, badly, and then looks for what is left.
// go test runs it small; make stress runs it at full size.
package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/tests/harness"
)

var (
	runs      = flag.Int("runs", 100, "runs on this host")
	guestRuns = flag.Int("guest-runs", 12, "runs in the guest")
	seed      = flag.Uint64("seed", 1, "chooses the runs")
	limit     = flag.Duration("limit", 15*time.Minute, "fail if the runs of one place take longer")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestStress(t *testing.T) { stress(t, *runs, 20, time.Millisecond) }

func TestGuestStress(t *testing.T) {
	e := stress(t, *guestRuns, 6, 20*time.Millisecond)
	var units string
	defer func() { t.Logf("units at the end: %q", units) }()
	harness.Eventually(t, "no unit is left", func() bool {
		units = e.Sh("systemctl --user list-units --all --plain --no-legend 'sylph-*'")
		return units == ""
	})
}

// stress runs jobs in two worlds, one of which has a state disk that keeps
// filling up. A tick is about a fiftieth of a start-up under this load.
func stress(t *testing.T, count, atOnce int, tick time.Duration) *world {
	// Orphans become our children, where they can be counted.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	// Under nohup or &, children would inherit these as ignored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)

	allKinds := count > len(cheapKinds) // preparing for the others takes minutes in a guest
	roomy, cramped := newWorld(t, false, allKinds), newWorld(t, true, allKinds)
	stopFilling := cramped.keepFilling(400 * tick)
	deadline := time.Now().Add(*limit)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for n := int(next.Add(1)); n <= count && time.Now().Before(deadline); n = int(next.Add(1)) {
				r := &run{world: roomy, Rand: rand.New(rand.NewPCG(*seed, uint64(n))), name: fmt.Sprint("run-", n), tick: tick}
				if r.IntN(5) == 0 {
					r.world = cramped
				}
				r.start(kinds[(n-1)%len(kinds)])
			}
		})
	}
	workers.Wait()
	stopFilling()
	if time.Now().After(deadline) {
		t.Errorf("only %d of %d runs fitted in %v", next.Load(), count, *limit)
	}
	t.Logf("seed %d, with room: %v", *seed, roomy.tally)
	t.Logf("seed %d, on the full disk: %v", *seed, cramped.tally)

	awaitNoDescendants(t, cramped.holder)
	roomy.checkRecovery()
	cramped.checkRecovery()
	return roomy
}
