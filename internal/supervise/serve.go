package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

const openShell = `if command -v bash >/dev/null; then exec bash; else exec sh; fi`

// serve answers one request on the control socket, in a goroutine of its own.
func (s *supervisor) serve(conn control.Conn, request control.Request, files []*os.File) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		conn.AwaitHangup()
		cancel()
	}()
	var reply control.Reply
	var err error
	switch request.Op {
	case control.Stop:
		err = s.ask(stop{})
	case control.Allow:
		err = s.ask(allow{request.Text})
	case control.Pause, control.Unpause:
		err = s.ask(pause{on: request.Op == control.Pause})
	case control.Resize:
		err = s.ask(resize{request.Limits})
	case control.Steer:
		message := steer{text: request.Text, now: request.Now}
		err = s.ask(&message)
		reply.Text = message.when
	case control.Peek:
		reply.Text = s.peek(ctx)
	case control.Run:
		reply, err = s.runBeside(ctx, request.Text, files)
	case control.Attach:
		reply, err = s.attach(ctx, conn, request)
	default:
		err = fmt.Errorf("the supervisor of %s does not know the request %q", s.name, request.Op)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = conn.Reply(reply) // the client need not wait for it
}

// allow adds a host to the running gateway, and to the flags for those to come.
type allow struct{ host string }

func (a allow) apply(s *supervisor) error {
	flag := config.Flag{Name: "allow-host", Value: config.Secret(a.host)}
	if err := s.amend([]config.Flag{flag}, func() error { return s.job.Gateway().Allow(a.host) }); err != nil {
		return err
	}
	s.allowed = append(s.allowed, a.host)
	s.note("allowed", a.host)
	s.update(func(record *store.Session) {
		record.Refused = slices.DeleteFunc(record.Refused, func(refusal store.Refusal) bool {
			return s.setup.Plan.Spec.Network.Lifts(a.host, refusal.Host)
		})
	})
	return nil
}

// borrow asks for the sandbox, for a process beside the agent.
type borrow struct {
	hold bool // the sandbox stays open until borrowers.Done

	job                   *job.Job // nil if there is none
	interactive, onScreen bool
}

func (b *borrow) apply(s *supervisor) error {
	if s.paused {
		return fmt.Errorf("%s is paused; go on with sylph-sbx unpause %[1]s", s.name)
	}
	if s.hasSandbox() {
		b.job, b.interactive, b.onScreen = s.job, s.record.Interactive, s.onScreen()
		if b.hold {
			s.borrowers.Add(1)
		}
	}
	return nil
}

// runBeside runs a script with the files as its stdout, stderr and, if there is a third, stdin.
func (s *supervisor) runBeside(ctx context.Context, source string, files []*os.File) (control.Reply, error) {
	if len(files) < 2 {
		return control.Reply{}, errors.New("the request brought no files for its output")
	}
	lent := borrow{hold: true}
	if err := s.ask(&lent); err != nil || lent.job == nil {
		return control.Reply{Idle: true}, err
	}
	defer s.borrowers.Done()
	command := session.Script(source)
	// Copied, so that the client sees their end even if the script leaves a process behind.
	command.Stdout, command.Stderr = struct{ io.Writer }{files[0]}, struct{ io.Writer }{files[1]}
	if len(files) > 2 {
		command.Stdin = files[2]
	}
	end, err := execute(ctx, lent.job, command)
	return control.Reply{ExitCode: end.ExitCode}, err
}

// attach hands the client a pty: that of its script if it has one, else of a
// tmux client, or of a shell if the agent is headless.
func (s *supervisor) attach(ctx context.Context, conn control.Conn, request control.Request) (control.Reply, error) {
	var lent borrow
	err := s.ask(&lent)
	source, joins := request.Script, lent.interactive && request.Script == ""
	switch {
	case err != nil || lent.job == nil || joins && !lent.onScreen:
		return control.Reply{Idle: true}, err
	case joins:
		source = attachScreen
	case source == "":
		source = openShell
	}
	command := session.Script(source, "TERM="+request.Text)
	command.Terminal = true
	process, err := lent.job.Exec(command)
	if err != nil {
		return control.Reply{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(job.Stopped) })()
	_ = conn.Reply(control.Reply{}, process.Terminal()) // without a reader, closing it hangs up
	process.Terminal().Close()
	end := process.Wait()
	var after borrow
	paused := s.ask(&after) != nil
	return control.Reply{Detached: !joins || paused || after.onScreen, ExitCode: end.ExitCode}, nil
}
