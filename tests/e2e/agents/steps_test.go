package agents

import (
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
