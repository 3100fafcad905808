package e2e

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestTheInitStartsNoRuntime(t *testing.T) {
	e := harness.New(t)
	const threads = "grep Threads /proc/$PPID/status"
	e.Sbx("sh", "-c", threads).OK().Prints("Threads:\t1\n")
	e.Sbx("--caps-only", "sh", "-c", threads).OK().Prints("Threads:\t1\n")
}
