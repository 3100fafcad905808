package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"sylph-sbx/scope"
)

// RunWord is the first argument with which sylph-sbx calls Serve.
const RunWord = "--pipeline-run"

// Detach leaves the run to a process that outlives this one and its terminal.
func (r *Run) Detach(ctx context.Context) error {
	cmd := exec.Command("/proc/self/exe", RunWord, r.Name)
	cmd.Args[0], cmd.Dir = os.Args[0], "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	plan, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := scope.Detach(ctx, cmd.Process.Pid); err != nil && !errors.Is(err, scope.ErrNoManager) {
		return err
	}
	return json.NewEncoder(plan).Encode(r)
}

// Serve executes the run that Detach has sent. With nobody watching, what
// goes wrong outside its sessions goes to the inbox.
func Serve(ctx context.Context, sent io.Reader) error {
	var r Run
	if err := json.NewDecoder(sent).Decode(&r); err != nil {
		return err
	}
	_, err := r.Execute(ctx, func(string) {})
	if err == nil && ctx.Err() != nil {
		err = errors.New("the run was stopped before its end")
	}
	if err != nil {
		r.report(err)
	}
	return err
}
