// Package supervise is the process that runs one session and records its facts.
//
// One goroutine owns all of its state. That goroutine goes through the session's
// life as plain sequential code, and hands whatever blocks to await, the one
// event loop, which meanwhile applies the commands of all other goroutines.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/work"
)

// lookEvery is how often the loop looks at the wall clock, which alone counts a suspend.
const lookEvery = 30 * time.Second

type supervisor struct {
	// Any goroutine may use these.
	*journal
	commands  chan envelope
	borrowers sync.WaitGroup // the commands of others that run in job
	notifiers sync.WaitGroup

	record   store.Session
	launch   session.Launch
	setup    *session.Setup // the latest that loaded
	job      *job.Job       // nil while there is no sandbox
	turn     *turn          // nil while the agent does not run
	stage    stage
	recorder *work.Recorder // nil while no checkpoints are taken
	clock    clock

	stopHiding func() // for job

	paused bool
	wake   chan struct{} // ends a sleep

	allowed     []string // hosts that a job planned earlier lacks
	refusals    int      // by the present job's gateway
	stuck       bool     // the notifiers know
	ending      bool     // it takes no more messages
	halted      *outcome // why the session is to end, but for its hooks
	interrupted *outcome // why the iteration or the hook under way is to end
	faults      <-chan struct{}
}

// A command is what another goroutine wants of the loop. Its fields carry results too.
type command interface{ apply(*supervisor) error }

type envelope struct {
	command
	applied chan error
}

// Run is the whole of the process that a spawn or a resume starts.
func Run() error {
	// From here on a signal is a stop, however early it comes.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	charge, err := session.TakeCharge()
	if charge == nil {
		return err
	}
	defer charge.Lock.File.Close()
	s := &supervisor{
		journal: newJournal(charge.Manager, charge.Record.Name), commands: make(chan envelope),
		record: charge.Record, launch: charge.Launch, setup: charge.Setup, stage: inQueue, wake: make(chan struct{}, 1),
	}
	s.faults = s.sound.Done()
	server, err := control.Serve(charge.Socket, s.serve)
	if err != nil {
		return err
	}
	go func() {
		<-signals
		_ = s.ask(stop{})
	}()

	end := s.live()
	charge.Folders.Close()
	s.finish(end)
	server.Close()
	if err := charge.Lock.Disown(); err != nil {
		return err
	}
	s.announceEnd()
	s.await(func(context.Context) { s.notifiers.Wait() })
	return s.fault()
}

// ask has the loop apply a command. The loop itself must never call it.
func (s *supervisor) ask(c command) error {
	applied := make(chan error, 1)
	s.commands <- envelope{c, applied}
	return <-applied
}

// await runs work beside the event loop, until it has returned and the session is
// not paused. Its context ends when the session is interrupted. Work must
// leave the supervisor's state alone.
func (s *supervisor) await(work func(context.Context)) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if s.interrupted != nil {
		cancel(*s.interrupted)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	look := time.NewTicker(lookEvery)
	defer look.Stop()
	for working := done; working != nil || s.paused; {
		select {
		case <-working:
			working = nil
		case next := <-s.commands:
			next.applied <- next.apply(s)
		case event := <-s.turn.events():
			s.hear(event)
		case <-s.clock.alarm():
			s.interrupt(s.clock.expire())
		case <-s.faults:
			s.faults = nil
			s.halt(s.failure(s.fault()))
		case <-look.C:
			s.announceIfStuck()
		}
		if s.interrupted != nil {
			cancel(*s.interrupted)
		}
	}
}

// interrupt ends the iteration or the hook under way. The first reason holds.
func (s *supervisor) interrupt(why outcome) {
	if s.interrupted == nil {
		s.interrupted = &why
	}
	_ = pause{on: false}.apply(s) // a sandbox that cannot be thawed has died
}

// halt ends the session, and leaves its hooks to run.
func (s *supervisor) halt(why outcome) {
	if s.halted == nil {
		s.halted = &why
	}
	if s.stage != inHooks {
		s.interrupt(why)
	}
}

// stop halts the session. In a hook, it ends that hook.
type stop struct{}

func (stop) apply(s *supervisor) error {
	s.halt(stopped)
	s.interrupt(stopped)
	return nil
}

// sleep waits until a time on the wall clock, or until over reports true, unless it
// is woken or interrupted.
func (s *supervisor) sleep(until time.Time, over func() bool) {
	pause := lookEvery
	if over != nil {
		pause = 2 * time.Second
	}
	s.await(func(ctx context.Context) {
		for until = until.Round(0); time.Until(until) > 0 && (over == nil || !over()); {
			select {
			case <-ctx.Done():
				return
			case <-s.wake:
				return
			case <-time.After(min(time.Until(until), pause)):
			}
		}
	})
}

func (s *supervisor) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

var errEnded = errors.New("the session has ended")

// serving returns an error once the record is final, and so no longer ours.
func (s *supervisor) serving() error {
	if s.stage.state.Ended() {
		return fmt.Errorf("%s: %w", s.name, errEnded)
	}
	return nil
}
