package supervise

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

// cutGrace is how long a CLI has to save its conversation after SIGINT.
const cutGrace = 5 * time.Second

// task is what the agent is to be told in its next turn.
type task struct {
	brief        string
	followUp     string   // from resume --prompt
	red          string   // the output of a failed --verify
	conversation string   // to go on with
	underway     bool     // the conversation has had this iteration's task
	args         []string // for the CLI, once
}

func (s *supervisor) newTask(first bool) *task {
	t, asked := &task{brief: s.setup.Brief}, s.setup.Settings.Session
	if afterword := s.launch.Afterword; afterword != "" {
		t.brief = strings.TrimRight(t.brief, "\n") + "\n\n" + afterword
	}
	if first {
		t.followUp = s.launch.FollowUp
	}
	if asked.Verify != "" {
		t.red, _ = store.ReadRecord[string](s.redFile()) // absent after a green one
	}
	var whyFresh string
	if t.conversation, whyFresh = s.Recall(s.setup, s.record, first && s.launch.Fresh || asked.Fresh); whyFresh != "" {
		s.note("fresh", "a fresh conversation, since "+whyFresh)
	}
	if first && s.launch.Step != nil {
		s.rewindTask(t, *s.launch.Step)
	}
	return t
}

// prompt gives an agent that continues a conversation its brief again only if it
// needs something to go on.
func (s *supervisor) prompt(t *task, messages []agent.Message) string {
	if s.isScript() {
		return cmp.Or(t.followUp, t.brief) // nothing may be added to it
	}
	var red string
	if t.red != "" {
		red = "The check of your work failed. Find the cause and fix that first. Its output ends:\n\n" + t.red
	}
	parts := []string{t.brief, red, t.followUp}
	for _, message := range messages {
		parts = append(parts, message.Text)
	}
	switch news := red != "" || t.followUp != "" || t.underway && len(messages) > 0; {
	case t.conversation != "" && (news || s.record.Interactive):
		parts[0] = ""
	case t.underway:
		parts[0] = carryOn + " Your sandbox was restarted."
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" }), "\n\n")
}

// turn is one run of the agent's program.
type turn struct {
	*agent.Conversation
	inPrompt, sent []string      // ids of messages
	answered       bool          // the model has replied
	cutShort       chan struct{} // closed to interrupt it, so that the next turn brings a message
	isCut          bool
	over           chan struct{} // closed once its program has ended
	screen         *screen       // nil unless it runs in tmux
	urgent         bool          // a message is to interrupt it there
}

func (t *turn) cut() {
	if !t.isCut {
		t.isCut = true
		close(t.cutShort)
	}
}

func (t *turn) events() <-chan agent.Event {
	if t == nil {
		return nil
	}
	return t.Events()
}

func (s *supervisor) hear(event agent.Event) {
	s.mustWrite(s.Remember(s.setup, s.record, event.Named))
	s.delivered(event.Heard)
}

// converse runs the agent until it is done: again for each message that it could
// not take in mid-turn, and after each outage.
func (s *supervisor) converse(t *task) outcome {
	for down := new(outage); ; {
		if err := s.openForAgent(); err != nil {
			return s.failure(err)
		}
		s.transition(atWork, "")
		end, taken, trouble := s.takeTurn(t)
		if taken.answered {
			*down = outage{}
		}
		switch {
		case s.interrupted != nil:
			return *s.interrupted
		case taken.isCut:
		case trouble.Kind != "":
			if end := s.waitOut(down, trouble); end != nil {
				return *end
			}
		case end.exitCode != 0 || !s.hasNews():
			return end
		}
		if spent, ok := s.budgetSpent(); ok {
			return spent
		}
	}
}

// takeTurn runs the agent's program once, and leaves in t what is still to be said.
func (s *supervisor) takeTurn(t *task) (end outcome, taken *turn, trouble gateway.Trouble) {
	setup, record, began := s.setup, s.record, now()
	taken = &turn{cutShort: make(chan struct{}), over: make(chan struct{})}
	var messages []agent.Message
	if !record.Interactive && setup.Agent.Converses() {
		messages = s.launch.Messages
	}
	for _, message := range messages {
		taken.inPrompt = append(taken.inPrompt, message.ID)
	}
	asked := setup.Turn(s.launch, record)
	asked.Prompt, asked.Resume = s.prompt(t, messages), t.conversation
	asked.Args = slices.Concat(asked.Args, t.args)
	if setup.API != nil {
		asked.URL = s.job.Gateway().ModelURL()
	}
	var err error
	if taken.Conversation, err = setup.Agent.Converse(asked); err != nil {
		return s.failure(err), taken, trouble
	}
	run := s.runHeadless
	if record.Interactive {
		run = s.runOnScreen
	}
	s.turn = taken
	end, result := run(taken)
	s.turn = nil

	if id, last := setup.Agent.Conversation(asked.State); record.Interactive && last.After(began) {
		result.Conversation = id
	}
	s.mustWrite(s.Remember(setup, record, result.Conversation))
	s.mustWrite(s.SaveOutput(session.Output{Name: s.name, Message: result.Message, Truncated: result.Cut}))
	if end.cause == job.Exit && result.Failed {
		end.exitCode, end.detail = cmp.Or(end.exitCode, statusFailed), record.Agent+" reports: "+result.Problem
		if setup.OwnLogin && result.Unauthorized { // the gateway cannot see that reply
			end.cause, end.detail = job.NeedsAuth, "the API refused the kept login of "+record.Agent+"; log in again on a terminal"
		}
	}
	if seen := s.job.Gateway().TakeTrouble(); end.cause == job.Exit && end.exitCode != 0 && !record.Interactive {
		trouble = cmp.Or(seen, result.Trouble)
	}
	if end.exitCode == 0 && !taken.isCut {
		s.delivered(taken.inPrompt...)
	}
	// A turn that was cut before its first reply may have saved nothing.
	if result.Conversation != "" && (!taken.isCut || taken.answered) {
		t.conversation, t.underway, t.red, t.followUp, t.args = result.Conversation, true, "", "", nil
	}
	return end, taken, trouble
}

func (s *supervisor) runHeadless(t *turn) (outcome, agent.Result) {
	stdout, stderr, in := s.logOf(session.FromStdout), s.logOf(session.FromStderr), s.job
	command := job.Command{Argv: t.Argv, Env: t.Env, Stdin: t.Stdin, Stdout: io.MultiWriter(stdout, t), Stderr: stderr}
	var end job.End
	var err error
	s.await(func(ctx context.Context) {
		end, err = executeUntil(ctx, in, command, t.cutShort)
		close(t.over)
		s.mustWrite(errors.Join(stdout.Close(), stderr.Close(), t.Close()))
	})
	return s.judge(s.record.Agent, end, err), t.Result()
}

func execute(ctx context.Context, in *job.Job, command job.Command) (job.End, error) {
	return executeUntil(ctx, in, command, nil)
}

// executeUntil stops the process when ctx ends, and interrupts it as Ctrl-C would once cut is closed.
func executeUntil(ctx context.Context, in *job.Job, command job.Command, cut <-chan struct{}) (job.End, error) {
	if ctx.Err() != nil {
		return job.End{}, context.Cause(ctx)
	}
	process, err := in.Exec(command)
	if err != nil {
		return job.End{}, err
	}
	ended := make(chan job.End)
	go func() { ended <- process.Wait() }()
	for stop, late := ctx.Done(), (<-chan time.Time)(nil); ; {
		select {
		case end := <-ended:
			return end, nil
		case <-cut:
			cut, late = nil, time.After(cutGrace)
			process.Signal(syscall.SIGINT)
		case <-late:
			process.Stop(job.Stopped)
		case <-stop:
			stop = nil
			process.Stop(job.Stopped)
		}
	}
}
