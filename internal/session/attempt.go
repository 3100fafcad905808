package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	defaultAttempts = 3
	verifyTail      = 16 << 10 // bytes of a red --verify that go back to the agent
)

// attempts runs the agent, and again after each red --verify.
func (s *supervisor) attempts(ctx context.Context, in *job.Job, first bool) outcome {
	asked := s.setup.settings.Session
	parts := promptParts{brief: s.setup.brief}
	if afterword := s.launch.Afterword; afterword != "" {
		parts.brief = strings.TrimRight(parts.brief, "\n") + "\n\n" + afterword
	}
	if first {
		parts.followUp = s.launch.FollowUp
	}
	if asked.Verify != "" {
		parts.red, _ = store.ReadRecord[string](s.redFile()) // absent after a green one
	}
	conversation, whyFresh := s.recall(s.setup, s.current(), asked.Fresh || first && s.launch.Fresh)
	if whyFresh != "" {
		s.note("fresh", "a fresh conversation, since "+whyFresh)
	}
	limit := cmp.Or(asked.Attempts, defaultAttempts)
	for attempt := 1; ; attempt++ {
		s.update(func(record *store.Session) {
			record.State, record.Phase, record.Detail, record.Attempt = store.Running, store.PhaseAgent, "", attempt
		})
		s.note("started", s.describeTurn(attempt, limit, conversation != ""))
		var end outcome
		if end, conversation = s.turn(ctx, in, parts, conversation); end.cause != job.Exit || asked.Verify == "" {
			return end
		}
		check, output := s.verify(ctx, in)
		switch {
		case ctx.Err() != nil || check.cause == causeError:
			return check
		case check.exitCode == 0:
			return end
		case attempt >= limit:
			return outcome{causeVerify, check.exitCode, fmt.Sprintf("%s after attempt %d of %d", check.detail, attempt, limit)}
		}
		if spent, ok := s.budgetSpent(); ok {
			return spent
		}
		parts.red = output
	}
}

func (s *supervisor) describeTurn(attempt, limit int, continues bool) string {
	words := []string{s.setup.agent.Name}
	if s.setup.settings.Session.Loop > 0 {
		words = append(words, fmt.Sprint("iteration ", s.current().Iteration))
	}
	if s.setup.settings.Session.Verify != "" {
		words = append(words, fmt.Sprintf("attempt %d of %d", attempt, limit))
	}
	if continues {
		words = append(words, "in the same conversation")
	}
	return strings.Join(words, ", ")
}

// turn runs the agent once, and returns the conversation that it was in.
func (s *supervisor) turn(ctx context.Context, in *job.Job, parts promptParts, resume string) (outcome, string) {
	record, setup, began := s.current(), s.setup, now()
	turn := agent.Turn{
		State: record.AgentState.Path, Dir: setup.plan.Spec.Dir, Model: setup.settings.Session.Model,
		Prompt: parts.promptFor(record, resume != ""), Resume: resume, Interactive: record.Interactive, API: setup.api,
	}
	if setup.api != nil {
		turn.URL = in.Gateway().ModelURL()
	}
	command, err := setup.agent.Prepare(turn)
	if err != nil {
		return failure(ctx, err), resume
	}
	output := setup.agent.NewOutput(s.remember)
	stdout, stderr := s.logOf(FromStdout), s.logOf(FromStderr)
	run := s.run
	if record.Interactive {
		run = s.runOnScreen
	}
	end := run(ctx, in, setup.agent.Name, job.Command{
		Argv: command.Argv, Env: command.Env, Stdin: command.Stdin, Stdout: io.MultiWriter(stdout, output), Stderr: stderr,
	})
	_ = closers{stdout, stderr, output}.Close() // none of them fails

	result := output.Result()
	if id, last := setup.agent.Conversation(turn.State); record.Interactive && last.After(began) {
		result.Conversation = id
	}
	s.remember(result.Conversation)
	s.mustWrite(store.WriteRecord(outputFile(s.dir), Output{s.name, result.Message, result.Cut}))
	if end.cause == job.Exit && result.Failed {
		end.exitCode, end.detail = cmp.Or(end.exitCode, statusFailed), setup.agent.Name+" reports: "+result.Problem
		if setup.ownLogin && result.Unauthorized { // the gateway cannot see that reply
			end.cause, end.detail = causeAuth, "the API refused the kept login of "+setup.agent.Name+"; log in again on a terminal"
		}
	}
	return end, cmp.Or(result.Conversation, resume)
}

func (s *supervisor) remember(id string) {
	if id != "" {
		s.mustWrite(store.WriteRecord(s.conversationFile(s.current()), conversation{id, hashBrief(s.setup.brief), now()}))
	}
}

// redFile keeps a red --verify's output for the next iteration or resume.
func (s *supervisor) redFile() string { return s.dir.File("red.json") }

// verify runs --verify, and returns the end of its output if it failed.
func (s *supervisor) verify(ctx context.Context, in *job.Job) (outcome, string) {
	s.enter(store.PhaseVerify)
	log, last := s.logOf(FromVerify), &text.Tail{Limit: verifyTail}
	command := script("set -e; " + string(s.setup.settings.Session.Verify)) // each line counts, as in CI
	command.Stdout = io.MultiWriter(log, last)
	command.Stderr = command.Stdout
	check := s.run(ctx, in, "--verify", command)
	log.Close()
	if ctx.Err() != nil {
		return check, ""
	}
	s.update(func(record *store.Session) { record.Verify = &store.Check{ExitCode: check.exitCode, Time: now()} })
	if check.exitCode == 0 {
		s.note("verify-passed", "")
		_ = os.Remove(s.redFile())
		return check, ""
	}
	s.note("verify-failed", check.detail)
	output := strings.TrimLeft(strings.TrimRight(text.Plain(last.String()), "\n")+"\n("+check.detail+")", "\n")
	s.mustWrite(store.WriteRecord(s.redFile(), output))
	return check, output
}
