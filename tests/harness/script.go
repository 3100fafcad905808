package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts runs each testscript file in dir, in an Env of its own, which each
// setup function may change first. The archive's files are written as by
// Env.Write, so a name may start with ~/. The script starts in the project,
// $WORK, and has $HOME, $ROOT and these commands beside testscript's own:
//
//	status N PROGRAM ARG...  as exec, and requires that exit status
//	eventually SCRIPT        waits until a shell script succeeds
//	use-bwrap old|new        chooses the bwrap on PATH
func Scripts(t *testing.T, dir string, setup ...func(*Env)) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(script *testscript.Env) error {
			e := New(script.T().(testing.TB))
			if err := e.unpack(script.WorkDir); err != nil {
				return err
			}
			for _, step := range setup {
				step(e)
			}
			script.Cd, script.Values[envKey{}] = e.Project, e
			script.Vars = append(e.Environ(), "WORK="+e.Project, "ROOT="+e.Root, "$=$")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":     scriptStatus,
			"eventually": scriptEventually,
			"use-bwrap": func(script *testscript.TestScript, _ bool, args []string) {
				script.Setenv("PATH", Staged("bwrap/"+args[0])+":"+script.Getenv("PATH"))
			},
		},
	})
}

type envKey struct{}

func (e *Env) unpack(archive string) error {
	return filepath.WalkDir(archive, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		e.Write(strings.TrimPrefix(path, archive+"/"), e.Read(path))
		return nil
	})
}

func scriptStatus(script *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		script.Fatalf("usage: status N PROGRAM ARG...")
	}
	status := 0
	var exit *exec.ExitError
	if err := script.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		script.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		script.Fatalf("got status %d, want %s", status, args[0])
	}
}

func scriptEventually(script *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		script.Fatalf("usage: eventually SCRIPT")
	}
	Eventually(script.Value(envKey{}).(*Env).t, args[0], func() bool { return script.Exec("sh", "-c", args[0]) == nil })
}
