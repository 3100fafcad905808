package sandbox

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// takeInterval is how often we look whether the keyboard has become ours. A
// shell's fg sends a running job no signal.
const takeInterval = 100 * time.Millisecond

// keyboard passes what is typed on our terminal to a pty. It holds the terminal,
// in raw mode, only while we are in the foreground and no other sylph-sbx does:
// under make -j, a second one would take raw mode for the one to restore.
type keyboard struct {
	pty *os.File

	mu          sync.Mutex
	saved       *unix.Termios // its own modes, while we hold the terminal
	raw         unix.Termios
	closed      bool
	interrupted bool // Ctrl-C was typed
}

func onTerminal() bool { return term.IsTerminal(0) && term.IsTerminal(1) && term.IsTerminal(2) }

// newKeyboard may inherit only before a program is on the pty: it would undo that one's modes.
func newKeyboard(pty *os.File, inherit bool) *keyboard {
	k := &keyboard{pty: pty}
	k.resize()
	k.take(inherit)
	go k.relay()
	return k
}

func (k *keyboard) onPty(use func(fd int)) {
	if raw, err := k.pty.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (k *keyboard) resize() {
	if size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err == nil {
		k.onPty(func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, size) })
	}
}

func inBackground() bool {
	group, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}

func lockTerminal(kind int16) error {
	return unix.FcntlFlock(1, unix.F_SETLK, &unix.Flock_t{Type: kind})
}

// take holds the terminal if it is free. With inherit, the pty gets its modes.
func (k *keyboard) take(inherit bool) {
	if k.saved != nil || inBackground() || errors.Is(lockTerminal(unix.F_WRLCK), unix.EAGAIN) {
		return
	}
	modes, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return
	}
	if inherit {
		k.onPty(func(fd int) { _ = unix.IoctlSetTermios(fd, unix.TCSETS, modes) })
	}
	k.saved, k.raw = modes, *modes
	k.raw.Iflag &^= unix.BRKINT | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	k.raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	k.raw.Cc[unix.VMIN], k.raw.Cc[unix.VTIME] = 1, 0
	setModes(&k.raw)
	k.resize()
}

func setModes(modes *unix.Termios) { _ = unix.IoctlSetTermios(0, unix.TCSETS, modes) }

// Write shows the pty's output as it is. Between writes the terminal processes
// output as usual, or the lines of other programs on it would form stairs.
func (k *keyboard) Write(output []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.saved != nil && !inBackground() {
		verbatim := k.raw
		verbatim.Oflag &^= unix.OPOST
		setModes(&verbatim)
		defer setModes(&k.raw)
	}
	return os.Stdout.Write(output)
}

// flush gives what the pty holds a moment to be shown, such as an editor's
// return to the normal screen.
func (k *keyboard) flush() {
	for tries, pending := 0, 1; pending > 0 && tries < 50; tries++ {
		k.onPty(func(fd int) { pending, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) })
		time.Sleep(2 * time.Millisecond)
	}
}

func (k *keyboard) release() {
	if k.saved != nil && !inBackground() {
		setModes(k.saved)
	}
	k.saved = nil
	_ = lockTerminal(unix.F_UNLCK)
}

// without gives the terminal back for the time of pause.
func (k *keyboard) without(pause func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return
	}
	k.release()
	pause()
	k.take(false)
}

// close gives the terminal back, and reports whether Ctrl-C was typed.
func (k *keyboard) close() (interrupted bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.release()
	k.closed = true
	return k.interrupted
}

func (k *keyboard) relay() {
	buffer := make([]byte, 4096)
	for {
		// Polling first keeps a pending read from taking the shell's next line.
		ready, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, int(takeInterval.Milliseconds()))
		n, open := k.read(buffer, ready > 0)
		if !open {
			return
		}
		if ready > 0 && n == 0 {
			time.Sleep(takeInterval) // the input is another's
		}
		_, _ = k.pty.Write(buffer[:n])
	}
}

func (k *keyboard) read(buffer []byte, ready bool) (n int, open bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return 0, false
	}
	k.take(false)
	if waiting, _ := unix.IoctlGetUint32(0, unix.TIOCINQ); !ready || waiting == 0 || k.saved == nil {
		return 0, true
	}
	n, _ = unix.Read(0, buffer)
	n = max(n, 0)
	k.interrupted = k.interrupted || bytes.IndexByte(buffer[:n], 'C'&0x1f) >= 0
	return n, true
}

// Relay joins the caller's terminal to the master of a pty, until the other side
// is closed or the caller is told to end.
func Relay(pty *os.File) error {
	if !onTerminal() {
		return errors.New("stdin, stdout and stderr must be a terminal")
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(signals)
	k := newKeyboard(pty, false)
	defer k.close()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(k, pty) // it ends with EIO
	}()
	for {
		select {
		case <-closed:
			return nil
		case received := <-signals:
			if received != syscall.SIGWINCH {
				return nil
			}
			k.resize()
		}
	}
}
