// Package schedule runs sylph-sbx commands at set times.
//
// A systemd timer or the daemon only wakes it. Whether a run is due is decided
// here, from the last run's record and under the schedule's lock, so that any
// number of wake-ups make one run.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Book holds the schedules of one state folder.
type Book struct {
	Dirs store.Dirs
	// started is when the daemon or the user manager that fires them started.
	started time.Time
}

// AtBoot is the schedule that fires whenever the user manager, or the daemon, starts.
const AtBoot = "@reboot"

func (e Entry) atBoot() bool { return strings.EqualFold(e.Schedule, AtBoot) }

// Entry is the record of a schedule. Its Args may hold prompts and webhooks.
type Entry struct {
	Name     string    `json:"name"`
	Schedule string    `json:"schedule"`
	Zone     string    `json:"zone,omitempty"` // from TZ; empty follows the host's
	Args     []string  `json:"command"`
	Dir      string    `json:"dir"`
	Env      []string  `json:"env"`
	Enabled  bool      `json:"enabled"`
	Since    time.Time `json:"enabled_at"` // no earlier firing is caught up
	Timer    bool      `json:"timer"`      // its systemd units are installed
}

// Result is the record of a schedule's latest run.
type Result struct {
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	ExitCode  *int      `json:"exit_code"`
	Detail    string    `json:"detail,omitempty"`
	Sessions  []string  `json:"sessions"`
}

func (b Book) file(name, file string) string { return filepath.Join(b.Dirs.State, "cron", name, file) }

func (b Book) save(e Entry) error { return store.WriteRecord(b.file(e.Name, "schedule.json"), e) }

// New checks a schedule, and notes the folder, the PATH and the caps that it is added from.
func New(name, schedule string, args []string) (Entry, error) {
	e := Entry{Name: name, Schedule: strings.Join(strings.Fields(schedule), " "), Args: args}
	if err := store.CheckName(name); err != nil {
		return e, err
	}
	var err error
	// Not os.Getwd, which prefers a $PWD with symlinks in it.
	if e.Dir, err = syscall.Getwd(); err != nil {
		return e, fmt.Errorf("cannot tell the current folder: %w", err)
	}
	for _, variable := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		e.Env = append(e.Env, variable+"="+os.Getenv(variable))
	}
	for _, name := range variableNames(os.Environ()) {
		if strings.HasPrefix(name, "SYLPH_") && (strings.HasSuffix(name, "_CPUS") || strings.HasSuffix(name, "_MEM_GB")) {
			e.Env = append(e.Env, name+"="+os.Getenv(name))
		}
	}
	if !utf8.ValidString(strings.Join(slices.Concat(args, e.Env), " ") + e.Dir) {
		return e, errors.New("the command, its folder or PATH is not valid UTF-8, and cannot be stored exactly")
	}
	if zone := strings.TrimPrefix(os.Getenv("TZ"), ":"); zone != "/etc/localtime" {
		e.Zone = zone
	}
	if !e.atBoot() {
		_, err = e.when()
	}
	return e, err
}

func (e Entry) when() (when, error) {
	zone, err := time.LoadLocation(cmp.Or(e.Zone, "Local"))
	if err != nil {
		return nil, fmt.Errorf("TZ=%s names no time zone; unset it, or use a name like Europe/Berlin", e.Zone)
	}
	return parseWhen(e.Schedule, e.Since, zone)
}

// Add stores a new schedule and enables it.
func (b Book) Add(ctx context.Context, e Entry) (Entry, error) {
	dir := b.file(e.Name, "")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return e, err
	}
	lock, err := filelock.Wait(ctx, b.file(e.Name, "add.lock"), filelock.Create)
	if err != nil {
		return e, err
	}
	defer lock.Close()
	if _, err := b.Get(e.Name); !errors.Is(err, errNotFound) {
		return e, text.Hint(fmt.Errorf("there is already a schedule called %q", e.Name),
			"choose another name, or first: sylph-sbx cron remove %s", e.Name)
	}
	e, err = b.Enable(ctx, e)
	if err != nil {
		return e, errors.Join(err, b.Remove(ctx, e.Name))
	}
	return e, nil
}

var errNotFound = errors.New("no schedule")

// Get returns the schedule of that name.
func (b Book) Get(name string) (Entry, error) {
	if store.CheckName(name) == nil {
		if e, err := store.ReadRecord[Entry](b.file(name, "schedule.json")); !errors.Is(err, fs.ErrNotExist) {
			e.Name = name
			return e, err
		}
	}
	return Entry{}, text.Hint(fmt.Errorf("%w is called %q%s", errNotFound, name, text.Suggest(name, b.Names())),
		"sylph-sbx cron list shows them all")
}

// Names returns the names of all schedules, in order.
func (b Book) Names() []string {
	names, _ := fs.Glob(os.DirFS(b.file("", "")), "*/schedule.json")
	for i, name := range names {
		names[i] = filepath.Dir(name)
	}
	return names
}

// Enable lets a schedule fire from now on, by a timer if there is a user manager.
func (b Book) Enable(ctx context.Context, e Entry) (Entry, error) {
	if !e.Enabled {
		e.Enabled, e.Since = true, time.Now().UTC()
	}
	if err := b.save(e); err != nil {
		return e, err
	}
	return e, b.installTimer(ctx, &e)
}

// Disable keeps a schedule from firing. A run that has begun goes on.
func (b Book) Disable(ctx context.Context, e Entry) error {
	e.Enabled = false
	if err := b.save(e); err != nil {
		return err
	}
	return b.removeTimer(ctx, e)
}

// Remove deletes a schedule, also a damaged one. A run that has begun goes on.
func (b Book) Remove(ctx context.Context, name string) error {
	e, err := b.Get(name)
	if errors.Is(err, errNotFound) {
		return err
	}
	e.Timer = e.Timer || err != nil
	if err := b.removeTimer(ctx, e); err != nil {
		return err
	}
	_ = b.Dirs.RemoveAlert(source(name)) // there is none unless a run failed
	return os.RemoveAll(b.file(name, ""))
}

// Status is a schedule as cron list shows it.
type Status struct {
	Name     string     `json:"name"`
	Schedule string     `json:"schedule"`
	Command  []string   `json:"command"` // without its secrets
	Dir      string     `json:"dir"`
	Enabled  bool       `json:"enabled"`
	Timer    bool       `json:"timer"`
	Running  bool       `json:"running"`
	NextRun  *time.Time `json:"next_run"` // in the past if a run was missed; null for @reboot
	LastRun  *Result    `json:"last_run"`
	Problem  string     `json:"problem,omitempty"`
}

// List returns every schedule. One that cannot be read has a Problem.
func (b Book) List() []Status {
	list := []Status{}
	for _, name := range b.Names() {
		list = append(list, b.Status(name))
	}
	return list
}

// Status describes one schedule.
func (b Book) Status(name string) Status {
	e, err := b.Get(name)
	s := Status{
		Name: name, Schedule: e.Schedule, Command: redact(e.Args), Dir: e.Dir, Enabled: e.Enabled,
		Timer: e.Timer, Running: filelock.Held(b.file(name, "run.lock")), LastRun: b.last(name),
	}
	if err == nil && e.Enabled && !e.atBoot() {
		var next time.Time
		if next, err = b.next(e, time.Now()); err == nil {
			s.NextRun = &next
		}
	}
	if err != nil {
		s.Problem = err.Error()
	}
	return s
}

func (b Book) last(name string) *Result {
	last, _ := store.ReadRecord[*Result](b.file(name, "last.json"))
	return last
}

// served returns the time up to which no firing is owed.
func (b Book) served(e Entry) time.Time {
	if last := b.last(e.Name); last != nil && last.StartedAt.After(e.Since) {
		return last.StartedAt
	}
	return e.Since
}

// next returns the first firing that no run has served.
func (b Book) next(e Entry, now time.Time) (time.Time, error) {
	w, err := e.when()
	if err != nil {
		return time.Time{}, err
	}
	served := b.served(e)
	if served.Sub(now) > time.Hour {
		served = now.Add(-time.Minute) // the clock was wrong, and has been set back
	}
	return w.next(served).UTC(), nil
}

func redact(args []string) []string {
	shown := make([]string, len(args))
	var flag string // the word before, if it is a flag
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, "--env="); joined {
			shown[i] = "--env=" + session.Redact("env", value)
		} else {
			shown[i] = session.Redact(flag, arg)
		}
		if flag = ""; strings.HasPrefix(arg, "--") {
			flag = arg[2:]
		}
	}
	return shown
}
