package session

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// Action is a named command from the config.
type Action struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Command     string `json:"command"`
}

// Actions lists the actions of settings by name.
func Actions(settings *config.Settings) []Action {
	actions := []Action{}
	for _, name := range slices.Sorted(maps.Keys(settings.Actions)) {
		actions = append(actions, Action{name, settings.Actions[name].Description, settings.Actions[name].Command})
	}
	return actions
}

// RunAction runs an action in a session's sandbox, or in one like it if the
// session has none now, and returns its exit status. The action is looked up in
// the caller's settings, then in the session's.
func (m Manager) RunAction(ctx context.Context, name, action string, settings *config.Settings, stdout, stderr io.Writer) (int, error) {
	if _, err := m.Get(name); err != nil {
		return 0, err
	}
	l, err := m.launch(name)
	if err != nil {
		return 0, err
	}
	source, err := findAction(action, settings, l)
	if err != nil {
		return 0, err
	}
	status, err := m.Run(ctx, name, source, stdout, stderr)
	if err != nil {
		return 0, err
	}
	return status, m.Note(name, "action", fmt.Sprintf("%s exited with status %d", action, status))
}

// Run runs a script as RunAction does an action.
func (m Manager) Run(ctx context.Context, name, source string, stdout, stderr io.Writer) (int, error) {
	command := Script(source)
	command.Stdout, command.Stderr = stdout, stderr
	return m.runIn(ctx, name, source, command)
}

// Exec is Run for a command, on this process's own terminal or stdio.
func (m Manager) Exec(ctx context.Context, name string, argv []string, terminal bool) (int, error) {
	source := "exec " + text.Quote(argv...)
	command := Script(source)
	if command.Foreground = terminal; !terminal {
		command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	return m.runIn(ctx, name, source, command)
}

// runIn runs source, whose streams command has, in the session's sandbox or else in one like it.
func (m Manager) runIn(ctx context.Context, name, source string, command job.Command) (int, error) {
	info, err := m.Get(name)
	if err != nil {
		return 0, err
	}
	l, err := m.launch(name)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(info.Clones, func(clone store.Clone) bool { return !clone.Ready }) {
		return 0, text.Hint(fmt.Errorf("%s has no clone to run that in", info.Name), "see sylph-sbx status %s", info.Name)
	}
	reply := control.Reply{Idle: true}
	switch {
	case info.State.Ended():
	case command.Foreground:
		reply, err = m.relay(info.Name, source)
	default:
		reply, err = m.runBeside(ctx, info.Name, source, command)
	}
	if err == nil && reply.Idle {
		return m.runAlone(ctx, l, info.Session, command)
	}
	return reply.ExitCode, err
}

func findAction(name string, settings *config.Settings, l Launch) (string, error) {
	known := map[string]config.Action{}
	if own, err := l.Settings(); err == nil {
		maps.Copy(known, own.Actions)
	}
	maps.Copy(known, settings.Actions)
	if action, ok := known[name]; ok {
		return action.Command, nil
	}
	return "", text.Hint(fmt.Errorf("no action is called %q%s", name, text.Suggest(name, slices.Sorted(maps.Keys(known)))),
		"sylph-sbx action list shows those under [actions.NAME] in the config")
}

// runBeside has the supervisor run source. The reply is idle if it cannot.
func (m Manager) runBeside(ctx context.Context, name, source string, command job.Command) (reply control.Reply, err error) {
	var copying sync.WaitGroup
	lost := make(chan error, 2)
	defer func() {
		if copying.Wait(); len(lost) > 0 && err == nil {
			err = <-lost
		}
	}()
	var turn sync.Mutex // the two may be one writer
	var pipes []*os.File
	for _, to := range []io.Writer{command.Stdout, command.Stderr} {
		from, pipe, err := os.Pipe()
		if err != nil {
			return control.Reply{}, err
		}
		defer pipe.Close()
		pipes = append(pipes, pipe)
		copying.Go(func() {
			defer from.Close()
			if _, err := io.Copy(lockedWriter{&turn, to}, from); err != nil {
				lost <- fmt.Errorf("cannot pass on the output: %w", err)
			}
		})
	}
	if command.Stdin != nil { // a copy, so that no terminal of ours is left with the sandbox
		pipe, to, err := os.Pipe()
		if err != nil {
			return control.Reply{}, err
		}
		defer pipe.Close()
		pipes = append(pipes, pipe)
		go func() {
			defer to.Close()
			_, _ = io.Copy(to, command.Stdin) // the command need not read it all
		}()
	}
	conn, err := m.call(name, control.Request{Op: control.Run, Text: source}, pipes...)
	if err != nil && !m.Dirs.Session(name).Owned() {
		return control.Reply{Idle: true}, nil
	}
	if err != nil {
		return control.Reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.HangUp)()
	reply, _, err = await(name, conn)
	return reply, err
}

type lockedWriter struct {
	turn *sync.Mutex
	to   io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.to.Write(p)
}

// PlanAction returns the sandbox in which RunAction would run an action once the
// session has ended, and the session's settings.
func (m Manager) PlanAction(name, action string, settings *config.Settings) (*plan.Plan, *config.Settings, error) {
	info, err := m.Get(name)
	if err != nil {
		return nil, nil, err
	}
	l, err := m.launch(name)
	if err != nil {
		return nil, nil, err
	}
	source, err := findAction(action, settings, l)
	if err != nil {
		return nil, nil, err
	}
	return m.planAlone(l, info.Session, Script(source))
}

func (m Manager) planAlone(l Launch, record store.Session, command job.Command) (*plan.Plan, *config.Settings, error) {
	settings, err := l.Settings()
	if err != nil {
		return nil, nil, err
	}
	dirs, err := m.Dirs.WithData(settings.DataDir)
	if err != nil {
		return nil, nil, err
	}
	request := BesideAgent(settings, record)
	request.Argv = command.Argv
	planned, err := l.Resolve(dirs, request, record)
	return planned, settings, err
}

func (m Manager) runAlone(ctx context.Context, l Launch, record store.Session, command job.Command) (int, error) {
	planned, settings, err := m.planAlone(l, record, command)
	if err != nil {
		return 0, err
	}
	folders, err := useFolders(planned.Spec.Dirs, record)
	if err != nil {
		return 0, err
	}
	defer folders.Close()
	stopHiding := func() {}
	defer func() { stopHiding() }()
	command.Before = func(in *sandbox.Sandbox, _ *overlay.View) error {
		stop, err := work.Of(m.Dirs, record).HideLaterEnvFiles(in.Open, func(err error) { fmt.Fprintln(os.Stderr, "sylph-sbx:", err) })
		if err == nil {
			stopHiding = stop
		}
		return err
	}
	result, err := job.Run(ctx, planned, job.Print(os.Stderr, settings.Quiet), command) // a server's result has only what the command wrote
	return result.ExitCode, err
}
