package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// maxListed bounds each list in a record.
const maxListed = 50

// supervisor is the process that runs one session and records its facts.
type supervisor struct {
	Manager
	name string
	dir  store.SessionDir
	halt context.CancelCauseFunc // ends the session, but for its hooks

	mu        sync.Mutex
	record    store.Session
	launch    launch
	setup     *setup                  // the latest that loaded, else a part of the first; nil without a config
	job       *job.Job                // nil while there is no sandbox
	allowed   []string                // hosts that a job planned earlier lacks
	onScreen  bool                    // the agent runs in tmux
	interrupt context.CancelCauseFunc // ends the iteration or hook under way
	broken    error                   // the first write to the state folder that failed

	inHooks atomic.Bool
	actions sync.WaitGroup // those that run in job
}

// Supervise runs the session called name to its end. It is for the process that
// Spawn starts, and needs the descriptors that come from there.
func (m Manager) Supervise(name string) error {
	if store.CheckName(name) != nil || !isSocket(socketFD) {
		return fmt.Errorf("%s is for sylph-sbx's own use", SuperviseWord)
	}
	syscall.CloseOnExec(lockFD)
	lock := store.SessionLock{File: os.NewFile(lockFD, "lock")}
	defer lock.File.Close()
	_, _ = io.Copy(io.Discard, os.Stdin) // the spawner moves us out of its login session first

	ctx, halt := context.WithCancelCause(context.Background())
	defer halt(nil)
	s := &supervisor{Manager: m, name: name, dir: m.Dirs.Session(name), halt: halt, interrupt: func(error) {}}
	var err error
	if s.launch, err = m.launch(name); err != nil {
		return err
	}
	s.update(func(record *store.Session) { record.PID = os.Getpid() })
	s.stopOnSignals()
	server, err := control.Serve(os.NewFile(socketFD, "control"), s.handle)
	if err != nil {
		return err
	}

	end := s.live(ctx)
	s.finish(end)
	server.Close()
	if err := lock.Disown(); err != nil {
		return err
	}
	s.notify()
	return s.brokenBy()
}

func isSocket(fd int) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFSOCK
}

func (s *supervisor) stopOnSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		<-signals
		s.halt(stopped())
	}()
}

// live takes the session from its clones to its last hook.
func (s *supervisor) live(ctx context.Context) outcome {
	s.mustWrite(s.Note(s.name, "spawned", s.current().Agent))
	_, err := s.load()
	if s.setup == nil {
		return failure(ctx, err) // without the config, no hook is known
	}
	folders, unusable := useFolders(s.setup.settings, s.current())
	if unusable == nil {
		defer folders.Close()
	}
	defer s.closeJob(ctx)
	if err = cmp.Or(err, unusable); err == nil {
		err = s.clone(ctx)
	}

	var end outcome
	if err != nil {
		end = failure(ctx, err)
	} else {
		end = s.loop(ctx)
	}
	s.runHooks(end)
	return end
}

// load reads the config and the brief anew.
func (s *supervisor) load() (*setup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, err := s.launch.settings()
	if err != nil {
		return nil, err
	}
	setup, err := newSetup(s.launch, settings, s.record)
	if err == nil || s.setup == nil { // a part will do for hooks and notifiers
		s.setup = setup
	}
	return setup, err
}

// finish makes the record final. After a failed write it stays unfinished, and
// so shows as lost: its cost or its log has a gap.
func (s *supervisor) finish(end outcome) {
	if s.brokenBy() != nil {
		return
	}
	changed := s.hasChanges(s.current())
	conclude := func(record *store.Session) {
		record.State, record.Phase, record.PID = end.state(), "", 0
		record.Cause, record.ExitCode, record.Detail = string(end.cause), &end.exitCode, text.Line(end.detail, maxDetail)
		record.EndedAt, record.Changed = now(), changed
	}
	// The record last, so that whoever sees it final finds the rest complete.
	final := Info{Session: s.current()}
	conclude(&final.Session)
	s.mustWrite(s.Note(s.name, string(final.State), final.Detail))
	s.say(final.Headline())
	s.update(conclude)
}

func (s *supervisor) notify() {
	if s.setup == nil || len(s.setup.targets) == 0 {
		return
	}
	info, err := s.Get(s.name)
	if err != nil {
		return
	}
	message := notify.Message{Session: s.name, Text: info.Headline(), ExitCode: info.Status(), TTY: s.launch.TTY, Dir: s.launch.Dir}
	if output, _ := s.Output(s.name); info.State == store.Done && output.Message != "" {
		message.Text += ": " + output.Message
	}
	if message.TTY == "" && !info.Background {
		message.Terminal = s.logOf(FromNotifier) // the spawner is following the log
	}
	for _, err := range notify.Send(context.Background(), s.setup.targets, message) {
		if _, gone := s.Get(s.name); gone == nil { // a notifier may remove the session
			s.noteFailure("notify-failed", err.Error())
		}
	}
}

func (s *supervisor) current() store.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// update changes the stored record, which others may have changed too.
func (s *supervisor) update(change func(*store.Session)) {
	s.mu.Lock()
	record, err := s.dir.Update(change)
	if record.Name != "" {
		s.record = record
	}
	s.mu.Unlock()
	s.mustWrite(err)
}

func (s *supervisor) enter(phase store.SessionPhase) {
	s.update(func(record *store.Session) { record.State, record.Phase, record.Detail = store.Running, phase, "" })
}

// mustWrite ends the session if err is not nil: an agent whose spending and
// output cannot be recorded does not go on.
func (s *supervisor) mustWrite(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		s.broken = fmt.Errorf("cannot write to the state folder: %w", err)
		s.halt(s.broken)
	}
}

func (s *supervisor) brokenBy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken
}

func (s *supervisor) logOf(source Source) *logWriter {
	return &logWriter{log: logLines(s.dir), source: source, check: s.mustWrite}
}

// say writes a line to the session's log.
func (s *supervisor) say(line string) { fmt.Fprintln(s.logOf(FromSupervisor), text.Line(line, 0)) }

// note writes an event to the timeline and to the session's log.
func (s *supervisor) note(kind, detail string) {
	s.mustWrite(s.Note(s.name, kind, detail))
	s.say(strings.TrimSuffix(kind+": "+detail, ": "))
}

// noteFailure also puts the event in the inbox.
func (s *supervisor) noteFailure(kind, detail string) {
	s.note(kind, detail)
	s.update(func(record *store.Session) {
		record.Failures = appendBounded(record.Failures, store.Failure{Detail: text.Line(detail, maxDetail), Time: now()})
	})
}

func appendBounded[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-maxListed):], item)
}
