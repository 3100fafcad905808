// Package workspace clones repositories for agents and gets their work back out.
//
// An agent may rewrite anything in its clone, so git reads one only inside a
// job, and commits leave that job as a pack.
package workspace

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	// cloneDest is where the scripts find the clone.
	cloneDest = "/clone"
	// historyDest is where they find its history, if it has one.
	historyDest = "/history"
	// scratchDest is where they store objects; without a bind there, that is in memory.
	scratchDest = "/tmp/scratch"
	// inspectLimit ends a git that waits on something that an agent left.
	inspectLimit = 10 * time.Minute
	// maxMessage bounds what is kept of a job's errors, maxAnswer of its lists.
	maxMessage = 4 << 10
	maxAnswer  = 1 << 20
)

//go:embed scripts
var scripts embed.FS

// Checkout is an agent's clone.
type Checkout struct {
	store.Clone
	Dirs    store.Dirs
	Path    string            // its folder on the host
	History string            // the folder for its first objects and its checkpoints, out of the agent's reach
	At      *store.Checkpoint // if not nil, the clone is read as it was then
	Notices []string          // what Clone has to tell the user
}

// start returns the last commit of the user's that the session started from.
func (c Checkout) start() string {
	if c.Here {
		return c.Start
	}
	return c.Base
}

func (c Checkout) variables() []config.EnvVar {
	at := cmp.Or(c.At, &store.Checkpoint{})
	return []config.EnvVar{
		variable("BASE", c.Base), variable("START", c.start()), variable("BRANCH", c.Branch), flag("HERE", c.Here),
		variable("HANDED_OFF", strings.Join(c.HandedOff, " ")+" "+c.Applied),
		flag("STEP", c.At != nil), variable("STEP_HEAD", at.Head), variable("STEP_WORK", at.Work),
	}
}

func variable(name, value string) config.EnvVar {
	return config.EnvVar{Name: name, Value: config.Secret(value), Literal: true}
}

func flag(name string, set bool) config.EnvVar {
	if set {
		return variable(name, "yes")
	}
	return variable(name, "")
}

func script(name string) string {
	source, _ := scripts.ReadFile("scripts/" + name) // embedded, so it is there
	return string(source)
}

// shell returns a command that runs the named scripts as one.
func shell(names ...string) []string {
	var source string
	for _, name := range names {
		source += script(name)
	}
	return []string{"sh", "-euc", source, "git"}
}

func bind(kind overlay.Kind, source, dest string) overlay.Mount {
	return overlay.Mount{Phase: overlay.Work, Kind: kind, Source: source, Dest: dest, Rule: "the session's clone"}
}

// run runs a helper, and returns the end of what it wrote to stderr.
func run(ctx context.Context, request policy.Request, stdin io.Reader, stdout io.Writer) (string, error) {
	request.Purpose, request.Host = policy.Helper, host.Read()
	planned, err := policy.Resolve(request)
	if err != nil {
		return "", err
	}
	stderr := text.Tail{Limit: maxMessage}
	result, err := job.Run(ctx, planned, job.Print(os.Stderr, true), job.Command{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	message := strings.TrimSpace(stderr.String())
	switch {
	case err != nil || result.ExitCode == 0:
	case ctx.Err() != nil:
		err = ctx.Err()
	case message != "":
		err = errors.New(text.Line(message, 0))
	default:
		err = fmt.Errorf("git ended with status %d (%s)", result.ExitCode, result.Cause)
	}
	return message, err
}
