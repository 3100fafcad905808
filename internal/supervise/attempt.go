package supervise

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	defaultAttempts = 3
	verifyTail      = 16 << 10 // bytes of a red --verify that go back to the agent
)

// attempts runs the agent, and again after each red --verify.
func (s *supervisor) attempts(first bool) outcome {
	asked := s.setup.Settings.Session
	task := s.newTask(first)
	limit := cmp.Or(asked.Attempts, defaultAttempts)
	for attempt := 1; ; attempt++ {
		s.transition(atWork, "", func(record *store.Session) { record.Attempt = attempt })
		s.note("started", s.describeTurn(attempt, limit, task.conversation != ""))
		end := s.converse(task)
		if end.cause != job.Exit || asked.Verify == "" {
			return end
		}
		check, output := s.verify()
		switch {
		case s.interrupted != nil || check.cause == job.Error:
			return check
		case check.exitCode == 0 && !s.hasNews():
			return end
		case s.hasNews():
			attempt-- // a message that came during the check may change the task
		case attempt >= limit:
			return outcome{job.Verify, check.exitCode, fmt.Sprintf("%s after attempt %d of %d", check.detail, attempt, limit)}
		}
		if spent, ok := s.budgetSpent(); ok {
			return spent
		}
		task.red = output
	}
}

func (s *supervisor) describeTurn(attempt, limit int, continues bool) string {
	words, asked := []string{s.record.Agent}, s.setup.Settings.Session
	if asked.Loop > 0 {
		words = append(words, fmt.Sprint("iteration ", s.record.Iteration))
	}
	if asked.Verify != "" {
		words = append(words, fmt.Sprintf("attempt %d of %d", attempt, limit))
	}
	if continues {
		words = append(words, "in the same conversation")
	}
	return strings.Join(words, ", ")
}

// redFile keeps a red --verify's output for the next iteration or resume.
func (s *supervisor) redFile() string { return s.dir.File("red.json") }

// verify runs --verify, and returns the end of its output if it failed.
func (s *supervisor) verify() (outcome, string) {
	s.transition(checking, "")
	if len(s.setup.Settings.Session.Protect) > 0 {
		defer s.closeCheck()
		if err := s.openForCheck(); err != nil {
			return s.failure(err), ""
		}
	}
	log, last := s.logOf(session.FromVerify), &text.Tail{Limit: verifyTail}
	command := session.Script("set -e; " + string(s.setup.Settings.Session.Verify)) // each line counts, as in CI
	command.Stdout = io.MultiWriter(log, last)
	command.Stderr = command.Stdout
	check := s.run("--verify", command)
	log.Close()
	if s.interrupted != nil {
		return s.failure(nil), ""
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
