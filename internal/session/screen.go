package session

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/text"
)

// An interactive agent runs in tmux, whose server and clients are all inside
// the sandbox. Their folder is in /dev/shm, which is private in every mode.
const (
	screenDir = "/dev/shm/.sylph-sbx"
	tmux      = "tmux -u -S " + screenDir + "/socket"
	statusIn  = screenDir + "/status"

	// The pane outlasts the agent, so that its last screen can be saved.
	paneScript = `exec 9>` + statusIn + `; trap : INT QUIT
eval "unset SYLPH_AGENT SYLPH_PANE; $SYLPH_AGENT" 9>&-
echo $? >&9; exec sleep 600`

	// Over a slow link keys come in bursts, in which tmux would by default miss Ctrl-b d.
	openScreen = `rm -rf ` + screenDir + ` && mkdir -m 700 ` + screenDir + ` && mkfifo ` + statusIn + ` &&
exec ` + tmux + ` -f /dev/null set -s escape-time 10 \; set -g history-limit 10000 \; \
set -g assume-paste-time 0 \; set -g status-left "$SYLPH_SESSION " \; set -g status-left-length 40 \; set -g status-style reverse \; \
set -g status-right 'Ctrl-b d detaches' \; set -g window-status-current-format '' \; \
new-session -d sh -c "$SYLPH_PANE"`

	// It dies as the agent did, so that a kill is blamed on the cap that made it.
	awaitAgent = `read -r status <` + statusIn + `; [ "$status" != 137 ] || kill -KILL $$; exit "${status:-129}"`

	closeScreen  = tmux + ` capture-pane -p -J -S - \; kill-server`
	attachScreen = `exec ` + tmux + ` attach-session`
	openShell    = `if command -v bash >/dev/null; then exec bash; else exec sh; fi`

	closeScreenLimit = 30 * time.Second
)

func checkTmux(settings *config.Settings) error {
	if _, err := exec.LookPath("tmux"); err != nil && settings.Image == "" && settings.Rootfs == "" {
		return text.Hint(errors.New("an interactive session needs tmux, which is not on PATH"),
			"install tmux, or pass --background and a prompt")
	}
	return nil
}

// runOnScreen is run for a command that people attach to. Its stdout gets the
// last screen and what had scrolled off it.
func (s *supervisor) runOnScreen(ctx context.Context, in *job.Job, who string, command job.Command) outcome {
	open := script(openScreen, append(command.Env, "SYLPH_PANE="+paneScript, "SYLPH_AGENT="+text.Quote(command.Argv...))...)
	complaint := &text.Tail{Limit: maxDetail}
	open.Stderr = complaint
	if end, err := execute(ctx, in, open); err != nil || end.ExitCode != 0 {
		return failure(ctx, errors.Join(err, fmt.Errorf("cannot start tmux in the sandbox: %s", complaint)))
	}
	s.setOnScreen(true)
	end := s.run(ctx, in, who, script(awaitAgent))
	s.setOnScreen(false)

	screen := &text.Tail{Limit: maxLogLine}
	capture := script(closeScreen)
	capture.Stdout, capture.Timeout = screen, closeScreenLimit
	_, _ = execute(context.Background(), in, capture) // a screen that is gone has nothing to save
	if shown := strings.TrimRight(screen.String(), " \n"); shown != "" {
		fmt.Fprintln(command.Stdout, strings.TrimLeft(shown, "\n"))
	}
	return end
}

func (s *supervisor) setOnScreen(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onScreen = on
}

func (s *supervisor) isOnScreen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.onScreen
}
