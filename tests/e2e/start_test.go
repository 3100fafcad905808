package e2e

import (
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestTheInitComesBeforeTheRestOfTheProgram(t *testing.T) {
	trace := harness.New(t).Run("env", "GODEBUG=inittrace=1", "sylph-sbx", "version").Says("init os @").Stderr
	if before, _, found := strings.Cut(trace, "init sylph-sbx/internal/pid1 @"); !found || strings.Contains(before, "init os @") {
		t.Errorf("package pid1 has an import that delays it:\n%s", trace)
	}
}
