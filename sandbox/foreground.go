package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
)

// foreground makes a process stand in for the caller before its shell.
type foreground struct {
	*Process
	keyboard *keyboard // nil without a pty
}

// catchSignals takes over the signals that go on to a foreground program. A
// SIGHUP or SIGINT that we were started to ignore, it ignores too. They stay
// caught after its end, so that a second Ctrl-C spares the clean-up.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, caught := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGABRT, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH,
	} {
		// The caller may have had Go ignore SIGQUIT, only to be rid of its dump.
		if caught == syscall.SIGQUIT || !signal.Ignored(caught) {
			signal.Notify(signals, caught)
		}
	}
	return signals
}

func (p *Process) startInForeground(c Command) error {
	if p.sandbox.signals == nil {
		return errors.New("the sandbox was not started for a foreground program")
	}
	f := &foreground{Process: p}
	ended := make(chan struct{})
	defer func() {
		p.afterExit = append(p.afterExit, func() { close(ended); f.finish() })
		go f.forward(ended)
	}()
	if !onTerminal() {
		c.Stdin, c.Stdout, c.Stderr, c.Terminal = os.Stdin, os.Stdout, os.Stderr, false
		if inBackground() {
			c.Stdin = keysWhenOurs{}
		}
		return p.start(c)
	}
	return p.startOnTerminal(c, pid1.InitSession, func() {
		f.keyboard = newKeyboard(p.pty, true)
		p.pump(f.keyboard, p.pty)
	})
}

func (f *foreground) forward(ended <-chan struct{}) {
	// Without a pty, a job must not stop us, and so its time limit, by stopping itself.
	mayStop := f.keyboard != nil
	for {
		select {
		case <-ended:
			return
		case received := <-f.sandbox.signals:
			// A SIGCONT may come before the news of the stop, and nobody would send another.
			mayStop = received == syscall.SIGTSTP || mayStop && (received != syscall.SIGCONT || f.keyboard != nil)
			f.pass(received.(syscall.Signal))
		case <-f.stopped:
			if mayStop {
				f.suspend()
				mayStop = f.keyboard != nil
			}
		}
	}
}

func (f *foreground) pass(received syscall.Signal) {
	switch {
	case received == syscall.SIGWINCH && f.keyboard != nil:
		f.keyboard.resize()
	case received == syscall.SIGCONT && f.keyboard != nil:
		f.keyboard.without(func() {}) // the shell has set its own modes meanwhile
		f.Signal(received)
	case received == syscall.SIGUSR1 || received == syscall.SIGUSR2 || received == syscall.SIGALRM:
		f.signal(received, 0) // its children would die of these
	default:
		f.Signal(received)
	}
}

// suspend stops us as the job has stopped, and continues the job when we are continued.
func (f *foreground) suspend() {
	if f.keyboard == nil {
		stopSelf()
	} else {
		f.keyboard.flush()
		f.keyboard.without(func() {
			// In raw mode the terminal told nobody else in our group, such as make.
			caught := pid1.SetAction(syscall.SIGTSTP, pid1.Ignore)
			_ = unix.Kill(0, syscall.SIGTSTP)
			pid1.SetAction(syscall.SIGTSTP, caught)
			stopSelf()
		})
	}
	f.Signal(syscall.SIGCONT)
}

// stopSelf returns when we are continued.
func stopSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	caught := pid1.SetAction(syscall.SIGTSTP, pid1.Default)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), syscall.SIGTSTP)
	pid1.SetAction(syscall.SIGTSTP, caught)
}

func (f *foreground) finish() {
	if f.keyboard == nil {
		return
	}
	typed := f.keyboard.close()
	if typed && (f.status.Signal() == syscall.SIGINT || f.status.ExitStatus() == 128+int(syscall.SIGINT)) {
		// A script that called us ends at Ctrl-C only if it gets the signal too.
		_ = unix.Kill(0, syscall.SIGINT)
	}
}

// keysWhenOurs stands in for a terminal on stdin of a job that starts in the
// background. The kernel stops only those readers whose terminal it is, so the
// job would take what is typed for the shell.
type keysWhenOurs struct{}

func (keysWhenOurs) Read(buffer []byte) (int, error) {
	for inBackground() {
		time.Sleep(takeInterval)
	}
	return os.Stdin.Read(buffer)
}
