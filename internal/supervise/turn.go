package supervise

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

// task is what the agent is to be told in its next turn.
type task struct {
	brief        string
	followUp     string   // from resume --prompt
	red          string   // the output of a failed --verify
	conversation string   // to go on with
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
	if t.conversation, whyFresh = s.Recall(s.setup, s.record, first && s.launch.Fresh || !first && asked.Fresh); whyFresh != "" {
		s.note("fresh", "a fresh conversation, since "+whyFresh)
	}
	if first && s.launch.Step != nil {
		s.rewindTask(t, *s.launch.Step)
	}
	return t
}

// prompt gives an agent that continues a conversation its brief again only if it
// needs something to go on.
func (s *supervisor) prompt(t *task) string {
	if s.isScript() {
		return cmp.Or(t.followUp, t.brief) // nothing may be added to it
	}
	var news []string
	if t.red != "" {
		news = append(news, "The check of your work failed. Find the cause and fix that first. Its output ends:\n\n"+t.red)
	}
	news = slices.DeleteFunc(append(news, t.followUp), func(part string) bool { return strings.TrimSpace(part) == "" })
	if t.brief != "" && (t.conversation == "" || !s.record.Interactive && len(news) == 0) {
		news = slices.Insert(news, 0, t.brief)
	}
	return strings.Join(news, "\n\n")
}

// turn is one run of the agent's program.
type turn struct {
	onScreen bool // it runs in tmux
}

// takeTurn runs the agent once, and leaves in t the conversation that it was in.
func (s *supervisor) takeTurn(t *task) outcome {
	setup, record, began := s.setup, s.record, now()
	asked := agent.Turn{
		State: record.AgentState.Path, Dir: setup.Plan.Spec.Dir, Model: setup.Settings.Session.Model,
		Prompt: s.prompt(t), Resume: t.conversation, Interactive: record.Interactive, API: setup.API,
	}
	asked.Args, t.args = slices.Concat(asked.Args, t.args), nil
	if setup.API != nil {
		asked.URL = s.job.Gateway().ModelURL()
	}
	prepared, err := setup.Agent.Prepare(asked)
	if err != nil {
		return s.failure(err)
	}
	remember := func(id string) { s.mustWrite(s.Remember(setup, record, id)) }
	output := setup.Agent.NewOutput(remember)
	stdout, stderr := s.logOf(session.FromStdout), s.logOf(session.FromStderr)
	run := s.run
	if record.Interactive {
		run = s.runOnScreen
	}
	s.turn = &turn{}
	end := run(record.Agent, job.Command{
		Argv: prepared.Argv, Env: prepared.Env, Stdin: prepared.Stdin, Stdout: io.MultiWriter(stdout, output), Stderr: stderr,
	})
	s.turn = nil
	s.mustWrite(errors.Join(stdout.Close(), stderr.Close(), output.Close()))

	result := output.Result()
	if id, last := setup.Agent.Conversation(asked.State); record.Interactive && last.After(began) {
		result.Conversation = id
	}
	remember(result.Conversation)
	t.conversation = cmp.Or(result.Conversation, t.conversation)
	s.mustWrite(s.SaveOutput(session.Output{Name: s.name, Message: result.Message, Truncated: result.Cut}))
	if end.cause == job.Exit && result.Failed {
		end.exitCode, end.detail = cmp.Or(end.exitCode, statusFailed), record.Agent+" reports: "+result.Problem
		if setup.OwnLogin && result.Unauthorized { // the gateway cannot see that reply
			end.cause, end.detail = job.NeedsAuth, "the API refused the kept login of "+record.Agent+"; log in again on a terminal"
		}
	}
	return end
}
