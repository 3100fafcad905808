package caps_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestOutputCutOffByAFullDiskIsAFailure(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	appendTo := func(command string) harness.Result {
		return onSmallDisk(e, 1*mib, "head -c 1000000 /dev/zero >log; sylph-sbx --quiet "+command+" >>log")
	}
	appendTo("head -c 100 /dev/zero").OK()
	// The first fits in a pipe, so the program notices nothing. The second dies of SIGPIPE.
	for _, size := range []string{"60000", "5000000"} {
		appendTo("head -c "+size+" /dev/zero").Exits(125).Says("output was cut off", "no space left")
	}
	appendTo("sh -c 'head -c 60000 /dev/zero; exit 3'").Exits(3).Says("output was cut off")
}

func TestUnreadableInputIsAFailure(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("input", "words\n")
	e.Run("sh", "-c", "sylph-sbx cat <input").OK().Prints("words")
	e.Run("sh", "-c", "sylph-sbx cat 0>>input").Exits(125).Says("input was cut off")
}

func TestAnAnswerThatIsCutOffIsAFailure(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for _, query := range []string{"explain .", "config check", "version", "help", "--dry-run true"} {
		e.Run("sh", "-c", "sylph-sbx "+query+" >/dev/null").OK()
		e.Run("sh", "-c", "sylph-sbx "+query+" >/dev/full").Exits(125).Says("no space left")
	}
}
