package supervise

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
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

	maxScreen        = 16 << 20
	closeScreenLimit = 30 * time.Second
)

// runOnScreen is run for a command that people attach to. Its stdout gets the
// last screen and what had scrolled off it.
func (s *supervisor) runOnScreen(who string, command job.Command) outcome {
	open := session.Script(openScreen, append(command.Env, "SYLPH_PANE="+paneScript, "SYLPH_AGENT="+text.Quote(command.Argv...))...)
	complaint := &text.Tail{Limit: session.MaxDetail}
	if open.Stderr = complaint; s.run("tmux", open).exitCode != 0 {
		return s.failure(fmt.Errorf("cannot start tmux in the sandbox: %s", complaint))
	}
	s.turn.onScreen = true
	end := s.run(who, session.Script(awaitAgent))
	s.turn.onScreen = false

	screen, in := &text.Tail{Limit: maxScreen}, s.job
	capture := session.Script(closeScreen)
	capture.Stdout, capture.Timeout = screen, closeScreenLimit
	// A screen that is gone has nothing to save.
	s.await(func(context.Context) { _, _ = execute(context.Background(), in, capture) })
	if shown := strings.TrimRight(screen.String(), " \n"); shown != "" {
		fmt.Fprintln(command.Stdout, strings.TrimLeft(shown, "\n"))
	}
	return end
}
