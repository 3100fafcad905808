package schedule

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The words with which sylph-sbx is started again, before a schedule's name.
const (
	// FireWord makes it call Fire.
	FireWord = "--cron-fire"
	// CommandWord makes it run the schedule's Args, which so appear in no command line.
	CommandWord = "--cron-command"
)

const (
	outputLimit = 1 << 20 // of each half of a schedule's log
	// probeTime outlasts the moment for which filelock.Held takes a lock.
	probeTime = 500 * time.Millisecond
)

// Run runs a schedule's command now, enabled or not, and returns its status.
func (b Book) Run(ctx context.Context, e Entry, stdout, stderr io.Writer) (int, error) {
	lock, err := filelock.Try(b.file(e.Name, "run.lock"), filelock.Create, probeTime)
	if err != nil && !errors.Is(err, filelock.ErrBusy) {
		return 0, err
	}
	defer lock.Close()
	if lock == nil || len(b.sessions(e.Name, time.Now())) > 0 {
		return 0, text.Hint(fmt.Errorf("schedule %s is still running", e.Name), "sylph-sbx list shows its sessions")
	}
	return b.run(ctx, e, stdout, stderr)
}

// Fire waits for the end of an earlier run, and then runs the schedule if it is due.
func (b Book) Fire(ctx context.Context, name string) error {
	if e, err := b.Get(name); errors.Is(err, errNotFound) {
		return err
	} else if e.atBoot() && b.started.IsZero() {
		if b.started, err = managerStart(ctx); err != nil {
			return errors.Join(err, b.report(name, err.Error()))
		}
	}
	lock, err := filelock.Wait(ctx, b.file(name, "run.lock"), filelock.Create)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A run that was killed may have left its sessions running.
	b.await(ctx, b.sessions(name, time.Now()))
	e, due, err := b.due(name)
	if err == nil && due && ctx.Err() == nil {
		_, err = b.run(ctx, e, io.Discard, io.Discard)
	}
	if err != nil && !errors.Is(err, errNotFound) {
		return errors.Join(err, b.report(name, err.Error()))
	}
	return err
}

func (b Book) due(name string) (Entry, bool, error) {
	e, err := b.Get(name)
	if err != nil || !e.Enabled {
		return e, false, err
	}
	if e.atBoot() {
		return e, b.started.After(b.served(e)), nil
	}
	now := time.Now()
	next, err := b.next(e, now)
	return e, err == nil && !next.After(now), err
}

// run needs the schedule's lock.
func (b Book) run(ctx context.Context, e Entry, stdout, stderr io.Writer) (int, error) {
	if last := b.last(e.Name); last != nil && last.ExitCode == nil {
		// Its record is about to be replaced. A failure to write shows just below.
		_ = b.report(e.Name, "the run of "+last.StartedAt.Local().Format(time.DateTime)+" was killed, or the host went down")
	}
	result := Result{StartedAt: time.Now().UTC(), Sessions: []string{}}
	if err := store.WriteRecord(b.file(e.Name, "last.json"), result); err != nil {
		return 0, err
	}
	_ = b.manager().Note(source(e.Name), "fired", e.Schedule) // the run matters more than its note
	status, why := b.command(ctx, e, stdout, stderr)
	result.Sessions = b.sessions(e.Name, result.StartedAt)
	failed := b.await(ctx, result.Sessions)
	if ctx.Err() != nil {
		status, why = session.StatusStopped, "interrupted"
	}
	var err error
	if status != 0 && (failed == nil || status == job.ExitRefused) {
		err = b.report(e.Name, why) // no session tells of it
	}
	if status != 0 {
		result.Detail = why
	} else if failed != nil {
		status, result.Detail = failed.Status(), failed.Name+": "+failed.Outcome()
	}
	result.EndedAt, result.ExitCode = time.Now().UTC(), &status
	if _, gone := b.Get(e.Name); gone != nil {
		return status, err
	}
	return status, errors.Join(err, store.WriteRecord(b.file(e.Name, "last.json"), result))
}

// command runs the schedule's command line, and says why if it fails.
func (b Book) command(ctx context.Context, e Entry, stdout, stderr io.Writer) (status int, why string) {
	// A job in a folder above could have put a link there, to be given what it leads to.
	if dir, err := filepath.EvalSymlinks(e.Dir); dir != e.Dir {
		why = fmt.Sprintf("the folder %s, from which it was added, is gone", text.Path(e.Dir))
		if err == nil {
			why += fmt.Sprintf("; a link leads to %s now, so add it again from there if that is right", text.Path(dir))
		}
		fmt.Fprintln(stderr, "sylph-sbx: "+why)
		return job.ExitRefused, why
	}
	lines := store.Lines{Path: b.file(e.Name, "log"), Limit: outputLimit}
	complaints := &log{lines: lines}
	// This path still leads to the daemon's program after an upgrade has replaced it.
	cmd := exec.CommandContext(ctx, host.Self, CommandWord, e.Name)
	cmd.Args[0], cmd.Dir = os.Args[0], e.Dir
	cmd.Env = slices.Concat(os.Environ(), e.Env, []string{session.ScheduleEnv + "=" + e.Name})
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&log{lines: lines}, stdout), io.MultiWriter(complaints, stderr)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); cmd.ProcessState == nil {
		return job.ExitRefused, err.Error()
	}
	ended := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if ended.Signaled() {
		return 128 + int(ended.Signal()), cmd.ProcessState.String()
	}
	return ended.ExitStatus(), strings.TrimSuffix(cmd.ProcessState.String()+": "+complaints.last, ": ")
}

// sessions returns the schedule's sessions that still run or were started since a time.
func (b Book) sessions(name string, since time.Time) []string {
	names := []string{}
	list, _ := b.manager().List()
	for _, info := range slices.Backward(list) {
		if info.Schedule == name && (!info.State.Ended() || !info.StartedAt.Before(since.Truncate(time.Millisecond))) {
			names = append(names, info.Name)
		}
	}
	return names
}

// await waits for sessions, and returns the first that did not end well.
func (b Book) await(ctx context.Context, names []string) (failed *session.Info) {
	for _, name := range names {
		if info, err := b.manager().Wait(ctx, name); err == nil && failed == nil && info.Status() != 0 {
			failed = &info
		}
	}
	return failed
}

func (b Book) manager() session.Manager { return session.Manager{Dirs: b.Dirs} }

func (b Book) report(name, why string) error {
	if _, err := b.Get(name); errors.Is(err, errNotFound) { // it was removed during the run
		return b.manager().Note(source(name), string(session.Failed), why)
	}
	return b.manager().Report(source(name), why, "sylph-sbx cron run "+name)
}

// source is a schedule's name in the timeline and the inbox.
func source(name string) string { return "cron:" + name }

// log keeps a command's output, and its last line that is no hint. A full disk
// does not end the command.
type log struct {
	lines store.Lines
	last  string
}

func (l *log) Write(p []byte) (int, error) {
	_ = l.lines.Append(p)
	for line := range strings.Lines(string(p)) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "sylph-sbx: "))
		if line != "" && !strings.HasPrefix(line, "hint: ") {
			l.last = text.Line(line, 300)
		}
	}
	return len(p), nil
}
