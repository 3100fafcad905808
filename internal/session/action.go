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
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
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
	info, err := m.Get(name)
	if err != nil {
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
	if slices.ContainsFunc(info.Clones, func(clone store.Clone) bool { return !clone.Ready }) {
		return 0, text.Hint(fmt.Errorf("%s has no clone to run %s in", name, action), "see %s", command("status", name))
	}
	reply := control.Reply{Idle: true}
	if !info.State.Ended() {
		reply, err = m.runBeside(ctx, name, source, stdout, stderr)
	}
	if err == nil && reply.Idle {
		reply.ExitCode, err = runAlone(ctx, l, info.Session, source, stdout, stderr)
	}
	if err != nil {
		return 0, err
	}
	return reply.ExitCode, m.Note(name, "action", fmt.Sprintf("%s exited with status %d", action, reply.ExitCode))
}

func findAction(name string, settings *config.Settings, l launch) (string, error) {
	known := map[string]config.Action{}
	if own, err := l.settings(); err == nil {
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
func (m Manager) runBeside(ctx context.Context, name, source string, stdout, stderr io.Writer) (control.Reply, error) {
	var copying sync.WaitGroup
	defer copying.Wait()
	var turn sync.Mutex // the two may be one writer
	var pipes []*os.File
	for _, to := range []io.Writer{stdout, stderr} {
		from, pipe, err := os.Pipe()
		if err != nil {
			return control.Reply{}, err
		}
		defer pipe.Close()
		pipes = append(pipes, pipe)
		copying.Go(func() {
			defer from.Close()
			_, _ = io.Copy(lockedWriter{&turn, to}, from) // the action sees a failure as a closed pipe
		})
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
	reply, _, err := await(name, conn)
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

func runAlone(ctx context.Context, l launch, record store.Session, source string, stdout, stderr io.Writer) (int, error) {
	settings, err := l.settings()
	if err != nil {
		return 0, err
	}
	folders, err := useFolders(settings, record)
	if err != nil {
		return 0, err
	}
	defer folders.Close()
	planned, err := resolve(l, besideAgent(settings, record), record)
	if err != nil {
		return 0, err
	}
	command := script(source)
	command.Stdout, command.Stderr = stdout, stderr
	result, err := job.Run(ctx, planned, job.Print(stderr, settings.Quiet), command)
	return result.ExitCode, err
}
