package supervise

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"sylph-sbx/internal/agent"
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

// runOnScreen runs a turn that people attach to. The log gets its transcript, or
// else its last screen and what had scrolled off that.
func (s *supervisor) runOnScreen(t *turn) (outcome, agent.Result) {
	transcript := s.setup.Agent.Follow(s.record.AgentState.Path)
	open := session.Script(openScreen, append(t.Env, "SYLPH_PANE="+paneScript, "SYLPH_AGENT="+text.Quote(t.Argv...))...)
	complaint := &text.Tail{Limit: session.MaxDetail}
	if open.Stderr = complaint; s.run("tmux", open).exitCode != 0 {
		return s.failure(fmt.Errorf("cannot start tmux in the sandbox: %s", complaint)), agent.Result{}
	}
	seen, in := &screen{hasNews: true}, s.job
	t.screen = seen
	var ended job.End
	var err error
	s.await(func(ctx context.Context) {
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { s.watch(watching, in, transcript) })
		ended, err = execute(ctx, in, session.Script(awaitAgent))
		stop()
		watcher.Wait()
	})
	s.transcribe(transcript.News())
	s.setIdle(false)
	if t.screen = nil; !seen.transcribe {
		s.delivered(t.sent...) // to its terminal, which is all that can be known
	}
	end := s.judge(s.record.Agent, ended, err)

	last, capture := &text.Tail{Limit: maxScreen}, session.Script(closeScreen)
	capture.Stdout, capture.Timeout = last, closeScreenLimit
	var shown string
	s.await(func(context.Context) {
		_, _ = execute(context.Background(), in, capture) // a screen that is gone has nothing to save
		shown = strings.TrimLeft(strings.TrimRight(last.String(), " \n"), "\n")
		fmt.Fprintln(t, shown)
		t.Close()
	})
	if !seen.transcribe && !strings.Contains(shown, seen.full) {
		shown = strings.TrimSpace(seen.full + "\n" + shown)
	}
	if shown != "" && (!seen.transcribe || end.exitCode != 0 && s.interrupted == nil) {
		fmt.Fprintln(s.logOf(session.FromStdout), shown)
	}
	result := t.Result()
	result.Message = cmp.Or(seen.answer, result.Message)
	return end, result
}
