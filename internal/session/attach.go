package session

import (
	"context"
	"fmt"
	"os"
	"time"

	"sylph-sbx/internal/control"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/sandbox"
)

// Attach joins the caller's terminal to a session until the user detaches or
// the session ends. For a headless session that is a shell beside the agent.
// Notice is told what it waits for.
func (m Manager) Attach(ctx context.Context, name string, notice func(string)) error {
	for waitsFor, since := "", time.Now(); ; {
		info, err := m.Get(name)
		if err != nil || info.State.Ended() {
			return err
		}
		if info.Phase == store.PhasePause || info.Phase == store.PhaseWaiting && !info.Interactive || info.State == store.Paused {
			return text.Hint(fmt.Errorf("%s is %s, so there is nothing to join", name, info.Outcome()),
				"follow it with %s", command("logs", "-f", name))
		}
		if info.Interactive && (info.Phase == store.PhaseVerify || info.Phase == store.PhaseHooks) {
			info.Detail = name + " is " + info.Outcome()
		}
		if info.Detail != waitsFor && info.Detail != "" {
			notice(info.Detail)
		}
		waitsFor = info.Detail
		if info.State == store.Running {
			reply, err := m.relay(name, "")
			if err != nil && m.Dirs.Session(name).Owned() {
				return err
			}
			if reply.Detached {
				return nil
			}
			if !reply.Idle {
				since = time.Now()
			}
		}
		if err := patience.Sleep(ctx, pollPause(since)); err != nil {
			return err
		}
	}
}

// relay joins the terminal to a script in the sandbox, or without one to the session itself.
func (m Manager) relay(name, script string) (control.Reply, error) {
	conn, err := m.call(name, control.Request{Op: control.Attach, Text: os.Getenv("TERM"), Script: script})
	if err != nil {
		return control.Reply{}, err
	}
	defer conn.Close()
	reply, files, err := await(name, conn)
	if err != nil || len(files) == 0 {
		return reply, err
	}
	err = sandbox.Relay(files[0])
	if err != nil {
		return reply, err
	}
	// If a signal ended the relay, the client inside is still there.
	conn.HangUp()
	if reply, _, err = conn.Await(); err != nil { // the session has ended
		reply.ExitCode = StatusStopped
	}
	return reply, files[0].Close()
}
