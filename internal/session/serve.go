package session

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
)

// handle answers one request on the control socket.
func (s *supervisor) handle(conn control.Conn, request control.Request, files []*os.File) {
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
		s.stop()
	case request.Op == control.Allow:
		err = s.allow(request.Text)
	case request.Op == control.Run && len(files) == 2:
		reply, err = s.runAction(ctx, request.Text, files[0], files[1])
	case request.Op == control.Attach:
		reply, err = s.attach(ctx, conn, request.Text)
	default:
		err = fmt.Errorf("the supervisor of %s does not know the request %q", s.name, request.Op)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = conn.Reply(reply) // the client need not wait for it
}

func (s *supervisor) stop() {
	if s.inHooks.Load() {
		s.interruptWith(stopped())
	}
	s.halt(stopped())
}

// allow adds host to the running gateway, and to the flags for those to come.
func (s *supervisor) allow(host string) error {
	s.mu.Lock()
	next := s.launch
	next.Flags = slices.Clip(next.Flags)
	next.add(config.Flag{Name: "allow-host", Value: config.Secret(host)})
	settings, err := next.settings()
	var planned *plan.Plan
	if err == nil {
		planned, err = resolve(next, policy.Request{Settings: settings}, s.record)
	}
	if err == nil && s.job != nil {
		err = s.job.Gateway().Allow(host)
	}
	if err == nil {
		s.launch.Flags, s.allowed = next.Flags, append(s.allowed, host)
		err = store.WriteRecord(launchFile(s.dir), next)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	s.note("allowed", host)
	s.update(func(record *store.Session) {
		record.Refused = slices.DeleteFunc(record.Refused, func(refusal store.Refusal) bool {
			return planned.Spec.Network.Lifts(host, refusal.Host)
		})
	})
	return nil
}

func (s *supervisor) runAction(ctx context.Context, source string, stdout, stderr *os.File) (control.Reply, error) {
	s.mu.Lock()
	in := s.job
	if in != nil {
		s.actions.Add(1)
		defer s.actions.Done()
	}
	s.mu.Unlock()
	if in == nil {
		return control.Reply{Idle: true}, nil
	}
	command := script(source)
	// Copied, so that the client sees their end even if the action leaves a process behind.
	command.Stdout, command.Stderr = struct{ io.Writer }{stdout}, struct{ io.Writer }{stderr}
	end, err := execute(ctx, in, command)
	return control.Reply{ExitCode: end.ExitCode}, err
}

// attach hands the client the pty of a tmux client, or of a shell if the agent
// is headless.
func (s *supervisor) attach(ctx context.Context, conn control.Conn, term string) (control.Reply, error) {
	in, interactive := s.liveJob(), s.current().Interactive
	if in == nil || interactive && !s.isOnScreen() {
		return control.Reply{Idle: true}, nil
	}
	command := script(openShell, "TERM="+term)
	if interactive {
		command = script(attachScreen, "TERM="+term)
	}
	command.Terminal = true
	process, err := in.Exec(command)
	if err != nil {
		return control.Reply{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(job.Stopped) })()
	_ = conn.Reply(control.Reply{}, process.Terminal()) // without a reader, closing it hangs up
	process.Terminal().Close()
	end := process.Wait()
	return control.Reply{Detached: !interactive || s.isOnScreen(), ExitCode: end.ExitCode}, nil
}
