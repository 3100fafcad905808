package supervise

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/policy"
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
	switch {
	case request.Op == control.Stop:
		err = s.ask(stop{})
	case request.Op == control.Allow:
		err = s.ask(allow{request.Text})
	case request.Op == control.Run && len(files) >= 2:
		reply, err = s.runBeside(ctx, request.Text, files)
	case request.Op == control.Attach:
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
	if err := s.serving(); err != nil {
		return err
	}
	next := s.launch.With(config.Flag{Name: "allow-host", Value: config.Secret(a.host)})
	settings, err := next.Settings()
	if err != nil {
		return err
	}
	planned, err := next.Resolve(s.Dirs, policy.Request{Settings: settings}, s.record)
	if err == nil && s.job != nil {
		err = s.job.Gateway().Allow(a.host)
	}
	if err != nil {
		return err
	}
	s.launch, s.allowed = next, append(s.allowed, a.host)
	s.note("allowed", a.host)
	s.update(func(record *store.Session) {
		record.Refused = slices.DeleteFunc(record.Refused, func(refusal store.Refusal) bool {
			return planned.Spec.Network.Lifts(a.host, refusal.Host)
		})
	})
	return next.Save(s.dir)
}

// borrow asks for the sandbox, for a process beside the agent.
type borrow struct {
	hold bool // the sandbox stays open until borrowers.Done

	job                   *job.Job // nil if there is none
	interactive, onScreen bool
}

func (b *borrow) apply(s *supervisor) error {
	if s.hasSandbox() {
		b.job, b.interactive, b.onScreen = s.job, s.record.Interactive, s.turn != nil && s.turn.onScreen
		if b.hold {
			s.borrowers.Add(1)
		}
	}
	return nil
}

// runBeside runs a script with the files as its stdout, stderr and, if there is a third, stdin.
func (s *supervisor) runBeside(ctx context.Context, source string, files []*os.File) (control.Reply, error) {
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
	_ = s.ask(&after)
	return control.Reply{Detached: !joins || after.onScreen, ExitCode: end.ExitCode}, nil
}
