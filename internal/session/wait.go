package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/control"
	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// ScheduleEnv names the variable whose value a new session keeps as its
// Schedule, so that a scheduled command can find the sessions that it started.
const ScheduleEnv = "SYLPH_SCHEDULE"

const (
	shortestPoll = 25 * time.Millisecond
	longestPoll  = 500 * time.Millisecond

	patienceInSilence = 5 * time.Second
	answerLimit       = 15 * time.Second
)

// pollPause answers a short wait quickly, and lets a night's wait cost little.
func pollPause(waitingSince time.Time) time.Duration {
	return min(max(time.Since(waitingSince)/20, shortestPoll), longestPoll)
}

// Wait returns the session once it has ended, and its hooks and notifiers have run.
func (m Manager) Wait(ctx context.Context, name string) (Info, error) {
	for began, told := time.Now(), ""; m.attended(name); {
		if m.Notice != nil && time.Since(began) > patienceInSilence {
			if why := m.holdUp(name); why != told && why != "" {
				told = why
				m.Notice(why)
			}
		}
		if err := patience.Sleep(ctx, pollPause(began)); err != nil {
			return Info{}, err
		}
	}
	return m.Get(name)
}

// holdUp says why a session gets no nearer to its end, or "" if its agent is at work.
func (m Manager) holdUp(name string) string {
	switch info, err := m.read(name); {
	case err != nil || info.State.Ended():
		return ""
	case suspended(info.PID):
		return fmt.Sprintf("the supervisor of %s is suspended; wake it with: kill -CONT %d", name, info.PID)
	case info.State == store.Running && (info.Phase == store.PhaseAgent || info.Phase == store.PhaseVerify):
		return ""
	default:
		return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", name, info.Outcome(), info.Detail), ": ")
	}
}

// suspended reports whether a signal has stopped the process.
func suspended(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return strings.Contains(string(status), "\nState:\tT")
}

func (m Manager) attended(name string) bool {
	if os.Getenv("SYLPH_SESSION") == name {
		// A notifier of this session would wait for itself.
		return m.Dirs.Session(name).Owned()
	}
	return m.Dirs.Session(name).Attended()
}

// Stop ends a session and waits as Wait does. One that has ended stays as it is.
func (m Manager) Stop(ctx context.Context, name string) (Info, error) {
	if info, err := m.read(name); err == nil && suspended(info.PID) {
		_ = syscall.Kill(info.PID, syscall.SIGCONT) // else the request below gets no answer, and says so
	}
	if _, err := m.ask(name, control.Request{Op: control.Stop}); err != nil && m.Dirs.Session(name).Owned() {
		return Info{}, err
	}
	return m.Wait(ctx, name)
}

// ask makes a request that has one reply.
func (m Manager) ask(name string, request control.Request) (control.Reply, error) {
	conn, err := m.call(name, request)
	if err != nil {
		return control.Reply{}, err
	}
	defer conn.Close()
	conn.Limit(answerLimit)
	reply, _, err := await(name, conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return reply, text.Hint(fmt.Errorf("the supervisor of %s has not answered in %s", name, text.Duration(answerLimit)),
			"%s shows its pid; if you kill that, the sandbox ends and the work stays", command("status", "--json", name))
	}
	return reply, err
}

func (m Manager) call(name string, request control.Request, files ...*os.File) (control.Conn, error) {
	if info, err := m.read(name); err == nil && suspended(info.PID) {
		return control.Conn{}, errors.New(m.holdUp(name))
	}
	conn, err := control.Call(string(m.Dirs.Session(name)), request, files...)
	if err != nil {
		return conn, fmt.Errorf("cannot reach the supervisor of %s: %w", name, err)
	}
	return conn, nil
}

func await(name string, conn control.Conn) (control.Reply, []*os.File, error) {
	reply, files, err := conn.Await()
	if err != nil {
		return reply, nil, fmt.Errorf("%s ended before it answered: %w", name, err)
	}
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, files, err
}
