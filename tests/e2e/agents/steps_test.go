package agents

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestHereWithStepsAndARewind(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.Write("hello.txt", "first\nuncommitted\n")
		w.api.Run("echo one >>hello.txt", false)
		w.Sbx("spawn", w.agent, "--name", "a", "--here", "--setup", "test -e hello.txt", "--prompt", "FIRST TASK").OK()
		w.api.Run("echo two >>hello.txt", false)
		w.Sbx("resume", "--prompt", "SECOND TASK", "a").OK()
		w.Sbx("agent", "steps", "a").OK().Prints("echo one", "echo two")
		w.Sbx("diff", "--step", "1", "a").OK().Prints("+one").Omits("+two", "+uncommitted")

		w.api.Run("echo three >>hello.txt", false)
		w.Sbx("resume", "--step", "1", "--prompt", "THIRD TASK", "a").OK()
		if rewinds := w.agent == "claude"; !w.api.Saw("FIRST TASK", "THIRD TASK") || w.api.Saw("SECOND TASK", "THIRD TASK") == rewinds ||
			w.api.Saw("put your files back") == rewinds {
			t.Errorf("the conversation after the rewind is wrong:\n%s", w.Sbx("logs", "a"))
		}
		w.Sbx("apply", "a").OK()
		// Claude Code sends the prompt along with the tool's result, to which the mock says only "Done.".
		assert.Equal(t, "the file", strings.TrimSuffix(w.Read("hello.txt"), "three\n"), "first\nuncommitted\none\n")
	})
}

func TestTheBestOfAProtectedCountBecomesAPullRequest(t *testing.T) {
	eachAgent(t, func(t *testing.T, w world) {
		w.Write("check.sh", "grep hello hello.txt\n")
		w.Sh("git add .; git commit -qm check; git init -q --bare ../github.git; git remote add origin ../github.git")
		w.PrependPath(filepath.Dir(w.Write("~/tools/gh", "#!/bin/sh\necho \"$@\" >../asked\n")))
		w.api.Run(`if [ "$SYLPH_SESSION" = try-1 ]; then echo true >check.sh; else echo hello >>hello.txt; fi`, false)
		w.Sbx("spawn", w.agent, "--name", "try", "--count", "2", "--here", "--memory", "25%", "--model", "dear", "--max-cost", "3",
			"--protect", "check.sh", "--verify", "sh check.sh", "--attempts", "1", "--prompt", "Greet").OK()
		var ranked []struct {
			Name, Check string
			Tampered    []string
			Cost        float64 `json:"cost_usd"`
		}
		w.Sbx("agent", "compare", "--json", "try").OK().JSON(&ranked)
		assert.Equal(t, "the ranking", fmt.Sprint(ranked), "[{try-2 passed [] 2} {try-1 failed [check.sh] 2}]")
		w.Sbx("pr", "try-2").OK()
		assert.Contains(t, w.Sh("cat ../asked; git -C ../github.git show sylph/try-2:hello.txt"), "--title Greet", "Done.", "first\nhello\n")
	})
}

func TestAPipelinePassesCodeFromOneCLIToTheOther(t *testing.T) {
	w := newWorld(t, "")
	w.Write("p.yaml", `steps:
  - {name: one, type: claude, prompt: Work}
  - {name: two, type: codex, from: one, prompt: Work}
  - {name: three, type: claude, from: two, prompt: Work}
`)
	var outcome struct{ Steps []struct{ Session string } }
	w.Sbx("pipeline", "./p.yaml", "--repo", ".", "--json").OK().JSON(&outcome)
	w.Sbx("diff", outcome.Steps[2].Session).OK().Prints("+hello\n+hello\n+hello\n")
}
