package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/userbus"
)

// RunWord is the first argument with which sylph-sbx calls Serve.
const RunWord = "--pipeline-run"

// lockFD is where the runner inherits the run's lock, which so is never free.
const lockFD = 3

// Detach leaves the run to a process that outlives this one and its terminal.
func (r *Run) Detach(ctx context.Context, notice func(string)) error {
	defer r.lock.Close()
	dir, err := syscall.Getwd()
	if err != nil {
		return err
	}
	runner := exec.Command(host.Self, RunWord, r.Name)
	// Its folder tells host.Program which entries of PATH a job could write.
	runner.Dir, _ = host.Project(dir)
	runner.Args[0], runner.ExtraFiles = os.Args[0], []*os.File{r.lock}
	run, err := host.StartDetached(runner)
	if err != nil {
		return err
	}
	defer run.Close()
	if err := userbus.Detach(ctx, runner.Process.Pid); err != nil && !errors.Is(err, userbus.ErrNoManager) {
		notice(fmt.Sprintf("%s may end when you log out: %v", r.Name, err))
	}
	return json.NewEncoder(run).Encode(r)
}

// Serve executes the run that Detach has sent.
func Serve(ctx context.Context, sent io.Reader) error {
	var r Run
	if err := json.NewDecoder(sent).Decode(&r); err != nil {
		return err
	}
	syscall.CloseOnExec(lockFD)
	r.lock = os.NewFile(lockFD, "lock")
	r.Execute(ctx, func(string) {})
	if ctx.Err() != nil {
		r.report(r.Name, "the run was stopped before its end")
	}
	return nil
}
