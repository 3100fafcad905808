package cli

import (
	"path/filepath"
	"syscall"
	"time"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
)

// tellEnd says why a command ended, unless a shell would be silent too. That is
// no mere notice, so --quiet keeps it.
func tellEnd(spec *plan.Spec, result job.Result, quiet bool) {
	if result.Cause == job.Exit || result.Cause == job.Stopped ||
		result.Cause == job.Signal && (result.Signal == syscall.SIGINT || result.Signal == syscall.SIGPIPE) {
		return
	}
	reason, hint := result.Explain(filepath.Base(spec.Argv[0]), spec, time.Duration(result.WallSeconds*float64(time.Second)))
	notice(reason)
	if hint != "" && !quiet {
		notice("hint: " + hint)
	}
}
